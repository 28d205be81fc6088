// The server's visits as a source for review.js: the filtered list, loaded as far as it is wanted, and their marks.

const BATCH = 100;
const KEPT_DETAILS = 20;
const undoable = []; // the entries that can be undone, each with how its visits looked before
let folder = null; // its labels, cameras and tables
let list = null;

class VisitList {
  ids = [];
  drawn = new Set(); // the ids that have their place by chance
  done = false;
  #next;
  #loading = null;

  constructor(filter, from) {
    Object.assign(this, { filter, from });
    this.#next = from && !filter.order ? { from } : {};
  }

  // A batch may be empty although more follow.
  async reach(length) {
    while (this.ids.length < length && !this.done) {
      await (this.#loading ??= this.#load().finally(() => (this.#loading = null)));
    }
  }

  async #load() {
    const asked = performance.now();
    const page = await askJson(`v1/visits?${new URLSearchParams({ ...this.filter, ...this.#next, limit: BATCH })}`);
    for (const visit of page.items) {
      learn(visit, asked);
      if (visit.drawn) this.drawn.add(visit.id);
      if (!this.ids.includes(visit.id)) this.ids.push(visit.id);
    }
    this.done = page.next === null;
    this.#next = { cursor: page.next };
  }

  async at(place) {
    await this.reach(place + 1);
    return this.ids[place];
  }

  // The first unreviewed visit after `id`, or else one that was skipped.
  async following(id) {
    const start = this.ids.indexOf(id) + 1;
    if (this.filter.reviewed === "true") return this.at(start);
    const open = (one) => one !== id && !viewOf(one).reviewed && !known.get(one).hidden;
    for (let place = start, one; (one = await this.at(place)); place++) if (open(one)) return one;
    return this.ids.find(open);
  }
}

const clock = (time) => time.slice(0, 19).replace("T", " ");
const isBlank = (label) => folder.labels.some(({ name, role }) => name === label && role === "empty");
const pictureAt = (id, width) => `v1/frames/${id}/picture${width ? `?width=${width}` : ""}`;

function viewOf(id) {
  const visit = known.get(id);
  const pending = marksOn(id).at(-1)?.shown;
  const { animals, reviewed } = pending ?? { animals: animalsOf(visit), reviewed: visit.reviewed };
  const drawn = list.drawn.has(id) ? ". Drawn at random to measure accuracy, so do not skip it" : "";
  const state = reviewed ? "Reviewed" : `Unreviewed, ${percent(visit.confidence)} sure${drawn}`;
  return {
    title: `${visit.camera}, ${visit.dated ? clock(visit.start).slice(0, 16) : "no capture time"}`,
    animals,
    reviewed,
    state: pending && outbox.trouble ? "Not saved yet" : state,
    best: (visit.sightings.find(({ label }) => label === list.filter.label) ?? visit).best_id,
  };
}

const STAND_INS = { kept: "the picture that was kept of its event", thumbnail: "its stored thumbnail" };
const PICTURE_NOTES = {
  none: "The original is gone, and no thumbnail is stored.",
  hidden: "This visit may show a person, so its pictures are withheld.",
};

function shownFrame(frame, remark) {
  const { id, picture, box, detections } = frame;
  const there = !(picture in PICTURE_NOTES);
  const narrow = picture === "original" && innerWidth <= 700; // a phone gets the original when it zooms
  const looked = box && box[2] * box[3] < 0.99 ? [{ box }] : [];
  const lost = frame.file ? "The original is no longer where it was read" : "This frame came without a file";
  return {
    id,
    label: frame.label,
    reviewed: frame.reviewed,
    file: frame.file,
    number: frame.frame_number,
    time: frame.time_source === "file" ? null : clock(frame.time),
    guesses: frame.top.length ? frame.top : [[frame.model_label, frame.model_confidence]],
    plain: [frame.source_label, frame.source_confidence],
    picture: there && pictureAt(id, narrow && 1280),
    original: narrow && pictureAt(id),
    thumbnail: there && `page/frames/${id}/thumbnail`,
    small: picture === "thumbnail",
    clip: frame.clip && `page/frames/${id}/clip`,
    seconds: frame.seconds,
    boxes: picture === "thumbnail" || !there ? [] : detections?.length ? detections : looked, // a thumbnail is a crop already
    note: picture in STAND_INS ? `${lost}, so this is ${STAND_INS[picture]}.` : (PICTURE_NOTES[picture] ?? remark),
  };
}

