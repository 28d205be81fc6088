// The tables of `t3a results`, as downloads, and the deployments that they and the charts rest on.

import { button, capital, el, fill, goTo, hint, note, options } from "./basics.js";
import { list } from "./list.js";
import { ask, folder, isBlank, labelNames, refreshFolder } from "./server.js";

const DESIGNS = ["simpleRandom", "systematicRandom", "clusteredRandom", "experimental", "targeted", "opportunistic"];
const TABLES = {
  visits: ["Visits", "One row for each visit and species.", ["gap"]],
  species: ["Species", "Precision, recall and the estimated number of visits.", []],
  "record-table": ["Record table", "Independent records, for camtrapR.", ["gap"]],
  effort: ["Effort", "When each camera ran.", ["occasion"]],
  "detection-history": ["Detection history", "For occupancy models.", ["species", "occasion", "gap"]],
  reviews: ["Reviews", "Who said what, and when.", []],
  csv: ["Frames", "One row for each frame.", []],
  megadetector: ["MegaDetector JSON", "For Timelapse and other tools that read it.", []],
  "camtrap-dp": ["Camtrap DP", "A data package.", ["names", "title", "contact", "sampling_design", "capture_method", "gap"]],
};
const CHOICES = { drop: "Leave the guesses out", mark: "Mark the guesses", keep: "Count the guesses as facts" };

const menu = (blank, values) => el("select", {}, options(blank, values));
const fileInput = (more) => el("input", { type: "file", accept: ".csv,.tsv,.txt,.xlsx", ...more });
const FIELDS = {
  camera: ["Camera", () => menu("All cameras", folder.cameras)],
  gap: ["Seconds that end a visit", () => el("input", { type: "number", min: 0, step: "any", placeholder: "as run" })],
  occasion: ["Days to an occasion", () => el("input", { type: "number", min: 1 })],
  species: ["Species", () => menu("Choose", labelNames().filter((label) => !isBlank(label) && label !== "unknown"))],
  names: ["Table of scientific names", fileInput],
  title: ["Title", () => el("input")],
  contact: ["Contact", () => el("input")],
  sampling_design: ["Sampling design", () => menu("Choose", DESIGNS)],
  capture_method: ["Capture method", () => menu("activityDetection", ["timeLapse"])],
};

async function valueOf(input) {
  if (input.type !== "file") return input.type === "number" ? Number(input.value) : input.value;
  const bytes = new Uint8Array(await input.files[0].arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

const warningsOf = (response) => JSON.parse(response.headers.get("T3A-Warnings")).map((text) => note(text));

function tableForm([format, [title, about, names]]) {
  const inputs = ["camera", ...names].map((name) => Object.assign(FIELDS[name][1](), { name }));
  const outcome = el("div", { role: "status" });
  function refusal(message, { camera = "", species = "", occasion = "" }) {
    const order = format === "record-table" ? "" : "confirm";
    return note(
      `${capital(message)}. `,
      button("Review them", () => goTo({ camera, label: species, occasion, order }), { className: "primary" }),
      Object.entries(CHOICES).map(([unreviewed, text]) => button(text, () => download({ unreviewed }))),
    );
  }
  async function download(asked) {
    fill(outcome, hint("Writing it…"));
    try {
      for (const input of inputs) if (input.value) asked[input.name] = await valueOf(input);
      const response = await ask(`page/tables/${format}`, asked);
      const href = URL.createObjectURL(await response.blob());
      el("a", { href, download: /filename="(.+)"/.exec(response.headers.get("Content-Disposition"))[1] }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
      fill(outcome, warningsOf(response));
    } catch ({ answer, message }) {
      fill(outcome, answer?.unreviewed ? refusal(message, asked) : note(`It could not be written: ${message}.`));
    }
  }
  function onsubmit(event) {
    event.preventDefault();
    download({});
  }
  const fields = inputs.map((input) => el("label", {}, el("small", {}, FIELDS[input.name][0]), input));
  const submit = el("button", { className: "primary", ariaLabel: `Download ${title}` }, "Download");
  const heading = el("div", {}, el("h3", {}, title), hint(about));
  return el("form", { className: "table", onsubmit }, heading, el("div", { className: "fields" }, fields), submit, outcome);
}

function deploymentsForm() {
  const inUse = () => hint(folder.deployments ? `${folder.deployments} is in use.` : "None is kept yet.");
  const outcome = el("div", { role: "status" }, inUse());
  async function onchange({ target }) {
    try {
      const response = await ask("page/deployments", { table: await valueOf(target) });
      await refreshFolder(list.filter);
      fill(outcome, inUse(), warningsOf(response));
    } catch ({ message }) {
      fill(outcome, note(`This table was not kept: ${message}.`), inUse());
    }
    target.value = "";
  }
  const heading = el("div", {}, el("h3", {}, "Deployments"), hint("When and where each camera ran."));
  return el("div", { className: "table" }, heading, fileInput({ onchange, ariaLabel: "Deployments" }), outcome);
}

export function tablesView() {
  const forms = el("div", { className: "panel" }, deploymentsForm(), Object.entries(TABLES).map(tableForm));
  return [el("h1", {}, "Tables"), hint("Each is written when you ask for it, with every review applied."), forms];
}
