// What review.js shows beside the picture, and the keys and buttons that drive it.

function draw() {
  const { source, item, mode } = review;
  const view = source.view(item);
  const frame = frameOnShow();
  // A label that changes under the reviewer's eyes, by another's hand, needs a fresh look too.
  const labels = String(labelsOf(view.animals).sort());
  if (review.labels && review.labels !== labels && looking.isOpen()) looking.shut(2 * GLANCE);
  review.labels = labels;

  $("title").textContent = view.title;
  $("so-far").textContent = source.progress();
  $("state").textContent = [view.state, view.note].filter(Boolean).join(". ");
  $("review").dataset.reviewed = view.reviewed;
  if (!$("animals").querySelector("input:focus")) fill($("animals"), view.animals.map(animalRow));
  drawChoices({
    labels: source.labels(),
    digits: source.keyed,
    likely: labelsOf((frame?.guesses ?? []).filter(([, share]) => share >= 0.05)),
    current: mode === "frame" ? [frame.label] : labelsOf(view.animals),
    choose,
  });
  $("confirm").lastChild.textContent = confirmText(view);
  $("one-frame").ariaPressed = mode === "frame";
  $("add").ariaPressed = mode === "add";
  $("undo").disabled = !source.canUndo();
  $("withdraw").disabled = !view.reviewed && !review.frames.some((one) => one.reviewed);
  $("play").disabled = !frame?.clip && review.frames.length < 2;
  $("boxes").disabled = !frame?.boxes?.length;
  drawStrip();
  drawFrame(frame);
}

function confirmText({ animals, reviewed }) {
  const typed = typedChoice(review.source.labels());
  if (typed?.novel) return `Add “${typed.label}” as a new species`;
  if (typed) return typed.fault ? "Confirm" : `${review.mode === "add" ? "Add" : "Mark as"} ${typed.label}`;
  if (review.mode === "frame") return `Confirm this frame as ${frameOnShow().label}`;
  return reviewed ? "Next unreviewed" : `Confirm ${spoken(animals)}`;
}

function animalRow([label, n], _, animals) {
  const { source } = review;
  const field = el("input", { inputMode: "numeric", pattern: "[1-9][0-9]{0,4}", defaultValue: n ?? "" });
  Object.assign(field, { placeholder: "count", ariaLabel: `Count of ${label}` });
  field.onchange = () => field.value && field.value !== field.defaultValue && setCount(label, Number(field.value));
  const remove = (event) => mayMark(event) && save(uncounted(animals).filter(([one]) => one !== label));
  return el(
    "div",
    {},
    el("h3", {}, label),
    !source.isEmpty(label) && [
      button("−", () => stepCount(-1, label), { ariaLabel: `One ${label} fewer` }),
      field,
      button("+", () => stepCount(1, label), { ariaLabel: `One ${label} more` }),
    ],
    animals.length > 1 && button("×", remove, { ariaLabel: `Remove ${label}` }),
  );
}

let stripped = null; // the frames that the strip holds

function drawStrip() {
  const { frames } = review;
  function cell(frame, at) {
    const picture = frame.thumbnail && el("img", { loading: "lazy", src: frame.thumbnail, alt: "" });
    const label = el("small", {}, frame.reviewed && "✓ ", frame.label);
    return button([picture, label], () => stepFrame(at - review.at), { tabIndex: -1, title: `Frame ${at + 1}` });
  }
  if (stripped !== frames) fill($("strip"), frames.map(cell));
  stripped = frames;
  [...$("strip").children].forEach((node, at) => (node.ariaCurrent = at === review.at));
  $("position").textContent = frames.length ? `${review.at + 1} / ${number(frames.length)}` : "";
}

function drawFrame(frame) {
  if (!frame) return fill($("about"));
  const guess = ([label, share]) => `${label} ${percent(share)}`;
  const line = (term, text) => el("p", {}, el("span", {}, `${term}: `), text);
  fill(
    $("about"),
    line("Model", frame.guesses.filter(([, share], at) => !at || share >= 0.01).slice(0, 3).map(guess).join(", ")),
    line("Without adaptation", guess(frame.plain)),
    line("Taken", frame.time ?? "no capture time"),
    line("File", `${frame.file || frame.id}${frame.number === null ? "" : `, frame ${frame.number}`}`),
  );
}

