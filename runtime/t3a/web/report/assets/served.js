// The served page: its views, the filters, the progress, and the address that keeps the place.

const FILTERS = ["camera", "label", "order", "since", "until", "min_confidence", "max_confidence", "reviewed"];
const POLL = 1000; // milliseconds, while the server counts
const REFRESH = 30000; // of the progress, which other reviewers and new frames move too
const fields = $("filters").elements;
const address = () => new URLSearchParams(location.hash.slice(1));

// The address and the form give confidence in per cent, and leave "unreviewed" unsaid.
function filterOf(values) {
  const filter = {};
  for (const name of FILTERS) {
    const value = values.get(name) || (name === "reviewed" && "false");
    if (value && !(name === "reviewed" && value === "any")) filter[name] = name.endsWith("confidence") ? value / 100 : value;
  }
  return filter.order ? { ...filter, reviewed: "false" } : filter; // the other orders hold no reviewed visit
}

function addressWith(changes) {
  const values = address();
  for (const [name, value] of Object.entries(changes)) value ? values.set(name, value) : values.delete(name);
  return `#${values}`;
}

// Opening a visit is a step in the history, so that Back returns to the grid. Moving on is not.
function keepPlace(visit) {
  const start = visit ? startOf(list.ids.indexOf(visit)) : screenful.start;
  const wanted = addressWith({ from: !list.filter.order && (start ? list.ids[start] : list.from), visit });
  history[visit && !address().has("visit") ? "pushState" : "replaceState"](null, "", wanted);
}

function backToGrid(id) {
  if (!address().has("visit")) return showAround(id); // Back has been here already
  keepPlace();
  showAround(id);
}

function showList(filter, from) {
  list = new VisitList(filter, from);
  unticked.clear();
  showProgress();
  return showScreenful(0);
}

function complain(error) {
  fill($("faults"), note(`${capital(error.message)}. `, button("Close", () => fill($("faults")))));
}

// The visit need not pass the filters: it may have been reviewed since the address was saved.
async function openVisit(id) {
  try {
    if (!known.has(id)) await framesOf(id);
    if (!list.ids.includes(id)) {
      list = new VisitList(list.filter, id);
      list.ids.push(id);
      Object.assign(screenful, { start: 0, ids: [], turn: null });
    }
    openReview(visits, id);
  } catch (error) {
    complain(error);
  }
}

async function startReviewing() {
  try {
    const first = () => list.following(list.ids[screenful.start - 1]);
    let id = await first();
    if (!id) {
      await showList(list.filter); // there may be earlier ones, or new ones
      id = await first();
    }
    if (id) openReview(visits, id);
    else $("grid-hint").textContent = "No visit of this list is left to review.";
  } catch (error) {
    complain(error);
  }
}

let progressTimer = null;

async function showProgress() {
  const mine = list;
  const { camera = "", label = "" } = list.filter;
  const answer = await askJson(`page/progress?${new URLSearchParams({ camera, label })}`).catch(() => null);
  clearTimeout(progressTimer);
  progressTimer = setTimeout(showProgress, REFRESH);
  if (!answer || list.filter !== mine.filter) return;
  const { visits: total, reviewed, faults } = answer;
  const text = `${number(reviewed)} of ${count(total, `${label} visit`.trim())} reviewed`;
  $("progress-text").textContent = $("so-far").textContent = text;
  Object.assign($("progress"), { max: total || 1, value: reviewed });
  const named = faults.slice(0, 2).map((fault) => `${fault.camera}: ${faultText(fault)}. `);
  const more = faults.length > 2 && el("a", { href: addressWith({ view: "cameras" }) }, `${number(faults.length - 2)} more`);
  fill($("view-faults"), named, more);
  $("view-faults").hidden = !faults.length;
}

async function showCharts(drawn) {
  const { data, counting } = await askJson("page/charts");
  const view = address().get("view");
  if (!["charts", "cameras"].includes(view)) return;
  if (counting) setTimeout(() => showCharts(drawn || Boolean(data)).catch(complain), POLL);
  if (!data || (counting && drawn)) return;
  Object.assign(report, data);
  if (view === "cameras") {
    const open = (camera) => () => (location.hash = new URLSearchParams({ camera, order: "random" }));
    const sample = ({ name }) => button("Review its sample", open(name));
    return fill($("view"), standingSection(report.cameras, sample));
  }
  const name = address().get("camera") ?? "";
  const cameras = report.cameras.filter((camera) => !name || camera.name === name);
  const classes = classesOf(cameras);
  const chooser = Object.assign(menu(folder.cameras, "All cameras"), { value: name, ariaLabel: "Camera" });
  chooser.onchange = () => (location.hash = addressWith({ camera: chooser.value, from: null }));
  const totals = summary(name || "All cameras", cameras, classes, !name && count(cameras.length, "camera"));
  fill($("view"), chooser, totals, sightingsSection(cameras, classes));
}

async function route() {
  const values = address();
  const view = values.get("view") ?? "";
  const filter = filterOf(values);
  const same = JSON.stringify(filter) === JSON.stringify(list?.filter);
  const visit = !view && values.get("visit");
  if (!visit) closeReview();
  for (const link of $("tabs").children) link.ariaCurrent = link.dataset.view === view;
  $("visits").hidden = Boolean(view);
  $("view").hidden = !view;
  fill($("faults"));
  fill(fields.label, el("option", { value: "" }, "All labels"), options(visits.labels()));
  for (const name of FILTERS) fields[name].value = values.get(name) ?? "";
  if ((fields.reviewed.disabled = Boolean(filter.order))) fields.reviewed.value = "";
  const used = FILTERS.filter((name) => !["camera", "label"].includes(name) && values.get(name)).length;
  $("more-filters").textContent = used ? `More (${used})` : "More";

  if (view === "tables") fill($("view"), tablesView());
  else if (view) {
    fill($("view"), hint("Counting visits…"));
    showCharts().catch(complain);
  }
  if (!same) await showList(filter, values.get("from"));
  if (visit) await openVisit(visit);
}

async function begin() {
  folder = await askJson("page/about");
  fields.camera.append(...options(folder.cameras));
  const labels = visits.labels();
  const sample = labels.length > KEYED ? (await askJson("v1/visits?limit=200")).items : [];
  const seen = (label) => (isBlank(label) ? sample.length + 1 : sample.filter((visit) => visit.label === label).length);
  visits.keyed = keyed([...labels].sort((a, b) => seen(b) - seen(a)), labels);
  addEventListener("hashchange", route);
  addEventListener("saved", showProgress);
  const routed = route();
  loadOutbox(folder.store);
  announce();
  await routed;
}

$("filters").onchange = ({ target }) => {
  if (!target.reportValidity()) return;
  if (target.matches("select")) target.blur(); // so that the keys are the grid's again
  location.hash = addressWith({ [target.name]: target.value, from: null });
};
$("filters").onsubmit = (event) => event.preventDefault();
$("more-filters").onclick = () => ($("more-filters").ariaExpanded = $("filters").classList.toggle("unfolded"));
for (const link of $("tabs").children) link.onclick = () => (location.hash = addressWith({ view: link.dataset.view }));
$("start").onclick = startReviewing;
begin().catch(complain);
