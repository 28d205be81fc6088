// A reviewer's marks: kept in the browser until a report shows them as applied, and downloaded as a CSV.
// A mark is {camera, file, label, revision, sent}. A null label, which is blank in the CSV, withdraws a correction.

const PREFIX = `t3a.marks.1.${report.store}.`; // one key to a frame, so that two tabs do not overwrite each other
const marks = new Map();
const undoable = [];

function storing(action) {
  try {
    action();
  } catch {
    $("unsaved").hidden = false; // storage is blocked or full, and the marks live in this page alone
  }
}

function putMark(id, mark) {
  if (mark) marks.set(id, mark);
  else marks.delete(id);
  const key = PREFIX + id;
  storing(() => (mark ? localStorage.setItem(key, JSON.stringify(mark)) : localStorage.removeItem(key)));
}

function loadMarks() {
  storing(() => {
    for (const key of Object.keys(localStorage)) {
      if (key.startsWith(PREFIX)) marks.set(key.slice(PREFIX.length), JSON.parse(localStorage.getItem(key)));
    }
  });
  for (const [id, label, revision] of report.corrections) {
    const mark = marks.get(id);
    if (mark && mark.label === label && revision > mark.revision) putMark(id, undefined);
  }
  addEventListener("storage", ({ key, newValue }) => {
    if (!key?.startsWith(PREFIX)) return;
    if (newValue) marks.set(key.slice(PREFIX.length), JSON.parse(newValue));
    else marks.delete(key.slice(PREFIX.length));
    marksChanged();
  });
}

// What a reviewer says of a frame, here or in the results: a label, or null.
const reviewOf = (frame) => (marks.has(frame.id) ? marks.get(frame.id).label : frame.correction);
const labelOf = (frame) => reviewOf(frame) ?? report.labels[frame.model[0]];

function setReview(camera, frame, label) {
  // Once a mark was downloaded, the results may hold it although this page does not, so taking it back needs a row.
  const sent = marks.get(frame.id)?.sent ?? false;
  const mark = { camera: camera.name, file: frame.file, label, revision: report.revision, sent };
  putMark(frame.id, label === frame.correction && !sent ? undefined : mark);
  marksChanged();
}

function marksChanged() {
  $("download").disabled = !marks.size;
  $("download").textContent = marks.size ? `Download ${count(marks.size, "mark")}` : "No marks yet";
  dispatchEvent(new Event("marks"));
}

// The apostrophe keeps a spreadsheet from running a name as a formula. t3a.data.tables takes it off again.
function csvCell(text) {
  const safe = /^'*(?:\s*[=+\-@]|[\t\r])/.test(text) ? `'${text}` : text;
  return /[",;|\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function downloadMarks() {
  const rows = [...marks].map(([id, mark]) => [id, mark.camera, mark.file, mark.label ?? ""]);
  const lines = [["id", "camera", "file", "label"], ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  el("a", { href, download: "corrections.csv" }).click();
  for (const [id, mark] of marks) putMark(id, { ...mark, sent: true });

  const classes = new Set(report.labels.slice(0, report.classes));
  const novel = [...marks.values()].some(({ label }) => label !== null && !classes.has(label));
  const folder = /^[\w.][\w.-]*$/.test(report.folder) ? report.folder : "RESULTS";
  $("command").textContent = `t3a correct ${folder} corrections.csv${novel ? " --new-species" : ""}`;
  $("downloaded").showModal();
}

$("download").onclick = downloadMarks;
$("clear").onclick = () => {
  if (!confirm(`Clear ${count(marks.size, "mark")} from this browser? The downloaded file keeps them.`)) return;
  for (const id of [...marks.keys()]) putMark(id, undefined);
  undoable.length = 0;
  marksChanged();
};
