// How well each camera is doing: its accuracy, and what is wrong with its view.

const minuteOf = (time) => time.slice(0, 16).replace("T", " ");

function faultText({ kind, since, until }) {
  if (kind === "moved" && !until) return `moved on ${minuteOf(since)}`;
  return until ? `${kind} from ${minuteOf(since)} to ${minuteOf(until)}` : `${kind} since ${minuteOf(since)}`;
}

function shareFigure(title, { estimate, low, high }) {
  const [range, point] = [el("i"), el("u")];
  Object.assign(range.style, { left: `${100 * low}%`, width: `${100 * (high - low)}%` });
  point.style.left = `${100 * estimate}%`;
  const bounds = el("small", {}, `(${percent(low)} to ${percent(high)})`);
  const words = el("span", {}, el("b", {}, percent(estimate)), ` ${title} `, bounds);
  return el("div", {}, words, el("span", { className: "interval" }, range, point));
}

function accuracyFigures({ adapted, plain, sample, mended, spoiled, visits, until }) {
  const basis = `From ${number(sample)} of its ${count(visits, "visit")}${until ? ` up to ${until}` : ""}. `;
  return [
    shareFigure("right", adapted),
    shareFigure("without adaptation", plain),
    el("small", {}, basis, `Of those, adaptation mended ${number(mended)} and spoiled ${number(spoiled)}.`),
  ];
}

// `invite` gives a camera's control for reviewing its sample, where the page has one.
function standingSection(cameras, invite) {
  function row(camera) {
    const [lasting, ended] = [false, true].map((over) => camera.faults.filter(({ until }) => Boolean(until) === over));
    const latest = ended.slice(-3).reverse().map(faultText).join("; ");
    const past = latest && el("small", {}, `Earlier: ${latest}`, ended.length > 3 && `; and ${ended.length - 3} more`, ".");
    const view = lasting.map((fault) => el("span", { className: "bad" }, capital(faultText(fault))));
    const figures = camera.accuracy ? accuracyFigures(camera.accuracy) : el("small", {}, "Too few of its sample are reviewed.");
    const heading = el("div", {}, el("h3", {}, camera.name), view, past);
    return el("div", { className: "standing" }, heading, el("div", {}, figures), invite?.(camera));
  }
  const urgency = (camera) => 2 * camera.faults.some(({ until }) => !until) + Boolean(camera.accuracy);
  const list = el("div");
  const more = paged(list, [...cameras].sort((a, b) => urgency(b) - urgency(a)), row, 10, 50);
  const about = hint(
    "The share of visits that the model labelled rightly, with its 90% interval. It rests on a random sample alone, ",
    "which is mixed into the visits to review first, and takes ten reviews of it for each camera.",
  );
  return section("standing-of-cameras", "Accuracy and faults", about, el("div", { className: "panel" }, list, more));
}
