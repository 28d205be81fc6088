// The panel in which the selected picture is relabelled, by keyboard or by touch.

const KEYED = 9; // labels that have a digit
const cardFrames = new WeakMap();
let reviewed = null; // the camera on show
let shortcuts = []; // its labels in the order of their digits, which stays put so that fingers can learn it
let choices = [];
let selected = null;

function beginReview(camera, classes) {
  select(null);
  reviewed = camera;
  undoable.length = 0;
  const common = [...classes].sort((a, b) => b.frames - a.frames).map((entry) => entry.label);
  const labels = [...new Set([...common, ...report.labels.keys()])].slice(0, KEYED);
  shortcuts = labels.sort((a, b) => a - b).map((label) => report.labels[label]);
}

function select(card) {
  selected?.classList.remove("selected");
  selected = card;
  $("review").hidden = !card;
  $("typed").value = "";
  $("status").textContent = "";
  if (card) {
    card.classList.add("selected");
    showSelected();
  }
  // The panel covers the foot of the window, so the page must be able to scroll clear of it.
  document.documentElement.style.setProperty("--panel", `${$("review").offsetHeight}px`);
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

function showSelected() {
  const frame = cardFrames.get(selected);
  const guess = ([label, probability]) => `${report.labels[label]} ${percent(probability)}`;
  const line = (term, text) => el("p", {}, el("span", {}, `${term}: `), text);
  $("large").src = pictureOf(frame);
  $("about").replaceChildren(
    el("h3", {}, labelOf(frame), " ", el("small", {}, stateOf(frame))),
    line("Model", [frame.model, ...frame.others.filter(([, share]) => share >= 0.01)].map(guess).join(", ")),
    line("Without adaptation", guess(frame.plain)),
    el("p", {}, frame.time ?? "No capture time"),
    el("p", { className: "file" }, frame.file || frame.id, frame.number !== null && `, frame ${frame.number}`),
  );
  $("withdraw").disabled = reviewOf(frame) === null;
  $("undo").disabled = !undoable.length;
  showChoices();
}

function stateOf(frame) {
  if (!marks.has(frame.id)) return frame.correction === null ? "" : "reviewed";
  if (reviewOf(frame) === null) return "withdrawn";
  return reviewOf(frame) === report.labels[frame.model[0]] ? "confirmed" : "relabelled";
}

function showChoices() {
  const typed = $("typed").value.replace(/\s+/g, " ").replace(/\p{C}/gu, "").trim();
  const key = fold(typed);
  const novel = [];
  choices = shortcuts;
  if (typed) {
    const marked = [...marks.values()].map((mark) => mark.label).filter(Boolean);
    const known = [...new Set([...report.labels, ...marked])].filter((label) => fold(label).includes(key));
    const closeness = (label) => (label === typed) + (fold(label) === key) + fold(label).startsWith(key);
    choices = known.sort((a, b) => closeness(b) - closeness(a)).slice(0, KEYED - 1);
    if (!choices.some((label) => fold(label) === key)) {
      novel.push(el("button", { id: "novel", onclick: () => markAs(typed) }, `Add “${typed}” as a new species`));
    }
  }
  const current = labelOf(cardFrames.get(selected));
  const buttons = choices.map((label, at) => {
    const className = (typed ? at === 0 : label === current) ? "current" : "";
    return el("button", { className, onclick: () => markAs(label) }, !typed && el("kbd", {}, at + 1), label);
  });
  $("choices").replaceChildren(...buttons, ...novel);
}

function markAs(label) {
  const card = selected;
  const frame = cardFrames.get(card);
  if (label !== reviewOf(frame)) {
    undoable.push({ card, label: reviewOf(frame) });
    setReview(reviewed, frame, label);
  } else if (label === null) return;
  select(label === null ? card : (neighbour(1) ?? card));
  $("status").textContent = label === null ? "Withdrawn." : `Marked as ${label}.`;
}

function undo() {
  if (!undoable.length) return;
  const { card, label } = undoable.pop();
  setReview(reviewed, cardFrames.get(card), label);
  if (card.isConnected) select(card);
  $("status").textContent = "Undone.";
}

const visibleCards = () =>
  [...document.querySelectorAll(".card")].filter((card) => !card.closest("details:not([open])"));

// Moving on from a gallery's last picture shows more of it, and at its real end goes to the next gallery.
function neighbour(step) {
  const more = selected.parentNode.nextElementSibling;
  if (step > 0 && !selected.nextElementSibling && !more.hidden) more.click();
  const cards = visibleCards();
  return cards[cards.indexOf(selected) + step];
}

function move(step) {
  select(neighbour(step) ?? selected);
}

function moveByRow(step) {
  const { offsetTop, offsetLeft } = selected;
  const grid = selected.parentNode;
  if (step > 0 && grid.lastChild.offsetTop === offsetTop && !grid.nextElementSibling.hidden) {
    grid.nextElementSibling.click();
  }
  const cards = visibleCards();
  const beyond = cards.filter((card) => (card.offsetTop - offsetTop) * step > 0);
  const top = beyond.at(step > 0 ? 0 : -1)?.offsetTop;
  select(beyond.findLast((card) => card.offsetTop === top && card.offsetLeft <= offsetLeft) ?? selected);
}

const confirmLabel = () => markAs(labelOf(cardFrames.get(selected)));
const KEYS = new Map([
  ["ArrowRight", () => move(1)],
  ["ArrowLeft", () => move(-1)],
  ["ArrowDown", () => moveByRow(1)],
  ["ArrowUp", () => moveByRow(-1)],
  ["Enter", confirmLabel],
  ["Delete", () => markAs(null)],
  ["Backspace", () => markAs(null)],
  ["u", undo],
  ["U", undo],
  ["/", () => $("typed").focus()],
  ["Escape", () => select(null)],
]);

function actionOf(event) {
  const { key, target } = event;
  if (target === $("typed")) {
    if (key === "Escape") return () => select(selected);
    if (key !== "Enter" || event.isComposing || !target.value.trim()) return null;
    // A slip of the finger must not found a species, so that takes a second Enter, on its button.
    return choices.length ? () => markAs(choices[0]) : () => $("novel")?.focus();
  }
  if (target.closest("input, select, dialog")) return null;
  if (event.ctrlKey || event.metaKey) return key === "z" ? undo : null;
  if (event.altKey) return null;
  if (key === "Enter" && target !== selected && target !== document.body) return null; // it presses that button
  if (!selected) return key === "ArrowRight" ? selectFirstInView : null;
  if (/^[1-9]$/.test(key) && key <= shortcuts.length) return () => markAs(shortcuts[key - 1]);
  return KEYS.get(key);
}

function selectFirstInView() {
  const cards = visibleCards();
  select(cards.find((card) => card.getBoundingClientRect().top > 0) ?? cards.at(-1) ?? null);
}

addEventListener("keydown", (event) => {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(); // a key held down must not mark a whole gallery
});
addEventListener("marks", () => selected && showSelected());
$("typed").oninput = showChoices;
$("confirm").onclick = confirmLabel;
$("withdraw").onclick = () => markAs(null);
$("undo").onclick = undo;
$("previous").onclick = () => move(-1);
$("next").onclick = () => move(1);
$("close").onclick = () => select(null);
