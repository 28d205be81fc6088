// The totals, and the visits by class, each with its own bars over time and by hour of day.

const DAY = 86400000;
const MAX_BARS = 100;
const LONG_GAP = 366; // days without any frame that are cut from the time axis, as after a clock reset
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

// Days are counted as the camera's clock read, so only UTC calls are used: the reader's zone must not shift them.
const dateOf = (day) => new Date(day * DAY);
const yearOf = (day) => dateOf(day).getUTCFullYear();
const dayName = (day) => `${dateOf(day).getUTCDate()} ${MONTHS[dateOf(day).getUTCMonth()]} ${yearOf(day)}`;
const UNITS = [
  { name: "day", bin: (day) => day, title: dayName },
  { name: "week", bin: (day) => Math.floor((day + 3) / 7), title: (week) => dayName(7 * week - 3) },
  {
    name: "month",
    bin: (day) => 12 * yearOf(day) + dateOf(day).getUTCMonth(),
    title: (month) => `${MONTHS[month % 12]} ${Math.floor(month / 12)}`,
  },
  { name: "year", bin: yearOf, title: String },
];

function addPairs(totals, pairs) {
  for (let at = 0; at < pairs.length; at += 2) totals.set(pairs[at], (totals.get(pairs[at]) ?? 0) + pairs[at + 1]);
}

// Animals by their number of sightings, and then the empty class.
function classesOf(cameras) {
  const merged = new Map();
  for (const camera of cameras) {
    for (const [label, frames, sightings, days, hours, deployed] of camera.classes) {
      if (!merged.has(label)) {
        merged.set(label, { label, frames: 0, sightings: 0, deployed: 0, days: new Map(), hours: new Map(), cameras: [] });
      }
      const entry = merged.get(label);
      entry.frames += frames;
      entry.sightings += sightings;
      entry.deployed += deployed;
      entry.cameras.push({ camera, frames });
      addPairs(entry.days, days);
      addPairs(entry.hours, hours);
    }
  }
  return [...merged.values()].sort(
    (a, b) => isEmpty(a.label) - isEmpty(b.label) || b.sightings - a.sightings || b.frames - a.frames,
  );
}

// The finest unit whose bins fit. A null among the bins stands for a long gap.
function timeAxis(classes) {
  const days = [...new Set(classes.flatMap((entry) => [...entry.days.keys()]))].sort((a, b) => a - b);
  if (!days.length) return null;
  const spans = [];
  for (const day of days) {
    if (spans.length && day - spans.at(-1)[1] <= LONG_GAP) spans.at(-1)[1] = day;
    else spans.push([day, day]);
  }
  const fits = ({ bin }) => sum(spans, ([first, last]) => bin(last) - bin(first) + 2) <= MAX_BARS + 1;
  const unit = UNITS.find(fits) ?? UNITS.at(-1);
  const bins = [];
  for (const [first, last] of spans) {
    if (bins.length) bins.push(null);
    for (let bin = unit.bin(first); bin <= unit.bin(last); bin++) bins.push(bin);
  }
  return { unit, bins, gaps: spans.slice(1).map((span, at) => [spans[at][1], span[0]]) };
}

// A touch, the pointer or the arrow keys read out one bar, and "Numbers" lists them all.
function chart(kind, caption, bars, ticks) {
  const peak = Math.max(0, ...bars.map((bar) => bar?.value ?? 0));
  const words = (bar) => (bar ? `${bar.title}: ${number(bar.value)}` : "More than a year without frames");
  const columns = bars.map((bar) => {
    const column = el("span", { className: bar ? "" : "gap" });
    if (bar?.value) column.appendChild(el("i")).style.height = `${(100 * bar.value) / peak}%`;
    return column;
  });
  const reading = el("output", {}, `peak ${number(peak)}`);
  const plot = el("div", { className: "bars", role: "img", ariaLabel: caption, tabIndex: 0 }, columns);
  let at = -1;
  function read(place) {
    columns[at]?.classList.remove("read");
    at = Math.max(0, Math.min(place, bars.length - 1));
    columns[at].classList.add("read");
    reading.textContent = words(bars[at]);
  }
  plot.onpointerdown = plot.onpointermove = ({ clientX }) =>
    read(columns.findLastIndex((column) => column.getBoundingClientRect().left <= clientX));
  plot.onkeydown = ({ key }) => /^Arrow(Left|Right)$/.test(key) && read(at + (key === "ArrowLeft" ? -1 : 1));
  const values = bars.filter((bar) => bar?.value).map((bar) => el("li", {}, words(bar)));
  return el(
    "figure",
    { className: `chart ${kind}` },
    el("figcaption", {}, el("span", {}, caption), reading),
    plot,
    el("div", { className: "ticks" }, ticks.map((tick) => el("span", {}, tick))),
    peak > 0 && el("details", {}, el("summary", {}, "Numbers"), el("ul", {}, values)),
  );
}

function timeChart(entry, { unit, bins }) {
  const totals = new Map();
  for (const [day, n] of entry.days) addPairs(totals, [unit.bin(day), n]);
  const prefix = unit.name === "week" ? "Week of " : "";
  const bar = (bin) => (bin === null ? null : { title: prefix + unit.title(bin), value: totals.get(bin) ?? 0 });
  const middle = bins.length > 6 ? bins[bins.length >> 1] : null;
  const ticks = [...new Set([bins[0], middle, bins.at(-1)])].filter((bin) => bin !== null);
  return chart("time", `By ${unit.name}`, bins.map(bar), ticks.map((bin) => unit.title(bin)));
}

