// Reviewing one visit after another, by keyboard or by touch. Each is an item of a source (visits.js), which has:
//   keyed, labels(), isEmpty(label), progress(), canUndo()
//   view(item)                   {title, animals: [[label, count]], reviewed, state, best, note}
//   frames(item)                 a promise of what stage.js and drawFrame show
//   neighbour(item, step), following(item)      the item beside it and the next unreviewed one, or promises of them
//   mark(item, animals, frame), undo()          no animals withdraws; undo returns the item
//   moved(item), closed(item)

// An item takes no mark until its picture has been on the screen this long, so a key pressed twice marks only one.
const GLANCE = 350; // milliseconds
const AFTER_TYPING = 900; // where a second Enter is a habit
const FLIP = 300; // for each frame, when stills are played

const looking = gate("confirm", "choices");
let review = null; // {source, item, frames, at, shown, leaving, mode, labels, counted, flipping}

const say = (text) => ($("status").textContent = text);
const spoken = (animals) => animals.map(([label, n]) => (n ? `${label} × ${number(n)}` : label)).join(" + ");
const labelsOf = (animals) => animals.map(([label]) => label);
const shownAnimals = () => review.source.view(review.item).animals;
const frameOnShow = () => review.frames[review.at];

function openReview(source, item) {
  if (!$("review").open) $("review").showModal();
  $("review").prepend($("alerts"));
  say("");
  showItem(source, item, GLANCE);
}

function closeReview() {
  if (!review) return;
  $("review").focus(); // which saves a count that is being typed
  const { source, item } = review;
  stopPlaying();
  clearStage();
  review = null;
  $("review").close();
  document.querySelector(".bar").after($("alerts"));
  source.closed(item);
}

async function showItem(source, item, glance) {
  $("review").focus();
  if (review) stopPlaying();
  const mine = (review = { source, item, frames: [], at: 0, mode: null });
  looking.shut();
  resetPicker();
  clearStage();
  fill($("animals"));
  draw();
  $("review").scrollTop = 0;
  source.moved?.(item);
  const frames = await source.frames(item);
  if (review !== mine) return;
  mine.frames = frames;
  await goToFrame(frames.findIndex(({ id }) => id === source.view(item).best));
  mine.shown = true;
  if (review === mine) looking.shut(glance);
}

function goToFrame(at) {
  review.at = Math.max(0, Math.min(at, review.frames.length - 1));
  const shown = showFrame(frameOnShow());
  const next = review.frames[review.at + 1];
  if (next?.picture) loaded(next.picture).catch(() => {});
  draw();
  const [strip, chosen] = [$("strip"), $("strip").children[review.at]];
  if (chosen) strip.scrollLeft = chosen.offsetLeft - (strip.clientWidth - chosen.offsetWidth) / 2;
  return shown;
}

// `wanted` may take a while, during which nothing can be marked.
async function goTo(wanted, otherwise, glance = GLANCE) {
  const mine = review;
  if (mine.leaving) return;
  mine.leaving = true;
  looking.shut();
  const item = await Promise.resolve(wanted).catch((error) => {
    otherwise = `The next visit could not be loaded: ${error.message}.`;
  });
  mine.leaving = false;
  if (review !== mine) return;
  if (item && item !== mine.item) return showItem(mine.source, item, glance);
  say(otherwise);
  if (mine.shown) looking.shut(0);
}

function stepItem(step) {
  $("review").focus();
  const { source, item } = review;
  say("");
  goTo(source.neighbour(item, step), `This is the ${step > 0 ? "last" : "first"} visit of this list.`);
}

function nextUnreviewed(said = "", glance = GLANCE) {
  const { source, item } = review;
  say(said);
  goTo(source.following(item), `${said} No other visit of this list is left to review.`, glance);
}

function stepFrame(step) {
  stopPlaying();
  if (review.frames.length) goToFrame(review.at + step);
}

function stopPlaying() {
  review.flipping = null;
  stopClip();
}

async function togglePlaying() {
  if (review.flipping || $("clip")) return stopPlaying();
  if (frameOnShow()?.clip) return playClip();
  const flipping = review.frames.length > 1 && (review.flipping = {});
  while (flipping && review?.flipping === flipping) {
    const shown = goToFrame((review.at + 1) % review.frames.length);
    $("play").ariaPressed = true;
    await shown;
    await new Promise((resolve) => setTimeout(resolve, FLIP));
  }
}

