// The report's two views, all cameras and one camera, and the address that chooses between them.

const ADJUSTERS = { none: "no adaptation", t3a: "T3A adaptation", guarded: "guarded adaptation" };

// A camera's pictures are parsed when they are wanted, so a thousand cameras open as quickly as one.
const galleriesOf = (camera) => JSON.parse($(`galleries-${report.cameras.indexOf(camera)}`).textContent);

// A reviewed picture of the class if the page has one, or else the surest.
function coverIn({ classes, frames }, label) {
  const sureness = (frame) => frame.confidence + frame.reviewed;
  const places = classes.find((entry) => entry[0] === label)?.[4] ?? [];
  const [cover] = places.map((place) => frames[place]).sort((a, b) => sureness(b) - sureness(a));
  return cover && pictureOf(cover);
}

const addressOf = (camera) => `#camera=${encodeURIComponent(camera.name)}`;

function overview() {
  const { cameras } = report;
  if (!cameras.length) return [el("h1", {}, "No results yet"), hint("This results folder holds no cameras.")];
  const classes = classesOf(cameras);
  const parsed = new Map();
  function coverOf(entry) {
    for (const { camera } of entry.cameras.sort((a, b) => b.frames - a.frames).slice(0, 20)) {
      if (!parsed.has(camera)) parsed.set(camera, galleriesOf(camera));
      const cover = coverIn(parsed.get(camera), entry.label);
      if (cover) return cover;
    }
  }
  return [
    summary("All cameras", cameras, classes, count(cameras.length, "camera")),
    sightingsSection(cameras, classes, coverOf),
    standingSection(cameras),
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
    about: "The corrections that the results hold, latest first.",
    none: "The results hold no corrections yet.",
    selection: "The latest",
    ranked: true,
  },
};

function picturesSection({ frames, classes: entries }) {
  if (!entries.length) return section("pictures", "Pictures by class", hint("None yet."));
  const cramped = entries.some(([, total, people, dropped, shown]) => shown.length < total - people - dropped);
  const about = hint(
    cramped && "A selection is drawn at random from the whole period, with each visit's best frame first. ",
    ["To see every picture, and to correct labels, use ", el("code", {}, "t3a serve"), "."],
  );
  return section("pictures", "Pictures by class", about, classGalleries(frames, entries, "A selection of"));
}

function cameraView(camera) {
  const classes = classesOf([camera]);
  const galleries = galleriesOf(camera);
  function list([name, { title, about, none, selection, ...options }]) {
    if (!galleries[name][0]) return section(name, title, hint(none));
    return section(name, title, hint(about), gallery(galleries.frames, galleries[name], selection, options));
  }
  const below = [
    standingSection([camera]),
    picturesSection(galleries),
    ...Object.entries(LISTS).map(list),
    section("errors", "Errors", camera.errors ? errorList(camera, galleries.errors) : hint("No file failed.")),
    supportsSection(galleries),
  ];
  const link = (part) => el("button", { onclick: () => part.scrollIntoView() }, part.querySelector("h2").textContent);
  return [
    summary(camera.name, [camera], classes, `${ADJUSTERS[camera.adjuster]}${camera.frozen ? ", frozen" : ""}`),
    ...camera.faults.filter(({ until }) => !until).map((fault) => note(`This camera's view: ${faultText(fault)}.`)),
    el("nav", { ariaLabel: "On this page" }, below.map(link)),
    sightingsSection([camera], classes, (entry) => coverIn(galleries, entry.label)),
    below,
  ];
}

function supportsSection({ frames, supports, supportsError }) {
  const about = "The frames that this camera keeps as its examples of each class.";
  const folded = el("details", { id: "supports" }, el("summary", {}, el("h2", {}, "Supports")));
  const unfold = () =>
    supports.length
      ? folded.append(hint(about), classGalleries(frames, supports, "The first", { ranked: true }))
      : folded.append(hint(supportsError ?? "This camera keeps no frames as supports."));
  folded.addEventListener("toggle", unfold, { once: true });
  return folded;
}

function route() {
  const name = new URLSearchParams(location.hash.slice(1)).get("camera");
  const place = report.cameras.length === 1 ? 0 : report.cameras.findIndex((camera) => camera.name === name);
  $("view").replaceChildren(el("div", {}, ...(place < 0 ? overview() : cameraView(report.cameras[place]))));
  $("cameras").hidden = place >= 0 || !report.cameras.length;
  if ($("camera")) $("camera").value = place < 0 ? "" : place;
}

$("camera")?.addEventListener("change", ({ target }) => {
  location.hash = target.value ? addressOf(report.cameras[target.value]) : "";
});
$("find-camera")?.addEventListener("input", ({ target }) => {
  for (const row of document.querySelectorAll("#cameras tbody tr")) {
    row.hidden = !fold(row.cells[0].textContent).includes(fold(target.value));
  }
});
addEventListener("hashchange", () => {
  route();
  scrollTo(0, 0);
});
route();
