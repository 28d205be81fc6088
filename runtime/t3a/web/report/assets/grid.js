// A screenful of visits. With one species chosen, it is confirmed at once, but for those that are unticked.

import { $, button, count, el, fill, hint, number, percent } from "./basics.js";
import { bestOf, gate, GLANCE, keepPlace, list, startList, titleOf } from "./list.js";
import { openVisit, review } from "./review.js";
import { animalsOf, spoken } from "./server.js";
import { pictureAt } from "./stage.js";

const TILE = { wide: 250, narrow: 150, caption: 48 }; // pixels
const screenful = { start: 0, size: 12, columns: 4, visits: [], turn: null, busy: false };
const scanning = gate("confirm-all");
const unticked = new Set();
const tiles = () => [...$("tiles").querySelectorAll(".tile")];

export const tell = (text) => fill($("notice"), text);
export const complain = (error) => tell(`That did not work: ${error.message}.`);

// As many as fit without scrolling, so that none is confirmed unseen.
function measure() {
  const { clientWidth: width, clientHeight: height } = $("tiles");
  if (!width) return;
  const columns = Math.max(2, Math.floor(width / (width < 700 ? TILE.narrow : TILE.wide)));
  const rows = Math.max(1, Math.round(height / ((0.72 * width) / columns + TILE.caption)));
  Object.assign(screenful, { columns, size: columns * rows });
  $("tiles").style.gridTemplate = `repeat(${rows}, minmax(0, 1fr)) / repeat(${columns}, minmax(0, 1fr))`;
}

export function showList(filter, from) {
  startList(filter, from);
  unticked.clear();
  return showScreenful(0);
}

async function showScreenful(start) {
  const mine = (screenful.turn = {});
  Object.assign(screenful, { start, visits: [] });
  scanning.shut();
  fill($("tiles"), hint("Looking for visits…"));
  paint();
  measure();
  const { size } = screenful;
  const fault = await list.at(start + size).then(() => null, (error) => `The visits could not be loaded: ${error.message}.`);
  if (screenful.turn !== mine) return;
  const visits = (screenful.visits = list.visits.slice(start, start + size));
  const none = list.filter.reviewed === "false" ? "No visit here is left to review." : "No visit passes these filters.";
  fill($("tiles"), visits.length ? visits.map(tile) : hint(fault ?? none));
  paint();
  if (!review) keepPlace(start ? visits[0]?.id : list.from);
  await Promise.allSettled([...$("tiles").querySelectorAll("img")].map((image) => image.decode()));
  if (screenful.turn !== mine) return;
  scanning.shut(2 * GLANCE);
  paint();
  screenful.ahead = list.filter.label && list.visits.slice(start + size, start + 2 * size).map(tilePicture);
}

const tilePicture = (visit) => !visit.hidden && el("img", { src: pictureAt(bestOf(visit), 640), alt: "" });

function tile(visit) {
  const { id, reviewed } = visit;
  const onchange = () => paint(unticked.delete(id) || unticked.add(id));
  const tick = el("input", { type: "checkbox", checked: !unticked.has(id), tabIndex: -1, onchange });
  const sureness = el("small", {}, reviewed ? "✓" : percent(visit.confidence));
  const content = [
    tilePicture(visit) || el("span", { className: "withheld" }, "Withheld for privacy"),
    el("span", { className: "label" }, el("b", {}, spoken(animalsOf(visit))), sureness),
    el("small", {}, titleOf(visit)),
  ];
  return el(
    "div",
    { className: "tile" },
    button(content, () => openVisit(id).catch(complain), { className: reviewed ? "card reviewed" : "card" }),
    el("span", { className: "length" }, count(visit.frames, "frame")),
    el("label", { ariaLabel: "Confirm with the rest" }, tick),
  );
}

// One picture cannot vouch for a visit of two species, nor can one that did not load.
function confirmable({ sightings, label, reviewed }, at) {
  const alone = sightings.length === 1 && label === list.filter.label;
  return alone && !reviewed && tiles()[at].querySelector("img")?.naturalWidth > 0;
}

const ticked = () => screenful.visits.filter(confirmable).filter(({ id }) => !unticked.has(id));

