// Marks made in the report: kept in the browser until a report shows them as applied, and downloaded as a CSV.
// A mark is {camera, file, label, revision, sent}. A null label, which is blank in the CSV, withdraws a correction.
// `revision` is how far the corrections had got in the report, and `sent` lists the labels downloaded for the frame.

const PREFIX = `t3a.marks.1.${report.store}.`;
const marks = new Map();
const overtaken = new Map(); // marks that a later correction contradicts. They are neither shown nor downloaded.
const corrections = new Map(report.corrections.map(([id, label, revision]) => [id, { label, revision }]));

function putMark(id, mark) {
  overtaken.delete(id);
  if (mark) marks.set(id, mark);
  else marks.delete(id);
  keep(PREFIX + id, mark);
}

const isNoLabel = (label) => report.missing.includes(label) && !report.labels.includes(label); // version 0.1 took these

function takeMark(id, mark) {
  marks.delete(id);
  overtaken.delete(id);
  if (!mark) return;
  if (!Array.isArray(mark.sent)) mark.sent = mark.sent ? [mark.label] : []; // version 0.1 kept only true or false
  const stored = corrections.get(id);
  const later = stored?.revision > mark.revision;
  if ((later && stored.label === mark.label) || isNoLabel(mark.label)) putMark(id, undefined);
  else if (later && !mark.sent.includes(stored.label)) overtaken.set(id, mark);
  else marks.set(id, mark);
}

// The report lists only the latest corrections, but each of its pictures knows its own.
function checkMarks(frames) {
  for (const { id, correction, revision } of frames.filter(({ id }) => !corrections.has(id))) {
    if (revision) corrections.set(id, { label: correction, revision });
    if (marks.has(id)) takeMark(id, marks.get(id));
  }
}

function loadMarks() {
  for (const [id, mark] of kept(PREFIX)) takeMark(id, mark);
  addEventListener("storage", ({ key, newValue }) => {
    if (!key?.startsWith(PREFIX)) return;
    takeMark(key.slice(PREFIX.length), JSON.parse(newValue));
    announce();
  });
}

// What a reviewer says of a frame, here or in the results: a label, or null.
const reviewOf = (frame) => (marks.has(frame.id) ? marks.get(frame.id).label : frame.correction);
const isUnreviewed = (frame) => reviewOf(frame) === null;
const labelOf = (frame) => reviewOf(frame) ?? report.labels[frame.model[0]];

function stateOf(frame) {
  if (!marks.has(frame.id)) return frame.correction === null ? "" : "reviewed";
  if (isUnreviewed(frame)) return "withdrawn";
  return reviewOf(frame) === report.labels[frame.model[0]] ? "confirmed" : "relabelled";
}

function setReview(camera, frame, label) {
  // Once a mark was downloaded, the results may hold it although this page does not, so taking it back needs a row.
  const sent = marks.get(frame.id)?.sent ?? [];
  const mark = { camera: camera.name, file: frame.file, label, revision: report.revision, sent };
  putMark(frame.id, label === frame.correction && !sent.length ? undefined : mark);
  announce();
}

function overtakenNote() {
  const settle = (mine) => () => {
    for (const [id, mark] of overtaken) putMark(id, mine && { ...mark, revision: report.revision, sent: [] });
    announce();
  };
  const word = (label) => label ?? "withdrawn";
  const row = ([id, mark]) =>
    el("li", {}, `${mark.camera}, ${mark.file || id}: now ${word(corrections.get(id).label)}; yours: ${word(mark.label)}`);
  return el(
    "div",
    { className: "note" },
    `${count(overtaken.size, "picture has", "pictures have")} been corrected since you marked`,
    overtaken.size === 1 ? " it. " : " them. ",
    "The results' labels are shown, and your marks are set aside.",
    el("ul", {}, [...overtaken].map(row)),
    button("Keep the results' labels", settle(undefined)),
    button("Use mine", settle(true)),
  );
}

// The apostrophe keeps a spreadsheet from running a name as a formula. t3a.text.tables takes it off again.
function csvCell(text) {
  const safe = /^'*(?:\s*[=+\-@]|[\t\r])/.test(text) ? `'${text}` : text;
  return /[",;|\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

// By the last two columns `t3a correct` tells which corrections this reviewer has not seen.
function downloadMarks() {
  const header = ["id", "camera", "file", "label", "report_revision", "replaces"];
  const rows = [...marks].map(([id, { camera, file, label, revision, sent }]) => {
    const earlier = sent.filter((one) => one !== label);
    return [id, camera, file, label ?? "", String(revision), earlier.length ? JSON.stringify(earlier) : ""];
  });
  const lines = [header, ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`);
  saveFile(new Blob(["\ufeff", ...lines], { type: "text/csv" }), "corrections.csv");
  for (const [id, mark] of marks) putMark(id, { ...mark, sent: [...new Set([...mark.sent, mark.label])] });

  const classes = new Set(report.labels.slice(0, report.classes));
  const novel = [...marks.values()].some(({ label }) => label !== null && !classes.has(label));
  const folder = /^[\w.][\w.-]*$/.test(report.folder) ? report.folder : "RESULTS";
  $("command").textContent = `t3a correct ${folder} corrections.csv${novel ? " --new-species" : ""}`;
  $("downloaded").showModal();
}

addEventListener("marks", () => {
  $("download").disabled = !marks.size;
  $("download").textContent = marks.size ? `Download ${count(marks.size, "mark")}` : "No marks yet";
  fill($("problems"), overtaken.size > 0 && overtakenNote());
});
$("download").onclick = downloadMarks;
$("clear").onclick = () => {
  if (!confirm(`Clear ${count(marks.size, "mark")} from this browser? The downloaded file keeps them.`)) return;
  for (const id of [...marks.keys()]) putMark(id, undefined);
  undoable.length = 0;
  announce();
};
