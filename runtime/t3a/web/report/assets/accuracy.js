// What the random sample says of each species and each camera, and what is wrong with a camera's view.

import { capital, count, el, hint, minuteOf, number, paged, percent, section } from "./basics.js";

export function faultText({ kind, since, until }) {
  if (kind === "moved" && !until) return `moved on ${minuteOf(since)}`;
  return until ? `${kind} from ${minuteOf(since)} to ${minuteOf(until)}` : `${kind} since ${minuteOf(since)}`;
}

const lacking = (needed) =>
  needed ? `It takes ${count(needed, "more review")} of the random sample. ` : "There is nothing to measure. ";

// `invite` gives the control for reviewing a camera's sample, or that of all, where the page has one.
export function speciesSection({ species, needed }, invite) {
  const sample = species[0]?.sample;
  const share = (value) => (value === null ? "–" : percent(value));
  const whole = (n) => number(Math.round(n));
  const cells = (tag, [name, ...figures]) =>
    el("tr", {}, el(tag, {}, name), figures.map((text) => el(tag, { className: "number" }, text)));
  function row({ label, visits, precision, recall, estimate, low, high }) {
    const truth = estimate === null ? "–" : [whole(estimate), el("small", {}, ` (${whole(low)} to ${whole(high)})`)];
    return cells("td", [label, number(visits), share(precision), share(recall), truth]);
  }
  const [head, body] = [el("thead", {}, cells("th", ["Species", "Visits", "Precision", "Recall", "Estimate"])), el("tbody")];
  return section(
    "species",
    "Species",
    hint(
      "Precision is the share of the model's visits of a species that were right. Recall is the share of its true visits ",
      "that the model found. The estimate is of its true number of visits, with a 90% interval. ",
      el("b", {}, sample ? `They rest on ${count(sample, "visit")} of the random sample. ` : lacking(needed)),
      invite?.(""),
    ),
    el("div", { className: "panel" }, el("table", {}, head, body), paged(body, species, row, 20, 100)),
  );
}

function accuracyFigures({ adapted, plain, sample, mended, spoiled, visits, until }) {
  const figure = (title, { estimate, low, high }) =>
    el("span", {}, el("b", {}, percent(estimate)), ` ${title} `, el("small", {}, `(${percent(low)} to ${percent(high)})`));
  const basis = `From ${number(sample)} of its ${count(visits, "visit")}${until ? ` up to ${until}` : ""}. `;
  return [
    figure("right", adapted),
    figure("without adaptation", plain),
    el("small", {}, basis, `Of those, adaptation mended ${number(mended)} and spoiled ${number(spoiled)}.`),
  ];
}

export function camerasSection(cameras, invite) {
  function row({ name, faults, accuracy, needed }) {
    const [lasting, ended] = [false, true].map((over) => faults.filter(({ until }) => Boolean(until) === over));
    const latest = ended.slice(-3).reverse().map(faultText).join("; ");
    const past = latest && el("small", {}, `Earlier: ${latest}`, ended.length > 3 && `; and ${ended.length - 3} more`, ".");
    const view = lasting.map((fault) => el("span", { className: "bad" }, capital(faultText(fault))));
    const figures = accuracy ? accuracyFigures(accuracy) : el("small", {}, "No figure yet. ", lacking(needed));
    const heading = el("div", {}, el("h3", {}, name), view, past);
    return el("div", { className: "standing" }, heading, el("div", {}, figures), invite?.(name));
  }
  const urgency = (camera) => 2 * camera.faults.some(({ until }) => !until) + Boolean(camera.accuracy);
  const list = el("div");
  const more = paged(list, [...cameras].sort((a, b) => urgency(b) - urgency(a)), row, 10, 50);
  const about = hint("The share of visits that the model labelled rightly, by the random sample, with its 90% interval.");
  return section("accuracy", "Accuracy and faults", about, el("div", { className: "panel" }, list, more));
}