function framesOf(id) {
  if (!details.has(id)) {
    const asked = performance.now();
    const frames = askJson(`page/visits/${id}`).then(({ visit, frames, more }) => {
      learn({ ...visit, id }, asked);
      if (known.get(id).version === visit.version) details.set(id, promise);
      const remark = more ? `This visit is too long to list: ${number(frames.length)} of its frames are here.` : "";
      return frames.map((frame) => shownFrame(frame, remark));
    });
    const promise = frames.catch((error) => {
      details.delete(id);
      throw error;
    });
    details.set(id, promise);
    if (details.size > KEPT_DETAILS) details.delete(details.keys().next().value);
  }
  return details.get(id);
}

// How a visit will look once the server has taken a mark, as near as can be told.
function foreseen(id, animals, frame) {
  const before = viewOf(id);
  const counts = new Map(before.animals);
  if (!animals.length) return { animals: before.animals, reviewed: Boolean(frame) && before.reviewed };
  if (!frame) return { animals: animals.map(([label, n]) => [label, n ?? counts.get(label) ?? null]), reviewed: true };
  const [[label]] = animals;
  const further = !counts.has(label) && !isBlank(label);
  const species = further ? [...before.animals.filter(([one]) => !isBlank(one)), [label, null]] : before.animals;
  return { animals: species, reviewed: before.reviewed };
}

function markVisits(wanted) {
  const before = [];
  const marks = wanted.map(([visit, animals, frame]) => {
    const view = viewOf(visit);
    const version = marksOn(visit).at(-1)?.version ?? known.get(visit).version;
    const mark = { visit, frame: frame?.id, version, animals, title: view.title };
    before.push({ ...mark, shown: { animals: view.animals, reviewed: view.reviewed } });
    for (const [name] of animals) if (!visits.labels().includes(name)) folder.labels.push({ name });
    return { ...mark, shown: foreseen(visit, animals, frame) };
  });
  const entry = { marks };
  undoable.push({ entry, before });
  post(entry);
}

const lastMark = () => undoable.findLast(({ entry }) => entry.marks.length); // one that was refused has none left

const visits = {
  keyed: [],
  labels: () => folder.labels.map(({ name }) => name),
  isEmpty: isBlank,
  progress: () => $("progress-text").textContent,
  view: viewOf,
  frames: (id) =>
    framesOf(id).catch((error) => {
      const { best, animals } = viewOf(id);
      const guess = [animals[0][0], known.get(id).confidence];
      const note = `Only this frame is here: ${error.message}.`;
      return [{ id: best, picture: pictureAt(best), label: guess[0], guesses: [guess], plain: guess, number: null, note }];
    }),
  neighbour: (id, step) => list.at(list.ids.indexOf(id) + step),
  following: (id) => list.following(id),
  mark: (id, animals, frame) => markVisits([[id, animals, frame]]),
  canUndo: () => Boolean(lastMark()),
  undo() {
    const { entry, before } = undoable.splice(undoable.indexOf(lastMark()))[0];
    const marks = before.filter(({ visit }) => entry.marks.some((mark) => mark.visit === visit));
    post({ marks, undoes: entry.key, token: entry.token });
    return marks[0].visit;
  },
  moved(id) {
    keepPlace(id);
    loadAhead(id).catch(() => {}); // it is tried again, and explained, when that visit is wanted
  },
  closed: (id) => backToGrid(id),
};

async function loadAhead(id) {
  await framesOf(id);
  const next = await list.following(id);
  const best = next && (await framesOf(next)).find((frame) => frame.id === viewOf(next).best);
  if (best?.picture) visits.ahead = await loaded(best.picture); // held, so that the browser keeps it decoded
}
