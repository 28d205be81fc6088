// The keys and buttons of a visit under review.

import { $ } from "./basics.js";
import { countFields, stepCount } from "./panel.js";
import { picker, typedChoice, typedText } from "./picker.js";
import * as act from "./review.js";
import { brighten, pan, toggleBoxes, toggleZoom, watchGestures } from "./stage.js";

// Each is the id of its button if it has one, its keys, and what it does.
const ACTIONS = [
  ["confirm", ["enter"], act.confirm],
  ["withdraw", ["delete", "backspace"], act.withdraw],
  ["undo", ["u"], act.undo],
  ["close", [], act.cancel],
  ["add", ["a"], () => act.toggleMode("add")],
  ["one-frame", ["f"], () => act.toggleMode("frame")],
  ["previous", ["arrowup"], () => act.move(-1)],
  ["next", ["arrowdown"], () => act.move(1)],
  ["earlier", ["arrowleft"], () => act.stepFrame(-1)],
  ["later", ["arrowright"], () => act.stepFrame(1)],
  ["play", [" "], act.togglePlaying],
  ["zoom", ["z"], toggleZoom],
  ["brighten", ["b"], brighten],
  ["boxes", ["l"], toggleBoxes],
  [null, ["n"], () => act.move(0)],
  [null, ["c"], () => countFields()[0].select()],
  [null, ["+", "="], () => stepCount(1)],
  [null, ["-"], () => stepCount(-1)],
  [null, ["/"], () => $("typed").focus()],
];
const PANS = { ArrowLeft: [120, 0], ArrowRight: [-120, 0], ArrowUp: [0, 120], ArrowDown: [0, -120] };

function moveAmongMatches(step) {
  picker.at = Math.max(-1, Math.min(picker.at + step, picker.matches.length - 1));
  act.drawChoices();
}

function actionOf(event) {
  const { key, code, target, shiftKey } = event;
  if (event.isComposing || event.altKey) return null;
  if (key === "Escape") return act.cancel;
  if (target.matches("input, select")) {
    const typing = target === $("typed");
    if (key === "Enter") return typing && !typedText() ? null : act.confirm;
    const step = { ArrowDown: 1, ArrowUp: -1, Tab: shiftKey || picker.at >= 0 ? 0 : 1 }[key];
    return typing && step && picker.matches.length ? () => moveAmongMatches(step) : null;
  }
  if (event.ctrlKey || event.metaKey) return key === "z" ? act.undo : null;
  if (target.matches("button, video") && (key === "Enter" || key === " ")) return null; // it presses that
  if (shiftKey && key in PANS) return () => pan(...PANS[key]);
  // Some keyboards need Shift for a digit, so only one that came out as a sign means "and stay".
  if (/^\d$/.test(key)) return () => act.chooseDigit(key, {});
  const found = ACTIONS.find(([, keys]) => keys.includes(key.toLowerCase()));
  return found?.[2] ?? (code.startsWith("Digit") && (() => act.chooseDigit(code.slice(5), event)));
}

addEventListener("keydown", (event) => {
  if (!act.review || event.defaultPrevented) return;
  const action = actionOf(event);
  if (action || (event.repeat && event.key === "Enter")) event.preventDefault();
  if (action && (!event.repeat || event.key.startsWith("Arrow"))) action(event); // a key held down marks only once
});
for (const [id, , action] of ACTIONS) if (id) $(id).onclick = action;
// After a click Enter still confirms, and does not press that button again.
$("review").onclick = ({ detail, target }) => act.review && detail && target.closest("button") && $("review").focus();
$("review").oncancel = act.closeReview; // as by a phone's back button
$("side").oninput = ({ target }) => {
  if (target === $("typed")) [picker.at, act.review.founding] = [-1, null];
  act.say(typedChoice()?.fault ?? "");
  act.drawChoices();
};
watchGestures(act.stepFrame);
