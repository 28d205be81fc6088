// Reviewing one visit after another. A mark is of the visit as it stands on the screen, and the page moves on only
// once the server has saved it.

import { $ } from "./basics.js";
import { bestOf, gate, GLANCE, keepPlace, list, startList, titleOf } from "./list.js";
import { drawFrame, drawStrip, drawVisit, entered, isEdited } from "./panel.js";
import { drawButtons, drawLabels, picker, typedChoice, typedText } from "./picker.js";
import { animalsOf, askJson, folder, isBlank, kindOf, spoken } from "./server.js";
import { clearStage, load, playClip, showFrame, stage, stopClip } from "./stage.js";

const AFTER_TYPING = 900; // milliseconds in place of GLANCE, where a second Enter is a habit
const FLIP = 300; // for each frame, when stills are played
const KINDS = new Map([["An animal", "animal"], ["A person", "person"], ["A vehicle", "vehicle"], ["Nothing there", "empty"]]);

const looking = gate("confirm");
export let review = null; // {visit, frames, reviews, at, glance, mode, founding, flipping, busy}
let ahead = null; // the visit that is likely to be next: {id, loading, picture}

export const say = (text) => void ($(review ? "status" : "notice").textContent = text); // it may be closed while it saves
const fetchVisit = (id) => askJson(`page/visits/${id}`).then((found) => ({ ...found, visit: { ...found.visit, id } }));

// Opening and moving

export async function openVisit(id) {
  const found = await fetchVisit(id);
  if (list.placeOf(id) < 0) startList(list.filter, id).visits.push(found.visit); // it was reviewed since the address was saved
  if (!$("review").open) $("review").showModal();
  $("status").textContent = "";
  await show(found, GLANCE);
}

export function closeReview() {
  if (!review) return;
  const { id } = review.visit;
  review = ahead = null;
  clearStage();
  $("review").close();
  dispatchEvent(new CustomEvent("reviewed", { detail: id }));
}

async function show(found, glance) {
  const { visit, frames } = found;
  const staying = review?.visit.id === visit.id && stage.shown?.id;
  review = { ...found, glance };
  list.update(visit);
  keepPlace(visit.id, visit.id);
  looking.shut();
  if (!staying) clearStage();
  $("review").scrollTop = $("side").scrollTop = 0;
  drawStrip(frames, (at) => stepFrame(at - review.at));
  reset();
  await goToFrame(frames.findIndex(({ id }) => id === (staying || bestOf(visit))));
  loadAhead(visit.id).catch(() => (ahead = null)); // it is tried again, and explained, when that visit is wanted
}

async function loadAhead(after) {
  const next = await list.following(after);
  const mine = (ahead = next && { id: next.id, loading: fetchVisit(next.id) });
  // It is held, so that the browser keeps it decoded.
  if (mine) mine.picture = await load((await mine.loading).frames.find(({ id }) => id === bestOf(next)));
}

// One thing at a time is asked of the server, and meanwhile nothing can be marked.
async function busy(failure, work) {
  const mine = review;
  if (mine.busy) return;
  mine.busy = true;
  looking.shut();
  await work().catch((error) => say(`${failure}: ${error.message}.`));
  mine.busy = false;
  if (review === mine && stage.shown) looking.shut(0);
}

async function goTo(id, glance) {
  const found = await (ahead?.id === id && id !== review?.visit.id ? ahead.loading : fetchVisit(id));
  if (review) await show(found, glance);
}

const isSaved = () => !isEdited() || say("What you entered is not saved. Confirm it, or drop it with × or Esc.");

export function move(step) {
  if (!isSaved()) return;
  const { id } = review.visit;
  busy("The visit could not be loaded", async () => {
    const next = await (step ? list.at(list.placeOf(id) + step) : list.following(id));
    say(next ? "" : step ? "The list ends here." : "No other visit is left to review.");
    if (next) await goTo(next.id, GLANCE);
  });
}

async function goToFrame(at) {
  const mine = review;
  mine.at = Math.max(0, Math.min(at, mine.frames.length - 1));
  drawFrame(mine.frames, mine.at);
  drawChoices();
  await showFrame(mine.frames[mine.at]);
  if (review === mine && stage.shown && !mine.busy && !looking.isOpen()) looking.shut(mine.glance);
  load(mine.frames[mine.at + 1]);
}

export function stepFrame(step) {
  review.flipping = null;
  goToFrame(review.at + step);
}

// Where a clip plays, this stops it at the nearest frame.
function frameOnShow() {
  const seconds = $("clip")?.currentTime;
  const away = (frame) => (frame.file === stage.shown.file ? Math.abs(frame.seconds - seconds) : Infinity);
  return seconds === undefined ? stage.shown : review.frames.reduce((a, b) => (away(b) < away(a) ? b : a));
}

export async function togglePlaying() {
  if (review.flipping || $("clip")) return stepFrame(review.frames.indexOf(frameOnShow() ?? stage.frame) - review.at);
  if (stage.shown?.clip) return playClip();
  const flipping = review.frames.length > 1 && (review.flipping = {});
  while (flipping && review?.flipping === flipping) {
    const shown = goToFrame((review.at + 1) % review.frames.length);
    $("play").ariaPressed = true;
    await shown;
    await new Promise((resolve) => setTimeout(resolve, FLIP));
  }
}

// Choosing

// Back to the visit as it is saved.
function reset() {
  review.mode = review.founding = null;
  $("typed").value = "";
  $("review").focus();
  drawVisit(review, list.visits[list.placeOf(review.visit.id)]?.drawn);
}

