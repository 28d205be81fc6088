// The report's grids of pictures, each of which says what it leaves out, and the list of errors.

const FIRST_PICTURES = 12;
const MORE_PICTURES = 48;
const PROBLEMS = { error: "Damaged", unread: "Not read; the next run tries again", partial: "Partly read" };
const cardFrames = new WeakMap();
const undoable = [];
let onShow = null; // the camera, its pictures class by class, and the labels that have a digit

const pictureOf = (frame) => `data:image/jpeg;base64,${frame.jpeg}`;
const inOrder = (frames) => frames.sort((a, b) => a.seq - b.seq);

function showCamera(camera, classes, galleries) {
  const byLabel = galleries.classes.flatMap((entry) => inOrder(entry[4].map((place) => galleries.frames[place])));
  const common = [...classes].sort((a, b) => b.frames - a.frames).map((entry) => report.labels[entry.label]);
  onShow = { camera, frames: [...new Set([...byLabel, ...galleries.frames])], keyed: keyed(common, report.labels) };
  undoable.length = 0;
  checkMarks(galleries.frames);
}

// The report as a source for review.js. It goes through `gallery`, and then the camera's other pictures.
function reviewPicture(first, gallery) {
  const { camera, keyed } = onShow;
  const frames = [...new Set([...gallery, ...onShow.frames])];
  const named = ([label, share]) => [report.labels[label], share];
  const source = {
    noun: "picture",
    keyed,
    labels: () => [...report.labels, ...[...marks.values()].map((mark) => mark.label).filter(Boolean)],
    isEmpty: (label) => isEmpty(report.labels.indexOf(label)),
    progress: () => `${number(frames.length - frames.filter(isUnreviewed).length)} of ${number(frames.length)} reviewed`,
    view: (frame) => ({
      title: camera.name,
      animals: [[labelOf(frame), null]],
      reviewed: !isUnreviewed(frame),
      state: capital(stateOf(frame) || `unreviewed, ${percent(frame.model[1])} sure`),
    }),
    frames: async (frame) => [
      {
        ...frame,
        picture: pictureOf(frame),
        small: true,
        guesses: [frame.model, ...frame.others].map(named),
        plain: named(frame.plain),
        note: "A thumbnail. t3a serve shows the original.",
      },
    ],
    neighbour: (frame, step) => frames[frames.indexOf(frame) + step],
    following: (frame) => frames.slice(frames.indexOf(frame) + 1).find(isUnreviewed) ?? frames.find(isUnreviewed),
    mark(frame, animals) {
      undoable.push([frame, reviewOf(frame)]);
      setReview(camera, frame, animals[0]?.[0] ?? null);
    },
    canUndo: () => undoable.length > 0,
    undo() {
      const [frame, label] = undoable.pop();
      setReview(camera, frame, label);
      return frame;
    },
    closed: (frame) => [...document.querySelectorAll(".card")].find((node) => cardFrames.get(node) === frame)?.focus(),
  };
  openReview(source, first);
}

function card(frame, gallery, showPlain) {
  const when = frame.time?.slice(0, 16) ?? (frame.file.split("/").at(-1) || `frame ${number(frame.seq + 1)}`);
  const node = el(
    "button",
    { className: "card", onclick: () => reviewPicture(frame, gallery) },
    el("img", { src: pictureOf(frame), alt: "" }),
    el("span", { className: "label" }, el("b"), el("small")),
    el("small", {}, showPlain ? `was ${report.labels[frame.plain[0]]}` : when),
  );
  node.dataset.id = frame.id;
  cardFrames.set(node, frame);
  paint(node);
  return node;
}

function paint(node) {
  const frame = cardFrames.get(node);
  const [label, state] = node.querySelector(".label").children;
  label.textContent = labelOf(frame);
  state.textContent = isUnreviewed(frame) ? percent(frame.model[1]) : "✓";
  node.dataset.state = stateOf(frame);
  node.title = [labelOf(frame), stateOf(frame), frame.file].filter(Boolean).join(" · ");
}

// Says how the pictures on the page stand to the frames that belong in the gallery.
function coverage([total, people, dropped, shown], selection) {
  const parts = [];
  if (shown.length === total) parts.push(`${count(total, "frame")}.`);
  else if (shown.length === total - people - dropped) parts.push(`${number(shown.length)} of ${count(total, "frame")}.`);
  else if (!shown.length) parts.push(`${count(total, "frame")}, with no room for their pictures in this report.`);
  else parts.push(`${selection} ${number(shown.length)} of ${count(total, "frame")}.`);
  if (people) parts.push(`${number(people)} left out because of people.`);
  if (dropped) parts.push(`${number(dropped)} no longer ${dropped === 1 ? "has" : "have"} a picture.`);
  return parts.join(" ");
}

function grid(frames, places, { ranked = false, showPlain = false } = {}) {
  const shown = places.map((place) => frames[place]);
  if (!ranked) inOrder(shown);
  const list = el("div", { className: "grid" });
  const render = (frame) => card(frame, shown, showPlain);
  return el("div", {}, list, paged(list, shown, render, FIRST_PICTURES, MORE_PICTURES));
}

function gallery(frames, entry, selection, options) {
  return [el("p", { className: "coverage" }, coverage(entry, selection)), grid(frames, entry[3], options)];
}

function classGalleries(frames, entries, selection, options) {
  const render = ({ label, entry }) =>
    el("div", { className: "gallery" }, el("h3", {}, report.labels[label]), gallery(frames, entry, selection, options));
  return byClass(entries.map(([label, ...entry]) => ({ label, entry })), render);
}

function errorList(camera, errors) {
  const body = el("tbody");
  const row = ([file, status, reason]) =>
    el("tr", {}, el("td", { className: "file" }, file), el("td", {}, el("b", {}, `${PROBLEMS[status]}. `), reason));
  const more = paged(body, errors, row, 10, 100);
  const partly = `The first ${number(errors.length)} of ${count(camera.errors, "file")}. predictions.csv lists them all.`;
  return [
    el("p", { className: "coverage" }, errors.length < camera.errors ? partly : `${count(camera.errors, "file")}.`),
    errors.length > 0 && el("div", { className: "panel" }, el("table", {}, body), more),
  ];
}

addEventListener("marks", () => document.querySelectorAll(".card").forEach(paint));
