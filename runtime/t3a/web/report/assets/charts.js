// The totals, and each label's visits, with its own bars over time and by hour of day. The reviewed part of a bar is solid.

import { byLabel, count, decimal, el, hint, note, number, section, sum } from "./basics.js";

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

const isSighting = ({ role }) => role !== "empty";
const totalOf = (items, name) => sum(items, (item) => item[name]);

function grouped(items, keyOf) {
  const groups = new Map(items.map((item) => [keyOf(item), []]));
  for (const item of items) groups.get(keyOf(item)).push(item);
  return groups;
}

// From [key, visits, reviewed] to a function that gives the sums for a bin.
function binned(counts, binOf = (key) => key) {
  const bins = grouped(counts, ([key]) => binOf(key));
  return (bin) => ({ visits: totalOf(bins.get(bin) ?? [], 1), reviewed: totalOf(bins.get(bin) ?? [], 2) });
}

// Each label with its counts over these cameras: the most seen first, and the empty one last.
function labelsOf(cameras) {
  const groups = grouped(cameras.flatMap((camera) => camera.labels), ({ label }) => label);
  const merged = [...groups.values()].map((parts) => ({
    ...parts[0],
    ...Object.fromEntries(["frames", "visits", "reviewed", "deployed"].map((name) => [name, totalOf(parts, name)])),
    days: parts.flatMap((part) => part.days),
    hours: parts.flatMap((part) => part.hours),
    cameras: parts.filter((part) => part.visits).length,
  }));
  return merged.sort((a, b) => isSighting(b) - isSighting(a) || b.visits - a.visits || b.frames - a.frames);
}

// The finest unit whose bins fit. A null among the bins stands for a long gap.
function timeAxis(labels) {
  const days = [...new Set(labels.flatMap((entry) => entry.days.map(([day]) => day)))].sort((a, b) => a - b);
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

function filled({ visits, reviewed }, most, side) {
  const [all, sure] = [el("i"), el("u")];
  all.style[side] = `${(100 * visits) / most}%`;
  sure.style[side] = `${(100 * reviewed) / visits}%`;
  all.append(sure);
  return visits > 0 && all;
}

// A touch, the pointer or the arrow keys read out one bar, and "Numbers" lists them all.
function chart(kind, caption, bars, ticks) {
  const peak = Math.max(0, ...bars.map((bar) => bar?.visits ?? 0));
  const sure = ({ reviewed }) => (reviewed ? ` (${number(reviewed)} reviewed)` : "");
  const words = (bar) => (bar ? `${bar.title}: ${number(bar.visits)}${sure(bar)}` : "More than a year without frames");
  const columns = bars.map((bar) => el("span", { className: bar ? "" : "gap" }, bar && filled(bar, peak, "height")));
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
  const values = bars.filter((bar) => bar?.visits).map((bar) => el("li", {}, words(bar)));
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
  const countsOf = binned(entry.days, unit.bin);
  const prefix = unit.name === "week" ? "Week of " : "";
  const bar = (bin) => (bin === null ? null : { title: prefix + unit.title(bin), ...countsOf(bin) });
  const middle = bins.length > 6 ? bins[bins.length >> 1] : null;
  const ticks = [...new Set([bins[0], middle, bins.at(-1)])].filter((bin) => bin !== null);
  return chart("time", `By ${unit.name}`, bins.map(bar), ticks.map((bin) => unit.title(bin)));
}

function hourChart(entry) {
  const countsOf = binned(entry.hours);
  const bars = Array.from({ length: 24 }, (_, hour) => ({ title: `${String(hour).padStart(2, "0")}:00`, ...countsOf(hour) }));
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

function effortNote(cameras, labels, days) {
  const outside = sum(labels.filter(isSighting), (entry) => entry.visits - entry.deployed);
  return hint(
    `Rates are over ${decimal(days)} camera days`,
    outside ? `, and leave out ${count(outside, "visit")} outside them or without a capture time. ` : ". ",
    cameras.some((camera) => camera.guessed) &&
      "The first and last frames stand in for the deployments' dates, which overstates rates.",
  );
}

// `idleDays` are those of the cameras that took no photo. `coverOf` gives a label's picture, where the page has any.
export function visitsSection(cameras, idleDays, coverOf) {
  const labels = labelsOf(cameras);
  if (!labels.length) return section("sightings", "Visits", hint("No frame has been classified yet."));
  const [days, axis] = [totalOf(cameras, "days") + idleDays, timeAxis(labels)];
  const most = Math.max(1, ...labels.filter(isSighting).map((entry) => entry.visits));
  function row(entry) {
    const cover = coverOf?.(entry.label);
    const where = cameras.length > 1 && ` · ${count(entry.cameras, "camera")}`;
    return el(
      "div",
      { className: `sighting ${entry.role}` },
      coverOf && el(cover ? "img" : "span", { className: "cover", src: cover, alt: "" }),
      el(
        "div",
        { className: "tally" },
        el("h3", {}, entry.label),
        el("b", {}, count(entry.visits, isSighting(entry) ? "visit" : "trigger")),
        isSighting(entry) && el("span", { className: "share" }, filled(entry, most, "width")),
        el("small", {}, `${number(entry.reviewed)} reviewed · `, count(entry.frames, "frame"), where),
        days >= 1 && el("small", { className: "rate" }, `${decimal((100 * entry.deployed) / days)} per 100 camera days`),
      ),
      axis && [timeChart(entry, axis), hourChart(entry)],
    );
  }
  const about = hint(
    "A visit is one stay at a camera, counted once for each species in it. The solid part of a bar is reviewed, and ",
    "the pale part is the model's guess. Each chart has its own scale.",
  );
  const notes = [days >= 1 && effortNote(cameras, labels, days), ...timeNotes(cameras, axis)];
  return section("sightings", "Visits", about, notes, el("div", { className: "panel" }, byLabel(labels, row)));
}

export function summary(title, cameras, detail) {
  const total = (name) => totalOf(cameras, name);
  const seen = labelsOf(cameras).filter((entry) => isSighting(entry) && entry.visits);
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
      figure(totalOf(seen, "visits"), "visit", "visits"),
      figure(totalOf(seen, "reviewed"), "of those reviewed"),
      figure(seen.filter(({ role }) => role === "animal").length, "species"),
      figure(total("frames"), "frame", "frames"),
      figure(total("changed"), "changed by adaptation"),
      figure(total("errors"), "error", "errors"),
    ),
    total("removed") > 0 &&
      note(`Retention has removed ${count(total("removed"), "older frame")}, which the frame counts leave out.`),
  ];
}
