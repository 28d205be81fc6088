// The report's two views, all cameras and one camera, and the address that chooses between them.

import { camerasSection, faultText, speciesSection } from "./accuracy.js";
import { $, address, button, count, el, embedded, fill, goTo, hint, note, section } from "./basics.js";
import { summary, visitsSection } from "./charts.js";
import { errorList, gallery, labelGalleries, pictureOf } from "./galleries.js";

const report = embedded("data");
const ADJUSTERS = { none: "no adaptation", t3a: "T3A adaptation", guarded: "guarded adaptation" };

// A camera's pictures are parsed when they are wanted, so a thousand cameras open as quickly as one.
const galleriesOf = (camera) => (camera.galleries ??= embedded(`galleries-${report.cameras.indexOf(camera)}`));

// A reviewed picture of the label if the page has one, or else the surest.
function coverOf(label, cameras) {
  const sureness = (frame) => frame.confidence + frame.reviewed;
  for (const camera of cameras.filter((one) => one.labels.some((entry) => entry.label === label)).slice(0, 20)) {
    const { labels, frames } = galleriesOf(camera);
    const shown = labels.find((entry) => entry.label === label).shown.map((place) => frames[place]);
    if (shown.length) return pictureOf(shown.sort((a, b) => sureness(b) - sureness(a))[0]);
  }
}

function overview() {
  const { cameras, idleDays } = report;
  if (!cameras.length) return [el("h1", {}, "No results yet"), hint("This results folder holds no cameras.")];
  return [
    summary("All cameras", cameras, count(cameras.length, "camera")),
    visitsSection(cameras, idleDays, (label) => coverOf(label, cameras)),
    report.species && speciesSection(report),
    camerasSection(cameras),
  ];
}

const LISTS = {
  changed: {
    title: "Changed by adaptation",
    about: "Adapting to this camera gave these frames another label.",
    none: "Adaptation changed no answer.",
    selection: "A selection of",
    showPlain: true,
  },
  unsure: {
    title: "Least certain",
    about: "The unreviewed frames of which the model was least sure.",
    none: "No frame is left to review.",
    selection: "The least certain",
    ranked: true,
  },
  reviewed: {
    title: "Reviewed",
    about: "What people have confirmed or corrected, the latest first.",
    none: "Nothing has been reviewed yet.",
    selection: "The latest",
    ranked: true,
  },
};

function picturesSection({ frames, labels }) {
  const about = hint("A selection is drawn at random from the whole period, with each visit's best frame first.");
  return section("pictures", "Pictures by label", about, labelGalleries(frames, labels, { selection: "A selection of" }));
}

function cameraView(camera) {
  const galleries = galleriesOf(camera);
  const alone = report.cameras.length === 1;
  function list([name, { title, about, none, ...how }]) {
    if (!galleries[name].total) return section(name, title, hint(none));
    return section(name, title, hint(about), gallery(galleries.frames, galleries[name], how));
  }
  const below = [
    ...(alone && report.species ? [speciesSection(report)] : []),
    camerasSection([camera]),
    picturesSection(galleries),
    ...Object.entries(LISTS).map(list),
    section("errors", "Errors", camera.errors ? errorList(camera, galleries.errors) : hint("No file failed.")),
    supportsSection(galleries),
  ];
  const link = (part) => button(part.querySelector("h2").textContent, () => part.scrollIntoView());
  return [
    summary(camera.name, [camera], `${ADJUSTERS[camera.adjuster]}${camera.frozen ? ", frozen" : ""}`),
    camera.faults.filter(({ until }) => !until).map((fault) => note(`This camera's view: ${faultText(fault)}.`)),
    el("nav", { ariaLabel: "On this page" }, below.map(link)),
    visitsSection([camera], alone ? report.idleDays : 0, (label) => coverOf(label, [camera])),
    below,
  ];
}

function supportsSection({ frames, supports, supportsError }) {
  const about = "The frames that this camera keeps as its examples of each label.";
  const folded = el("details", { id: "supports" }, el("summary", {}, el("h2", {}, "Examples")));
  const unfold = () =>
    supports.length
      ? folded.append(hint(about), labelGalleries(frames, supports, { selection: "The first", ranked: true }))
      : folded.append(hint(supportsError ?? "This camera keeps no frames as examples."));
  folded.addEventListener("toggle", unfold, { once: true });
  return folded;
}

function route() {
  const camera = report.cameras.find(({ name }) => report.cameras.length === 1 || name === address().get("camera"));
  fill($("view"), camera ? cameraView(camera) : overview());
  $("cameras").hidden = Boolean(camera) || !report.cameras.length;
  $("camera").value = camera?.name ?? "";
}

$("camera").onchange = () => goTo({ camera: $("camera").value });
addEventListener("hashchange", () => {
  route();
  scrollTo(0, 0);
});
route();
