// The served page: its views, the filters, the progress, and the address that chooses among them.

import { camerasSection, faultText, speciesSection } from "./accuracy.js";
import { $, address, button, count, el, fill, goTo, hint, note, number, options } from "./basics.js";
import { summary, visitsSection } from "./charts.js";
import { complain, showList, tell } from "./grid.js";
import "./keys.js";
import { addressWith, list } from "./list.js";
import { assignDigits, picker } from "./picker.js";
import { closeReview, openVisit } from "./review.js";
import { askJson, folder, labelNames, refreshFolder, remembered } from "./server.js";
import { tablesView } from "./tables.js";

const REFRESH = 30000; // milliseconds; other reviewers and new frames move the progress and the labels too
const filters = [...$("filters").querySelectorAll("[name]")];
const { camera, label, reviewed, occasion } = $("filters").elements;

// The address and the form give confidence in per cent, and leave "unreviewed" unsaid.
function filterOf(values) {
  const given = filters.map(({ name }) => [name, values.get(name)]).filter(([, value]) => value);
  const filter = Object.fromEntries(given.map(([name, value]) => [name, name.endsWith("confidence") ? value / 100 : value]));
  if (filter.order || !filter.reviewed) filter.reviewed = "false"; // the other orders hold no reviewed visit
  if (filter.reviewed === "any") delete filter.reviewed;
  return filter;
}

function offer(menu, blank, values) {
  const same = menu.textContent === blank + values.join("");
  if (!same) fill(menu, options(blank, values)); // only then, or it would close under a finger
  menu.value = address().get(menu.name) ?? "";
}

function drawFolder() {
  const { faults } = folder;
  offer(camera, "All cameras", folder.cameras);
  offer(label, "All labels", labelNames());
  if (picker.digits.length) assignDigits([]);
  $("progress-text").textContent = $("so-far").textContent = folder.progress;
  Object.assign($("progress"), { max: folder.visits || 1, value: folder.reviewed });
  const more = faults.length > 2 && el("a", { href: addressWith({ view: "accuracy" }) }, `${number(faults.length - 2)} more`);
  fill($("view-faults"), faults.slice(0, 2).map((fault) => `${fault.camera}: ${faultText(fault)}. `), more);
}

async function figuresView(view) {
  const name = address().get("camera") ?? "";
  const figures = await askJson(`page/charts?${new URLSearchParams({ camera: name, accuracy: view === "accuracy" })}`);
  const { cameras, idleDays } = figures;
  const chooser = el("select", { ariaLabel: "Camera" }, options("All cameras", folder.cameras));
  Object.assign(chooser, { value: name, onchange: () => (location.hash = addressWith({ camera: chooser.value, from: null })) });
  const invite = (camera) => button("Review the sample", () => goTo({ camera, order: "random" }));
  const totals = summary(name || "All cameras", cameras, !name && count(cameras.length, "camera"));
  if (view === "charts") return [chooser, totals, visitsSection(cameras, idleDays)];
  return [chooser, totals, speciesSection(figures, () => invite(name)), camerasSection(cameras, invite)];
}

async function route() {
  const values = address();
  const [view, filter] = [values.get("view") ?? "", filterOf(values)];
  const visit = !view && values.get("visit");
  if (!visit) closeReview();
  for (const link of $("tabs").children) link.ariaCurrent = link.dataset.view === view;
  $("visits").hidden = Boolean(view);
  $("view").hidden = !view;
  tell("");
  // A field that is being typed into is left alone: a half-typed date has no value yet.
  for (const field of filters) if (field !== document.activeElement) field.value = values.get(field.name) ?? "";
  if ((reviewed.disabled = Boolean(filter.order))) reviewed.value = "";
  occasion.parentNode.hidden = filter.order !== "confirm";
  const used = filters.slice(2).filter((field) => field.value).length;
  $("more-filters").textContent = used ? `More (${used})` : "More";

  const listed = JSON.stringify(filter) !== JSON.stringify(list.filter) && showList(filter, values.get("from"));
  const body = fill($("view"), el("div", {}, view && hint("Counting visits…"))).firstChild;
  const failure = (error) => note(`The visits could not be counted: ${error.message}.`);
  await refreshFolder(filter);
  if (view) fill(body, view === "tables" ? tablesView() : await figuresView(view).catch(failure));
  if (visit) await Promise.resolve(listed).then(() => openVisit(visit));
}

$("filters").onchange = ({ target }) => {
  if (!target.name || !target.checkValidity()) return;
  if (target.matches("select")) target.blur(); // so that the keys are the grid's again
  location.hash = addressWith({ [target.name]: target.value, from: null });
};
$("filters").onsubmit = (event) => event.preventDefault();
$("more-filters").onclick = () => ($("more-filters").ariaExpanded = $("filters").classList.toggle("unfolded"));
$("by").value = remembered("reviewer")?.name ?? "";
$("by").oninput = () => remembered("reviewer", { name: $("by").value });
for (const link of $("tabs").children) link.onclick = () => (location.hash = addressWith({ view: link.dataset.view }));
addEventListener("folder", drawFolder);
addEventListener("hashchange", () => route().catch(complain));
setInterval(() => refreshFolder(list.filter).catch(() => {}), REFRESH);

try {
  const [{ items }] = await Promise.all([askJson("v1/visits?limit=200"), refreshFolder({})]);
  assignDigits(items);
  await route();
} catch (error) {
  complain(error);
}
