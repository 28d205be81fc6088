// What stands beside the picture. Counts and details are a form: nothing in it is saved until a label is given.

import { $, button, el, fill, minuteOf, number, percent } from "./basics.js";
import { titleOf } from "./list.js";
import { animalsOf, isBlank, spoken } from "./server.js";
import { hasPicture } from "./stage.js";

const detailFields = [...$("details").querySelectorAll("[name]")];
export const countFields = () => [...$("animals").querySelectorAll("input")];
let drawn = ""; // what the form held at first

export const entered = () => ({
  animals: countFields().map((field) => [field.name, Number(field.value) || null]),
  details: Object.fromEntries(detailFields.map(({ name, value }) => [name, value.trim()]).filter(([, value]) => value)),
});
export const isEdited = () => JSON.stringify(entered()) !== drawn;

export function stepCount(step, field = countFields().at(-1)) {
  if (field.hidden) return;
  const n = Number(field.value) ? Number(field.value) + step : step > 0 ? 2 : 1;
  field.value = n || "";
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

function animalRow([name, n], _, animals) {
  const field = el("input", { name, value: n ?? "", inputMode: "numeric", pattern: "[1-9][0-9]{0,4}", hidden: isBlank(name) });
  Object.assign(field, { placeholder: "count", ariaLabel: `Count of ${name}` });
  function remove() {
    if (countFields().length > 1) row.remove();
    $("animals").dispatchEvent(new Event("input", { bubbles: true }));
  }
  const row = el(
    "div",
    {},
    el("h3", {}, name),
    button("−", () => stepCount(-1, field), { ariaLabel: `One ${name} fewer`, hidden: field.hidden }),
    field,
    button("+", () => stepCount(1, field), { ariaLabel: `One ${name} more`, hidden: field.hidden }),
    animals.length > 1 && button("×", remove, { ariaLabel: `Remove ${name}` }),
  );
  return row;
}

export function drawVisit({ visit, frames, reviews }, isDrawn) {
  const who = ({ by, time }) => `${by ?? "Someone"}, ${new Date(time).toLocaleString("sv").slice(0, 16)}`;
  function entry(review) {
    const what = review.undoes ? "undid a review" : spoken(Object.entries(review.animals)) || "withdrew the review";
    const more = [!review.whole && "one frame", ...Object.values(review.details)].filter(Boolean).join(", ");
    return el("p", {}, el("span", {}, `${who(review)}: `), what, more && ` (${more})`);
  }
  const [{ by, details }] = visit.sightings;
  const sample = isDrawn ? ". Drawn at random to measure accuracy, so do not skip it" : "";
  const state = visit.reviewed ? `Reviewed${by ? ` by ${by}` : ""}` : `Unreviewed, ${percent(visit.confidence)} sure${sample}`;
  const partly = frames.length < visit.frames ? `. Only ${number(frames.length)} of its frames are here` : "";
  $("title").textContent = titleOf(visit);
  $("state").textContent = state + partly;
  $("review").dataset.reviewed = visit.reviewed;
  $("withdraw").disabled = !visit.reviewed && !frames.some((frame) => frame.reviewed);
  fill($("animals"), animalsOf(visit).map(animalRow));
  for (const field of detailFields) field.value = details[field.name] ?? "";
  fill($("history"), reviews.toReversed().map(entry));
  drawn = JSON.stringify(entered());
}

export function drawStrip(frames, goTo) {
  function cell(frame, at) {
    const picture = hasPicture(frame) && el("img", { loading: "lazy", src: `page/frames/${frame.id}/thumbnail`, alt: "" });
    const label = el("small", {}, frame.reviewed && "✓ ", frame.label);
    return button([picture, label], () => goTo(at), { tabIndex: -1, title: `Frame ${at + 1}` });
  }
  fill($("strip"), frames.map(cell));
}

export function drawFrame(frames, at) {
  const [frame, strip] = [frames[at], $("strip")];
  [...strip.children].forEach((node, place) => (node.ariaCurrent = place === at));
  strip.scrollLeft = strip.children[at].offsetLeft - (strip.clientWidth - strip.children[at].offsetWidth) / 2;
  $("position").textContent = `${at + 1} / ${number(frames.length)}`;
  $("play").disabled = !frame.clip && frames.length < 2;
  const guess = ([label, share]) => `${label} ${percent(share)}`;
  const others = frame.top.filter(([label, share]) => label !== frame.model_label && share >= 0.01).slice(0, 2);
  const line = (term, text) => el("p", {}, el("span", {}, `${term}: `), text);
  fill(
    $("about"),
    line("Model", [[frame.model_label, frame.model_confidence], ...others].map(guess).join(", ")),
    line("Without adaptation", guess([frame.source_label, frame.source_confidence])),
    line("Taken", frame.time_source === "file" ? "no capture time" : minuteOf(frame.time) + frame.time.slice(16, 19)),
    line("File", `${frame.file || frame.id}${frame.frame_number === null ? "" : `, frame ${frame.frame_number}`}`),
  );
}