export function drawChoices() {
  const { mode, founding, visit } = review;
  const [frame, typed, { animals }] = [review.frames[review.at], typedChoice(), entered()];
  const likely = frame.top.filter(([, share]) => share >= 0.05).map(([label]) => label);
  if (founding) drawButtons([...KINDS.keys()], KINDS.size, [], (name, event) => choose(founding, event, KINDS.get(name)));
  else drawLabels(likely, mode === "frame" ? [frame.label] : animals.map(([label]) => label), choose);
  let action = visit.reviewed && !isEdited() ? "Next" : `Confirm ${spoken(animals)}`;
  if (mode === "frame") action = `Confirm this frame as ${frame.label}`;
  if (typed?.label) action = `${mode === "add" ? "Add" : "Mark as"} ${typed.label}`;
  $("confirm").lastChild.textContent = action;
  $("one-frame").ariaPressed = mode === "frame";
  $("add").ariaPressed = mode === "add";
  $("undo").disabled = !list.steps.length;
}

export function toggleMode(mode) {
  if (mode === "frame" && !isSaved()) return;
  review.mode = review.mode === mode ? null : mode;
  say({ frame: "Choose this frame's label.", add: "Choose the second species." }[review.mode] ?? "");
  stepFrame(stage.shown ? review.frames.indexOf(frameOnShow()) - review.at : 0);
}

export function cancel() {
  const { mode, founding } = review;
  if (!(mode || founding || typedText() || isEdited() || document.activeElement.matches("input"))) return closeReview();
  reset();
  drawChoices();
  say("");
}

export function chooseDigit(digit, event) {
  const label = review.founding ?? picker.digits[digit - 1];
  const kind = review.founding && [...KINDS.values()][digit - 1];
  if (label) choose(label, event, kind);
}

function choose(label, event, kind) {
  $("review").focus();
  // Whoever may not see the withheld visits may not say that their label is harmless.
  if (!kind && (kindOf(label) === undefined || (kindOf(label) === null && folder.people))) {
    review.founding = label;
    drawChoices();
    return say(`“${label}” is ${kindOf(label) === null ? "of no kind yet" : "a new label"}. What is it?`);
  }
  const { animals } = entered();
  const how = { event, kind, stay: event.shiftKey };
  if (review.mode === "frame") return save([[label, null]], how);
  if (review.mode !== "add") {
    const [, n] = animals.find(([one]) => one === label || animals.length === 1) ?? [];
    return save([[label, kind === "empty" || isBlank(label) ? null : (n ?? null)]], how);
  }
  if (isBlank(label)) return say(`“${label}” means that nothing is there, so it cannot be a second species.`);
  const others = animals.filter(([one]) => !isBlank(one));
  save(others.some(([one]) => one === label) ? others : [...others, [label, null]], { ...how, stay: true });
}

// Whatever is typed comes first.
export function confirm(event) {
  const typed = typedChoice();
  if (review.founding) return say(`Choose what “${review.founding}” is, or press Esc.`);
  if (typed) return typed.fault ? say(typed.fault) : choose(typed.label, event);
  if (review.mode === "add") return say("Choose the second species, or press Esc.");
  if (review.mode === "frame") return save([[review.frames[review.at].label, null]], { event });
  if (review.visit.reviewed && !isEdited() && !$("side").querySelector(":invalid")) return event.detail > 1 || move(0);
  save(entered().animals, { event, stay: event.shiftKey });
}

export const withdraw = (event) => $("withdraw").disabled || save([], { event, stay: true });

// Saving

function mayMark(event) {
  const invalid = $("side").querySelector(":invalid");
  if (invalid) say("A count is a whole number, from 1.");
  else if (review.visit.hidden) say("This visit is withheld, so it cannot be marked here.");
  else if (event.detail > 1 || review.busy) return false; // the former is the second half of a double click
  else if (!stage.shown) say("Its picture is not on the screen, so this visit is not marked.");
  else if (!looking.isOpen()) say("This visit had only just appeared, so it is not marked.");
  else return true;
  invalid?.focus();
  return false;
}

function markOf(animals) {
  const { visit, mode } = review;
  if (mode === "frame") return { target: stage.shown.id, version: stage.shown.version, animals };
  // Where the model saw nothing, only the reviewer can say which frame has the animal.
  const shown = isBlank(visit.label) || visit.label === "unknown" ? frameOnShow().id : null;
  return { target: visit.id, version: visit.version, animals, details: entered().details, shown, complete: true };
}

function save(animals, { event, kind, stay }) {
  if (!mayMark(event)) return;
  const [{ visit, at }, mark, glance] = [review, markOf(animals), typedText() ? AFTER_TYPING : GLANCE];
  const said = `${mark.target !== visit.id ? `Frame ${at + 1}` : titleOf(visit)}: ${spoken(animals) || "withdrawn"}.`;
  stopClip();
  say("Saving…");
  busy("Not saved", async () => {
    try {
      await list.mark(visit.id, [mark], kind);
    } catch (error) {
      const [now] = error.answer?.visits ?? [];
      if (!now) throw error;
      await goTo(visit.id, 2 * GLANCE);
      const by = now.sightings[0].by ? `, by ${now.sightings[0].by}` : "";
      return say(`Not saved: this visit has changed, and is now ${spoken(animalsOf(now))}${by}. Look, and mark it again.`);
    }
    const onward = !stay && mark.target === visit.id;
    say(said);
    try {
      const next = onward && (await list.following(visit.id));
      if (onward && !next) say(`${said} No other visit is left to review.`);
      await (next ? goTo(next.id, glance) : goTo(visit.id, 0));
    } catch (error) {
      say(`${said} It is saved, but now ${error.message}.`);
    }
  });
}

export function undo() {
  if (!list.steps.length) return say("There is nothing to undo.");
  const { id } = list.steps.at(-1);
  busy("Not undone", async () => {
    await list.undo();
    ahead = null;
    say("Undone.");
    await goTo(id, GLANCE);
  });
}