function paint() {
  const { label } = list.filter;
  tiles().forEach((node, at) => (node.lastChild.hidden = !confirmable(screenful.visits[at], at)));
  $("confirm-all").hidden = !label;
  $("confirm-all").disabled = !ticked().length;
  $("confirm-all").lastChild.textContent = `Confirm ${number(ticked().length)} as ${label}`;
  $("grid-hint").textContent = label ? "Untick any that are wrong." : "Choose a label to confirm a screenful at once.";
  $("start").className = label ? "" : "primary";
  $("back").disabled = !screenful.start && !list.from;
  $("forward").disabled = list.visits.length <= screenful.start + screenful.size;
  $("undo-all").disabled = !list.steps.length;
}

// Whatever comes of `work`, the screenful is drawn as it then stands.
async function busy(failure, work) {
  if (screenful.busy) return;
  screenful.busy = true;
  scanning.shut();
  tell("");
  const start = await work().catch((error) => {
    tell(`${failure}: ${error.answer?.visits ? "some of these visits have changed. Look again" : error.message}.`);
  });
  screenful.busy = false;
  showScreenful(start ?? screenful.start);
}

function confirmScreenful(event) {
  const [visits, { start, size }] = [ticked(), screenful];
  if (event.detail > 1 || !visits.length || !scanning.isOpen()) return;
  busy("Nothing was saved", async () => {
    await list.mark(visits[0].id, visits.map(({ id, version, label }) => ({ target: id, version, animals: [[label, null]] })));
    return (await list.at(start + size).catch(() => null)) ? start + size : start;
  });
}

const startOf = (id) => Math.floor(Math.max(list.placeOf(id), 0) / screenful.size) * screenful.size;

// Only what is on the screen is undone. A mark that is elsewhere is first shown.
function undo() {
  const { id } = list.steps.at(-1) ?? {};
  if (!id) return;
  if (screenful.visits.some((visit) => visit.id === id)) return busy("Not undone", () => list.undo());
  showScreenful(startOf(id)).then(() => ($("grid-hint").textContent = "Your last mark is here. Undo again to take it back."));
}

function turn(step) {
  if (step < 0 && !screenful.start) return list.from && showList(list.filter);
  if (step < 0 || !$("forward").disabled) showScreenful(Math.max(0, screenful.start + step * screenful.size));
}

async function startReviewing() {
  const first = () => list.following(list.visits[screenful.start - 1]?.id);
  const visit = (await first()) ?? (await showList(list.filter).then(first)); // there may be earlier ones, or new ones
  if (visit) await openVisit(visit.id);
  else $("grid-hint").textContent = "No visit of this list is left to review.";
}

function actionOf({ key, target, shiftKey, ctrlKey, metaKey, altKey }) {
  if (altKey || target.matches("select, input:not([type=checkbox])")) return null;
  if (ctrlKey || metaKey) return key === "z" ? undo : null;
  const at = tiles().indexOf(target.closest(".tile"));
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -screenful.columns, ArrowDown: screenful.columns }[key];
  if (step) return () => tiles()[at < 0 ? 0 : at + step]?.firstChild.focus();
  if (key === "Enter" && shiftKey) return confirmScreenful;
  if (key === "n" || (key === "Enter" && target === document.body)) return $("start").onclick;
  if (key === "x" && at >= 0) return () => tiles()[at].querySelector("input").click();
  return { PageDown: () => turn(1), PageUp: () => turn(-1), u: undo }[key];
}

addEventListener("keydown", (event) => {
  const action = !review && !event.defaultPrevented && !$("visits").hidden && actionOf(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(event);
});
addEventListener("reviewed", async ({ detail: id }) => {
  await showScreenful(startOf(id));
  if (!review) tiles()[list.placeOf(id) - screenful.start]?.firstChild.focus();
});
new ResizeObserver(() => {
  const { size } = screenful;
  measure();
  if (screenful.turn && size !== screenful.size) showScreenful(screenful.start);
}).observe($("tiles"));
$("confirm-all").onclick = confirmScreenful;
$("undo-all").onclick = undo;
$("start").onclick = () => startReviewing().catch(complain);
$("back").onclick = () => turn(-1);
$("forward").onclick = () => turn(1);
