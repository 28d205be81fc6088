// The tables of `t3a results`, as downloads.

const DESIGNS = ["simpleRandom", "systematicRandom", "clusteredRandom", "experimental", "targeted", "opportunistic"];
const TABLES = {
  visits: ["Visits", "One row for each visit and species.", ["gap"]],
  csv: ["Frames", "One row for each frame.", []],
  events: ["Events", "Runs of frames with one label.", ["gap"]],
  "record-table": ["Record table", "Independent records, for camtrapR.", ["gap", "deployments"]],
  effort: ["Effort", "When each camera ran.", ["deployments", "occasion"]],
  "detection-history": ["Detection history", "For occupancy models.", ["species", "occasion", "gap", "deployments"]],
  megadetector: ["MegaDetector JSON", "For Timelapse and other tools that read it.", []],
  "camtrap-dp": [
    "Camtrap DP",
    "A data package, for publishing.",
    ["deployments", "names", "title", "contact", "sampling_design", "capture_method", "gap"],
  ],
};

const options = (values) => values.map((value) => el("option", { value }, value));
const menu = (values, blank) => el("select", {}, el("option", { value: "" }, blank), options(values));
const csvInput = () => el("input", { type: "file", accept: ".csv,.tsv,.txt,.xlsx" });
const FIELDS = {
  camera: ["Camera", () => menu(folder.cameras, "All cameras")],
  gap: ["Seconds that end a visit", () => el("input", { type: "number", min: 0, step: "any", placeholder: "as run" })],
  occasion: ["Days to an occasion", () => el("input", { type: "number", min: 1 })],
  species: ["Species", () => menu(visits.labels().filter((label) => !isBlank(label)), "Choose")],
  deployments: ["Deployments CSV", csvInput],
  names: ["Scientific names CSV", csvInput],
  title: ["Title", () => el("input")],
  contact: ["Contact", () => el("input")],
  sampling_design: ["Sampling design", () => menu(DESIGNS, "Choose")],
  capture_method: ["Capture method", () => el("select", {}, options(["activityDetection", "timeLapse"]))],
};

async function valueOf(input) {
  if (input.type !== "file") return input.type === "number" ? Number(input.value) : input.value;
  const bytes = new Uint8Array(await input.files[0].arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

function tableForm(format) {
  const [title, about, names] = TABLES[format] ?? [format, "", []];
  const inputs = ["camera", ...names].map((name) => Object.assign(FIELDS[name][1](), { name }));
  const submit = el("button", { className: "primary", ariaLabel: `Download ${title}` }, "Download");
  const outcome = el("p", { role: "status" });
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    fill(outcome, hint("Writing it…"));
    try {
      const asked = {};
      for (const input of inputs) if (input.value) asked[input.name] = await valueOf(input);
      const response = await ask(`page/tables/${format}`, asked);
      saveFile(await response.blob(), /filename="(.+)"/.exec(response.headers.get("Content-Disposition"))[1]);
      const warnings = JSON.parse(response.headers.get("T3A-Warnings")).map((text) => note(text));
      fill(outcome, outbox.waiting.length > 0 && note("It lacks the marks that are not saved yet."), warnings);
    } catch (error) {
      fill(outcome, note(`It could not be written: ${error.message}`));
    }
    submit.disabled = false;
  }
  const fields = inputs.map((input) => el("label", {}, el("small", {}, FIELDS[input.name][0]), input));
  const heading = el("div", {}, el("h3", {}, title), hint(about));
  return el("form", { className: "table", onsubmit }, heading, el("div", { className: "fields" }, fields), submit, outcome);
}

function tablesView() {
  const formats = [...new Set([...Object.keys(TABLES), ...folder.tables])].filter((one) => folder.tables.includes(one));
  const about = hint("Each is written when you ask for it, with every saved mark applied.");
  return [el("h1", {}, "Tables"), about, el("div", { className: "panel" }, formats.map(tableForm))];
}