// Marking

function mayMark(event) {
  const invalid = $("animals").querySelector(":invalid");
  if (invalid) say("A count is a whole number, from 1.");
  else if (event?.detail > 1) return false; // the second half of a double click
  else if (review.leaving) return false;
  else if (!looking.isOpen()) say("This visit had only just appeared, so it is not marked.");
  else return true;
  invalid?.focus();
  return false;
}

function save(animals, frame) {
  Object.assign(review, { mode: null, labels: null });
  resetPicker();
  review.source.mark(review.item, animals, frame);
  const what = frame ? `Frame ${review.at + 1}` : review.source.view(review.item).title;
  say(animals.length ? `${what}: ${spoken(animals)}.` : `${what}: withdrawn.`);
}

// Counts go along only where a reviewer set them just now: the others stay as they are stored.
const uncounted = (animals) => animals.map(([label]) => [label, null]);

function settle(animals, { stay, glance } = {}) {
  const { reviewed, animals: shown } = review.source.view(review.item);
  if (reviewed && String(labelsOf(animals)) === String(labelsOf(shown))) {
    resetPicker();
    say("");
    draw();
  } else save(animals);
  if (!stay) nextUnreviewed($("status").textContent, glance);
}

function choose(label, event, glance) {
  $("review").focus();
  if (!mayMark(event)) return;
  const { source, item, mode } = review;
  const { animals, reviewed } = source.view(item);
  if (mode === "frame") return save([[label, null]], frameOnShow());
  if (mode === "add") {
    if (source.isEmpty(label)) return say(`“${label}” means that nothing is there, so it cannot be a second species.`);
    review.counted = label;
    return save([...uncounted(animals).filter(([one]) => one !== label && !source.isEmpty(one)), [label, null]]);
  }
  const counted = reviewed && animals.length === 1 && !source.isEmpty(label); // another name for the same animals
  settle([[label, counted ? animals[0][1] : null]], { stay: event?.shiftKey, glance });
}

// Whatever is typed comes first. A slip of the finger must not found a species, so by key that takes a second Enter.
function confirmShown(event) {
  const typed = typedChoice(review.source.labels());
  if (typed?.fault) return say(typed.fault);
  if (typed?.novel && event.type === "keydown" && picker.warned !== typed.label) {
    picker.warned = typed.label;
    const other = picker.matches.length ? `, and ↓ chooses ${picker.matches[0]}` : "";
    return say(`“${typed.label}” is not a label yet. Enter again adds it as a new species${other}.`);
  }
  if (typed) return choose(typed.label, event, AFTER_TYPING);
  if (review.mode === "add") return say("Choose the second species, or press Esc.");
  $("review").focus();
  if (!mayMark(event)) return;
  if (review.mode === "frame") save([[frameOnShow().label, null]], frameOnShow());
  else settle(uncounted(shownAnimals()), { stay: event.shiftKey });
}

function withdraw() {
  if (!$("withdraw").disabled && review.frames.length) save([], review.mode === "frame" ? frameOnShow() : undefined);
}

function setCount(label, n) {
  if (n < 1 || review.source.isEmpty(label) || !mayMark()) return;
  review.counted = label;
  save(shownAnimals().map(([one]) => [one, one === label ? n : null]));
}

function stepCount(step, label = review.counted) {
  const [name, n] = shownAnimals().find(([one]) => one === label) ?? shownAnimals()[0];
  setCount(name, n ? n + step : step > 0 ? 2 : 1);
}

function toggleMode(mode) {
  if (!review.frames.length) return;
  stopPlaying();
  review.mode = review.mode === mode ? null : mode;
  say({ frame: "Choose this frame's label.", add: "Choose the second species." }[review.mode] ?? "");
  draw();
}

function undoLast() {
  const { source } = review;
  if (!source.canUndo()) return say("There is nothing to undo.");
  showItem(source, source.undo(), GLANCE);
  say("Undone.");
}

function cancel() {
  if ($("animals").contains(document.activeElement)) document.activeElement.value = document.activeElement.defaultValue;
  else if (!review.mode && !typedText() && document.activeElement !== $("typed")) return closeReview();
  review.mode = null;
  resetPicker();
  $("review").focus();
  say("");
  draw();
}
