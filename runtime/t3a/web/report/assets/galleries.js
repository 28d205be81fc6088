// The report's grids of pictures, each of which says what it leaves out, and the list of errors.

import { byLabel, count, el, number, paged, percent } from "./basics.js";

const FIRST_PICTURES = 12;
const PROBLEMS = { error: "Damaged", unread: "Not read; the next run tries again", partial: "Partly read" };

export const pictureOf = (frame) => `data:image/jpeg;base64,${frame.jpeg}`;

function card(frame, showPlain) {
  const when = frame.time?.slice(0, 16) ?? (frame.file.split("/").at(-1) || `frame ${number(frame.seq + 1)}`);
  const sure = frame.reviewed ? "✓" : percent(frame.confidence);
  const title = [frame.label, frame.reviewed && "reviewed", frame.file, frame.id].filter(Boolean).join(" · ");
  return el(
    "figure",
    { className: frame.reviewed ? "card reviewed" : "card", title },
    el("img", { src: pictureOf(frame), alt: "" }),
    el("span", { className: "label" }, el("b", {}, frame.label), el("small", {}, sure)),
    el("small", {}, showPlain ? `was ${frame.plain}` : when),
  );
}

// Says how the pictures on the page stand to the frames that belong in the gallery.
function coverage({ total, withheld, dropped, shown }, selection) {
  const parts = [];
  if (shown.length === total) parts.push(`${count(total, "frame")}.`);
  else if (shown.length === total - withheld - dropped) parts.push(`${number(shown.length)} of ${count(total, "frame")}.`);
  else if (!shown.length) parts.push(`${count(total, "frame")}, with no room for their pictures in this report.`);
  else parts.push(`${selection} ${number(shown.length)} of ${count(total, "frame")}.`);
  if (withheld) parts.push(`${number(withheld)} withheld for privacy.`);
  if (dropped) parts.push(`${number(dropped)} no longer ${dropped === 1 ? "has" : "have"} a picture.`);
  return parts.join(" ");
}

export function gallery(frames, entry, { selection, ranked, showPlain }) {
  const shown = entry.shown.map((place) => frames[place]);
  if (!ranked) shown.sort((a, b) => a.seq - b.seq);
  const list = el("div", { className: "grid" });
  const more = paged(list, shown, (frame) => card(frame, showPlain), FIRST_PICTURES, FIRST_PICTURES);
  return [el("p", { className: "coverage" }, coverage(entry, selection)), list, more];
}

export function labelGalleries(frames, entries, how) {
  const render = (entry) => el("div", { className: "gallery" }, el("h3", {}, entry.label), gallery(frames, entry, how));
  return byLabel(entries, render);
}

export function errorList(camera, errors) {
  const body = el("tbody");
  const row = ([file, status, reason]) =>
    el("tr", {}, el("td", { className: "file" }, file), el("td", {}, el("b", {}, `${PROBLEMS[status]}. `), reason));
  const more = paged(body, errors, row, 10, 100);
  const partly = `The first ${number(errors.length)} of ${count(camera.errors, "file")}. The table of frames lists them all.`;
  return [
    el("p", { className: "coverage" }, errors.length < camera.errors ? partly : `${count(camera.errors, "file")}.`),
    errors.length > 0 && el("div", { className: "panel" }, el("table", {}, body), more),
  ];
}