function hourChart(entry) {
  const clock = (hour) => `${String(hour).padStart(2, "0")}:00`;
  const bars = Array.from({ length: 24 }, (_, hour) => ({ title: clock(hour), value: entry.hours.get(hour) ?? 0 }));
  return chart("hours", "By hour of day", bars, ["0", "6", "12", "18", "24"]);
}

function timeNotes(cameras, axis) {
  const [copied, streamed] = [0, 1].map((kind) => sum(cameras, (camera) => camera.undated[kind]));
  const causes = [copied && "the date of the file", streamed && "the time of arrival"].filter(Boolean).join(" or ");
  const zones = [...new Set(cameras.flatMap((camera) => camera.zones))];
  const notes = [];
  if (copied + streamed) {
    const which = `${count(copied + streamed, "frame has", "frames have")} no capture time, only ${causes}`;
    const charts = axis ? "the charts omit them" : "there are no charts over time or by hour";
    notes.push(note(`${which}, so ${charts}. Their visits are a rough count, as bursts are hard to tell apart.`));
  }
  if (axis?.gaps.length) {
    const gaps = axis.gaps.slice(0, 3).map(([last, first]) => `${dayName(last)} and ${dayName(first)}`);
    notes.push(note(`The charts skip the gap between ${gaps.join(", and between ")}. Was a camera's clock reset?`));
  }
  if (zones.length) notes.push(hint(`Times that came with a zone are shown in it: ${zones.join(", ")}.`));
  return notes;
}

// The overview also counts the days of the cameras that took no photo.
function cameraDays(cameras, overview) {
  const days = sum(cameras, (camera) => camera.days) + (overview ? report.idleDays : 0);
  return days >= 1 ? days : 0;
}

const decimal = (n) => number(Number(n.toFixed(n < 1 ? 2 : 1)));

function effortNotes(cameras, classes, days) {
  if (!days) return [];
  const guessed = cameras.some((camera) => report.guessedDays.includes(camera.name));
  const outside = sum(classes, (entry) => (isEmpty(entry.label) ? 0 : entry.sightings - entry.deployed));
  return [
    hint(
      `Rates are over ${decimal(days)} camera days`,
      outside ? `, and leave out ${count(outside, "visit")} outside them or without a capture time. ` : ". ",
      guessed && "The first and last frames stand in for the deployments' dates, which overstates rates; give ",
      guessed && [el("code", {}, "--deployments"), " for true ones."],
    ),
  ];
}

function sightingsChart(cameras, classes, coverOf, overview) {
  const days = cameraDays(cameras, overview);
  const axis = timeAxis(classes);
  const most = Math.max(1, ...classes.filter(({ label }) => !isEmpty(label)).map((entry) => entry.sightings));
  function row(entry) {
    const cover = coverOf?.(entry);
    const empty = isEmpty(entry.label);
    const share = el("i");
    share.style.width = `${(100 * entry.sightings) / most}%`;
    const where = cameras.length > 1 ? ` · ${count(entry.cameras.length, "camera")}` : "";
    return el(
      "div",
      { className: `sighting${empty ? " empty" : ""}${axis ? "" : " undated"}${coverOf ? "" : " uncovered"}` },
      coverOf && el(cover ? "img" : "span", { className: "cover", src: cover, alt: "" }),
      el(
        "div",
        { className: "tally" },
        el("h3", {}, report.labels[entry.label]),
        el("b", {}, count(entry.sightings, empty ? "trigger" : "visit")),
        el("span", { className: "share" }, !empty && share),
        days > 0 && el("small", { className: "rate" }, `${decimal((100 * entry.deployed) / days)} per 100 camera days`),
        el("small", {}, count(entry.frames, "frame"), where),
      ),
      axis && [timeChart(entry, axis), hourChart(entry)],
    );
  }
  const notes = [...effortNotes(cameras, classes, days), ...timeNotes(cameras, axis)];
  return [...notes, el("div", { className: "panel" }, byClass(classes, row))];
}

function sightingsSection(cameras, classes, coverOf) {
  if (!classes.length) return section("sightings", "Visits", hint("No frame has been classified yet."));
  const about = hint("A visit is one stay at a camera, counted once for each species in it. Each chart has its own scale.");
  const overview = cameras.length === report.cameras.length;
  return section("sightings", "Visits", about, sightingsChart(cameras, classes, coverOf, overview));
}

function summary(title, cameras, classes, detail) {
  const total = (name) => sum(cameras, (camera) => camera[name]);
  const seen = classes.filter((entry) => !isEmpty(entry.label) && entry.sightings);
  const days = cameras.flatMap((camera) => (camera.first ? [camera.first, camera.last] : [])).sort();
  const dates = [...new Set([days[0], days.at(-1)])].filter(Boolean).map((day) => dayName(Date.parse(day) / DAY));
  const figure = (value, one, many = one) =>
    el("div", {}, el("b", {}, number(value)), el("span", {}, value === 1 ? one : many));
  return [
    el("h1", {}, title),
    el("p", { className: "subtitle" }, [dates.join(" to "), detail].filter(Boolean).join(" · ")),
    el(
      "div",
      { className: "figures" },
      figure(sum(seen, (entry) => entry.sightings), "visit", "visits"),
      figure(seen.length, "class seen", "classes seen"),
      figure(total("frames"), "frame", "frames"),
      figure(total("changed"), "changed by adaptation"),
      figure(total("reviewed"), "frame reviewed", "frames reviewed"),
      figure(total("errors"), "error", "errors"),
    ),
    total("removed") > 0 &&
      note(`Retention has removed ${count(total("removed"), "older frame")}, which the frame counts leave out.`),
  ];
}
