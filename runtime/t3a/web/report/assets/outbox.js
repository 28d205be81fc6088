// The server, and the marks on their way to it. They go one at a time and in order, and the browser keeps each until
// it is on the disk. An entry is {key, marks, undoes, token, problem}, and each of its marks is
// {visit, frame, version, animals, title, shown}: `shown` is how the visit looks until the server has answered.

const RETRY = 3000; // milliseconds
const PATIENCE = 60000; // for an answer to a mark
const outbox = { prefix: "", waiting: [], refused: [], sending: false, trouble: null, made: 0 };
const known = new Map(); // the server's latest word on each visit
const heardAt = new Map();
const details = new Map(); // promises of the frames of a few visits

async function ask(address, body) {
  const headers = { "Content-Type": "application/json" };
  const signal = address.includes("tables") ? null : AbortSignal.timeout(PATIENCE);
  const response = await fetch(address, body ? { method: "POST", headers, body: JSON.stringify(body), signal } : { signal })
    .catch(() => Promise.reject(new Error("the server does not answer")));
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  const cause = response.status === 401 ? "you need to log in again, so reload this page" : answer.error;
  throw Object.assign(new Error(cause ?? `the server answered ${response.status}`), { status: response.status, answer });
}

const askJson = async (address, body) => (await ask(address, body)).json();

let announcing = null;
const announceSoon = () => (announcing ??= Promise.resolve().then(() => announce((announcing = null))));

// An answer that was asked for before the last one arrived may be the older of the two.
function learn(visit, asked = performance.now()) {
  if (heardAt.get(visit.id) > asked) return;
  if (known.has(visit.id) && known.get(visit.id).version !== visit.version) {
    details.delete(visit.id);
    announceSoon();
  }
  known.set(visit.id, visit);
  heardAt.set(visit.id, asked);
}

const marksOn = (id) => outbox.waiting.flatMap((entry) => entry.marks).filter((mark) => mark.visit === id);
const store = (entry) => keep(outbox.prefix + entry.key, entry);

function post(entry) {
  const order = `${Date.now()}.${String(outbox.made++).padStart(6, "0")}`;
  entry.key = `${order}.${Math.random().toString(36).slice(2)}`;
  outbox.waiting.push(entry);
  store(entry);
  announce();
  pump();
  return entry;
}

function drop(entry) {
  outbox.waiting = outbox.waiting.filter((one) => one !== entry);
  outbox.refused = outbox.refused.filter((one) => one !== entry);
  keep(outbox.prefix + entry.key, null);
}

function loadOutbox(folder) {
  outbox.prefix = `t3a.outbox.1.${folder}.`;
  for (const [, entry] of kept(outbox.prefix)) (entry.problem ? outbox.refused : outbox.waiting).push(entry);
  pump();
}

async function send({ marks, undoes, token }) {
  if (undoes) return askJson("page/undo", token);
  let body = marks.map(({ visit, version, animals }) => ({ visit, version, animals }));
  const [{ visit, frame, version, animals }] = marks;
  if (frame) {
    // What the reviewer saw is the visit, so that is what must be unchanged.
    const now = await askJson(`page/visits/${visit}`);
    const held = now.frames.find(({ id }) => id === frame);
    const inPlace = (held?.reviewed ? held.label : undefined) === animals[0]?.[0];
    if (now.visit.version !== version && !inPlace) throw { status: 412, answer: { visits: [now.visit] } };
    body = [{ frame, version: held?.version, animals }];
  }
  return askJson("page/marks", { marks: body, new_species: true }); // the page has asked before it founds one
}

function saved(entry, { visits, undo }) {
  drop(entry);
  entry.token = undo;
  for (const visit of visits) {
    learn(visit);
    for (const mark of marksOn(visit.id)) mark.version = visit.version; // they were made on top of this one
  }
  for (const later of outbox.waiting) {
    if (later.undoes === entry.key) later.token = undo;
    store(later);
  }
}

// Each mark that is at fault is set aside for the reviewer to settle, and the rest of its entry goes again.
function refused(entry, { status, answer, message }) {
  const changed = new Map(status === 412 ? answer.visits.map((visit) => [visit.id, visit]) : []);
  changed.forEach((visit) => learn(visit));
  const named = entry.marks.filter((mark) => changed.has(mark.visit));
  const faulty = named.length && !entry.undoes ? named : entry.marks;
  const undoing = outbox.waiting.find((later) => later.undoes === entry.key);
  entry.marks = entry.marks.filter((mark) => !faulty.includes(mark));
  if (entry.marks.length) store(entry);
  else [entry, undoing].filter(Boolean).forEach(drop);
  for (const mark of undoing ? [] : faulty) {
    const now = changed.get(mark.visit) ?? (faulty.length === 1 ? [...changed.values()][0] : undefined);
    const cause = message && status !== 412 ? message : `it has changed since you saw it${now ? `, and is now ${standing(now)}` : ""}`;
    const marks = [{ ...mark, visit: now?.id ?? mark.visit, version: now?.version ?? mark.version }];
    const aside = { key: `${entry.key}.${mark.visit}`, marks, undoes: entry.undoes, problem: cause };
    outbox.refused.push(aside);
    store(aside);
  }
}

async function pump() {
  if (outbox.sending) return;
  outbox.sending = true;
  while (outbox.waiting.length) {
    const [entry] = outbox.waiting;
    outbox.trouble = await send(entry).then(
      (answer) => saved(entry, answer),
      (error) => ([400, 404, 412, 413, 422].includes(error.status) ? refused(entry, error) : error.message),
    );
    announce();
    if (outbox.trouble) await new Promise((resolve) => setTimeout(resolve, RETRY));
  }
  outbox.sending = false;
  dispatchEvent(new Event("saved"));
}

const animalsOf = (visit) => visit.sightings.map(({ label, count }) => [label, count]);
const standing = (visit) => `${spoken(animalsOf(visit))} (${visit.reviewed ? "reviewed" : count(visit.frames, "frame")})`;

function refusedNote(entry) {
  const [mark] = entry.marks;
  const mine = entry.undoes ? "undo" : mark.animals.length ? `“${spoken(mark.animals)}”` : "withdrawal";
  const settle = (again) => () => {
    drop(entry);
    if (again) post({ marks: entry.marks });
    else announce();
  };
  return el(
    "div",
    { className: "note" },
    `Your ${mine} for ${mark.title} is not saved: ${entry.problem.replace(/\.$/, "")}. `,
    button("Look", () => openVisit(mark.visit)),
    button("Drop mine", settle(false)),
    !entry.undoes && button("Save mine", settle(true)),
  );
}

let noted = "";
addEventListener("marks", () => {
  const unsaved = sum(outbox.waiting, (entry) => entry.marks.length);
  const trouble = outbox.trouble && unsaved && `${count(unsaved, "mark is", "marks are")} not saved yet: ${outbox.trouble}`;
  const state = JSON.stringify([trouble, outbox.refused.map(({ key }) => key)]);
  if (state === noted) return; // or a button could vanish under a finger
  noted = state;
  const kept = `${trouble}`.replace(/\.?$/, ". This browser keeps what you mark, and goes on trying.");
  fill($("problems"), trouble && note(kept), outbox.refused.map(refusedNote));
});
addEventListener("beforeunload", (event) => {
  if (!$("unkept").hidden && outbox.waiting.length + outbox.refused.length) event.preventDefault();
});