const BUTTONS = {
  confirm: confirmShown,
  withdraw,
  undo: undoLast,
  add: () => toggleMode("add"),
  "one-frame": () => toggleMode("frame"),
  previous: () => stepItem(-1),
  next: () => stepItem(1),
  earlier: () => stepFrame(-1),
  later: () => stepFrame(1),
  play: togglePlaying,
  zoom: toggleZoom,
  brighten,
  boxes: toggleBoxes,
  close: closeReview,
};

const KEYS = new Map(
  Object.entries({
    enter: confirmShown,
    delete: withdraw,
    backspace: withdraw,
    u: undoLast,
    a: BUTTONS.add,
    f: BUTTONS["one-frame"],
    c: () => $("animals").querySelector("input")?.select(),
    "+": () => stepCount(1),
    "=": () => stepCount(1),
    "-": () => stepCount(-1),
    "/": () => $("typed").focus(),
    n: () => nextUnreviewed(),
    arrowup: BUTTONS.previous,
    arrowdown: BUTTONS.next,
    arrowleft: BUTTONS.earlier,
    arrowright: BUTTONS.later,
    " ": togglePlaying,
    z: toggleZoom,
    b: brighten,
    l: toggleBoxes,
  }),
);
const PANS = { ArrowLeft: [120, 0], ArrowRight: [-120, 0], ArrowUp: [0, 120], ArrowDown: [0, -120] };

function actionOf(event) {
  const { key, code, target, shiftKey } = event;
  if (event.isComposing || event.altKey) return null;
  if (key === "Escape") return cancel;
  if (target.matches("input")) {
    const typing = target === $("typed");
    if (key === "Enter") return typing && !typedText() ? null : confirmShown;
    const step = { ArrowDown: 1, ArrowUp: -1, Tab: shiftKey || picker.at >= 0 ? 0 : 1 }[key];
    return typing && step && picker.matches.length ? () => draw(moveAmongMatches(step)) : null;
  }
  if (event.ctrlKey || event.metaKey) return key === "z" ? undoLast : null;
  if (target.matches("button, summary, video") && (key === "Enter" || key === " ")) return null; // it presses that
  if (shiftKey && key in PANS) return () => pan(...PANS[key]);
  if (KEYS.has(key.toLowerCase())) return KEYS.get(key.toLowerCase());
  // Some keyboards need Shift for a digit, so only one that came out as a sign means "and stay".
  const label = review.source.keyed[(/^\d$/.test(key) ? key : code.replace("Digit", "")) - 1];
  return label === undefined ? null : () => choose(label, /^\d$/.test(key) ? null : event);
}

addEventListener("keydown", (event) => {
  if (!review || event.defaultPrevented) return;
  const action = actionOf(event);
  if (action || (event.repeat && event.key === "Enter")) event.preventDefault();
  if (action && (!event.repeat || event.key.startsWith("Arrow"))) action(event); // a key held down marks only once
});
addEventListener("marks", async () => {
  const mine = review;
  if (!mine) return;
  draw();
  const frames = mine.frames.length && (await mine.source.frames(mine.item));
  if (review !== mine || !frames) return;
  const at = frames.findIndex(({ id }) => id === frameOnShow().id);
  if (at >= 0) draw(Object.assign(mine, { frames, at }));
});
for (const [id, action] of Object.entries(BUTTONS)) $(id).onclick = action;
// After a click Enter still confirms, and does not press that button again.
$("review").onclick = ({ detail, target }) => review && detail && target.closest("button") && $("review").focus();
$("review").oncancel = closeReview; // as by a phone's back button
$("typed").oninput = () => {
  Object.assign(picker, { at: -1, warned: null });
  say(typedChoice(review.source.labels())?.fault ?? "");
  draw();
};
watchGestures(stepFrame);
