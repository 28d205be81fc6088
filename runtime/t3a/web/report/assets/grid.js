// A screenful of visits. With one species chosen, it is confirmed at once, but for those that are unticked.

const TILE = { wide: 250, narrow: 150, caption: 48 }; // pixels
const screenful = { start: 0, size: 12, columns: 4, ids: [], turn: null };
const scanning = gate("confirm-all");
const unticked = new Set();
const tiles = () => [...$("tiles").children].filter((node) => node.dataset.id);

// As many as fit without scrolling, so that none is confirmed unseen.
function measure() {
  const { clientWidth: width, clientHeight: height } = $("tiles");
  if (!width) return;
  const columns = Math.max(2, Math.floor(width / (width < 700 ? TILE.narrow : TILE.wide)));
  const rows = Math.max(1, Math.round(height / ((0.72 * width) / columns + TILE.caption)));
  Object.assign(screenful, { columns, size: columns * rows });
  $("tiles").style.gridTemplate = `repeat(${rows}, minmax(0, 1fr)) / repeat(${columns}, minmax(0, 1fr))`;
}

async function showScreenful(start) {
  const mine = (screenful.turn = {});
  Object.assign(screenful, { start, ids: [] });
  scanning.shut();
  fill($("tiles"), hint("Looking for visits…"));
  paintGrid();
  measure();
  const { size } = screenful;
  const fault = await list.reach(start + size + 1).catch((error) => `The visits could not be loaded: ${error.message}.`);
  if (screenful.turn !== mine) return;
  screenful.ids = list.ids.slice(start, start + size);
  const none = list.filter.reviewed === "false" ? "No visit here is left to review." : "No visit passes these filters.";
  fill($("tiles"), screenful.ids.length ? screenful.ids.map(tile) : hint(fault ?? none));
  paintGrid();
  if (!review) keepPlace();
  await Promise.allSettled([...$("tiles").querySelectorAll("img")].map((image) => image.decode()));
  if (screenful.turn !== mine) return;
  scanning.shut(2 * GLANCE);
  paintGrid();
  if (!list.filter.label) return;
  await list.reach(start + 2 * size).catch(() => {});
  screenful.ahead = list.ids.slice(start + size, start + 2 * size).map(tilePicture);
}

const tilePicture = (id) => !known.get(id).hidden && el("img", { src: pictureAt(viewOf(id).best, 640), alt: "" });

function tile(id) {
  const visit = known.get(id);
  const toggle = () => paintGrid(unticked.delete(id) || unticked.add(id));
  const picture = tilePicture(id) || el("span", { className: "withheld" }, "Withheld: it may show a person");
  const caption = [el("span", { className: "label" }, el("b"), el("small")), el("small", {}, viewOf(id).title)];
  const node = el(
    "div",
    { className: "tile" },
    button([picture, ...caption], () => openVisit(id), { className: "card" }),
    el("span", { className: "length" }, count(visit.frames, "frame")),
    el("label", {}, el("input", { type: "checkbox", tabIndex: -1, ariaLabel: "Confirm with the rest", onchange: toggle })),
  );
  node.dataset.id = id;
  return node;
}

// One picture cannot vouch for a visit of two species, nor can one that did not load.
function confirmable(node) {
  const { animals, reviewed, note } = viewOf(node.dataset.id);
  const alone = animals.length === 1 && animals[0][0] === list.filter.label;
  return alone && !reviewed && !note && node.querySelector("img")?.naturalWidth > 0;
}

const ticked = () => tiles().filter((node) => confirmable(node) && !unticked.has(node.dataset.id));

function paintGrid() {
  for (const node of tiles()) {
    const { id } = node.dataset;
    const { animals, reviewed } = viewOf(id);
    const [label, state] = node.querySelector(".label").children;
    label.textContent = spoken(animals);
    state.textContent = reviewed ? "✓" : percent(known.get(id).confidence);
    node.firstChild.dataset.state = reviewed ? "reviewed" : "";
    node.lastChild.hidden = !confirmable(node);
    node.querySelector("input").checked = !unticked.has(id);
  }
  const { label } = list.filter;
  $("confirm-all").hidden = !label;
  $("confirm-all").disabled = !ticked().length;
  $("confirm-all").lastChild.textContent = `Confirm ${number(ticked().length)} as ${label}`;
  $("grid-hint").textContent = label ? "Untick any that are wrong." : "Choose a label to confirm a screenful at once.";
  $("start").className = label ? "" : "primary";
  $("back").disabled = !screenful.start && !list.from;
  $("back").ariaLabel = $("back").title = screenful.start ? "Previous screenful" : "To the start of the list";
  $("forward").disabled = list.ids.length <= screenful.start + screenful.size;
  $("undo-all").disabled = !visits.canUndo();
}

function confirmScreenful(event) {
  if (event.detail > 1 || $("confirm-all").disabled || !scanning.isOpen()) return;
  markVisits(ticked().map((node) => [node.dataset.id, [[list.filter.label, null]]]));
  if (!$("forward").disabled) turn(1);
}

function turn(step) {
  if (step < 0 && !screenful.start) return list.from && showList(list.filter);
  if (step < 0 || !$("forward").disabled) showScreenful(Math.max(0, screenful.start + step * screenful.size));
}

const startOf = (place) => (place < 0 ? screenful.start : place - (place % screenful.size));

async function showAround(id) {
  if (!screenful.ids.includes(id)) await showScreenful(startOf(list.ids.indexOf(id)));
  tiles().find((node) => node.dataset.id === id)?.firstChild.focus();
}

const undoInGrid = () => visits.canUndo() && showAround(visits.undo());

function gridAction({ key, target, shiftKey, ctrlKey, metaKey, altKey }) {
  if (altKey || target.matches("select, input:not([type=checkbox])")) return null;
  if (ctrlKey || metaKey) return key === "z" ? undoInGrid : null;
  const at = tiles().indexOf(target.closest(".tile"));
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -screenful.columns, ArrowDown: screenful.columns }[key];
  if (step) return () => tiles()[at < 0 ? 0 : at + step]?.firstChild.focus();
  if (key === "Enter" && shiftKey) return confirmScreenful;
  if (key === "Enter" && target === document.body) return startReviewing;
  if (key === "x" && at >= 0) return () => tiles()[at].querySelector("input").click();
  return { PageDown: () => turn(1), PageUp: () => turn(-1), u: undoInGrid, n: startReviewing }[key];
}

addEventListener("keydown", (event) => {
  const action = !review && !event.defaultPrevented && list && !$("visits").hidden && gridAction(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(event);
});
addEventListener("marks", () => list && paintGrid());
new ResizeObserver(() => {
  const { size } = screenful;
  measure();
  if (list && size !== screenful.size) showScreenful(screenful.start);
}).observe($("tiles"));
$("confirm-all").onclick = confirmScreenful;
$("undo-all").onclick = undoInGrid;
$("back").onclick = () => turn(-1);
$("forward").onclick = () => turn(1);
