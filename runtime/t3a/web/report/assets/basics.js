// The few ways in which everything on a page is built.

export const $ = (id) => document.getElementById(id);
export const embedded = (id) => JSON.parse($(id).textContent);
export const address = () => new URLSearchParams(location.hash.slice(1));
export const goTo = (values) => (location.hash = new URLSearchParams(values));

// Children become text nodes, never markup, so no name needs escaping.
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(2).filter(Boolean));
  return node;
}

export const el = (tag, properties, ...children) => fill(Object.assign(document.createElement(tag), properties), ...children);
export const hint = (...children) => el("p", { className: "hint" }, ...children);
export const note = (...children) => el("p", { className: "note" }, ...children);
export const button = (text, onclick, properties) => el("button", { type: "button", onclick, ...properties }, text);
export const section = (id, title, ...children) => el("section", { id }, el("h2", {}, title), ...children);
export const options = (blank, values) => [new Option(blank, ""), ...values.map((value) => new Option(value, value))];

export const number = new Intl.NumberFormat("en").format;
export const decimal = (n) => number(Number(n.toFixed(n < 1 ? 2 : 1)));
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const minuteOf = (time) => time.slice(0, 16).replace("T", " ");
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
export const fold = (text) => text.normalize("NFKC").toLowerCase().replace(/[^\p{L}\p{N}\p{M}]/gu, "") || text.trim();

// Renders the first items into `list`, and returns the button that renders more.
export function paged(list, items, render, first, step) {
  const more = el("button", { className: "more", onclick: () => show(step) });
  let shown = 0;
  function show(wanted) {
    list.append(...items.slice(shown, shown + wanted).map(render));
    shown = Math.min(shown + wanted, items.length);
    more.hidden = shown === items.length;
    more.textContent = `Show more (${number(items.length - shown)} left)`;
  }
  show(first);
  return more;
}

// One block for each label, a few at a time, with a search box where there are many.
export function byLabel(entries, render) {
  const first = entries.length <= 20 ? 20 : 10;
  const holder = el("div");
  function show(query) {
    const found = entries.filter(({ label }) => fold(label).includes(fold(query)));
    const list = el("div");
    fill(holder, list, paged(list, found, render, first, 2 * first), !found.length && hint("No label here has that name."));
  }
  show("");
  if (entries.length <= first) return holder;
  const find = el("input", { type: "search", className: "find", oninput: () => show(find.value) });
  find.placeholder = find.ariaLabel = `Find among ${count(entries.length, "label")}`;
  return el("div", {}, find, holder);
}
