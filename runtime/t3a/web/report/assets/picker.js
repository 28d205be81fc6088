// Choosing a label, by its digit, its button or its name. A name is never completed unasked: "cat" is not "cattle".

import { $, button, el, embedded, fill, fold } from "./basics.js";
import { folder, isBlank, labelNames, remembered } from "./server.js";

const KEYED = 9; // labels that have a digit
const LISTED = 18; // up to this many labels, each has a button
const MISSING = embedded("data").missing;
export const picker = { digits: [], matches: [], at: -1 };

// Fingers learn the digits, so a label keeps its own. Those that are free go to the labels that are commonest in `visits`.
export function assignDigits(visits) {
  const [labels, key] = [labelNames(), `digits.${folder.store}`];
  const kept = remembered(key) ?? picker.digits;
  const seen = (label) => (isBlank(label) ? visits.length + 1 : visits.filter((visit) => visit.label === label).length);
  const room = KEYED - kept.filter((label) => labels.includes(label)).length;
  const common = labels.filter((label) => !kept.includes(label)).sort((a, b) => seen(b) - seen(a)).slice(0, room);
  const fresh = labels.filter((label) => common.includes(label));
  picker.digits = remembered(key, [...kept.map((label) => (labels.includes(label) ? label : fresh.shift())), ...fresh]);
}

export const typedText = () => $("typed").value.replace(/\s+/g, " ").replace(/\p{C}/gu, "").trim();

// What is typed, or was chosen among its matches: {label} or {fault}. Null if the field is blank.
export function typedChoice() {
  const text = typedText();
  if (!text) return null;
  const alike = labelNames().filter((label) => fold(label) === fold(text));
  const label = picker.matches[picker.at] ?? (alike.includes(text) ? text : alike.length === 1 && alike[0]);
  if (label) return { label };
  if (alike.length) return { fault: `“${text}” could be ${alike.join(" or ")}. Choose one.` };
  if (!MISSING.includes(text)) return { label: text };
  return { fault: `Tables read “${text}” as a missing value, so it cannot be a label. Try “unknown”.` };
}

// The first of `names` get the `digits`, and `choose` gets the name and the event.
export function drawButtons(names, digits, current, choose) {
  const choice = (name, at) =>
    button([at < digits && el("kbd", {}, `${at + 1}`), name], (event) => choose(name, event), {
      className: current.includes(name) ? "current" : "",
      title: name,
      hidden: !name,
    });
  fill($("choices"), names.map(choice));
}

// With nothing typed: the labels that have a digit, and then the rest or, of many, the `likely` ones.
export function drawLabels(likely, current, choose) {
  const [labels, key, { digits }] = [labelNames(), fold(typedText()), picker];
  const closeness = (label) => (fold(label) === key) + fold(label).startsWith(key);
  const found = key ? labels.filter((label) => fold(label).includes(key)) : [];
  picker.matches = found.sort((a, b) => closeness(b) - closeness(a)).slice(0, KEYED);
  const rest = new Set(labels.length <= LISTED ? labels : [...likely, "unknown"]);
  if (key) drawButtons(picker.matches, 0, [typedChoice().label], choose);
  else drawButtons([...digits, ...[...rest].filter((label) => !digits.includes(label))], digits.length, current, choose);
}
