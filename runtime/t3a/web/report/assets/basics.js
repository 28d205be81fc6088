// The page's data, and the few ways in which everything on it is built. These files are joined into one module.

const $ = (id) => document.getElementById(id);
const report = JSON.parse($("data").textContent); // the served page fills most of it in as its charts arrive

// Children become text nodes, never markup, so no name needs escaping.
function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

const numbers = new Intl.NumberFormat("en");
const number = (n) => numbers.format(n);
const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const fold = (text) => text.normalize("NFKC").toLowerCase().replace(/[^\p{L}\p{N}\p{M}]/gu, "") || text.trim();
const isEmpty = (label) => report.empty.includes(label);
const hint = (...children) => el("p", { className: "hint" }, ...children);
const note = (...children) => el("p", { className: "note" }, ...children);
const button = (text, onclick, properties) => el("button", { type: "button", onclick, ...properties }, text);
const section = (id, title, ...children) => el("section", { id }, el("h2", {}, title), ...children);
const fill = (node, ...children) => node.replaceChildren(...children.flat().filter(Boolean));
const announce = () => dispatchEvent(new Event("marks")); // whatever shows a mark draws itself again

// Holds marks back while there is something new to look at, and says so on the controls with these ids.
function gate(...ids) {
  let timer = null;
  const set = (shut) => ids.forEach((id) => ($(id).ariaDisabled = shut));
  return {
    isOpen: () => $(ids[0]).ariaDisabled === "false",
    shut(milliseconds) {
      clearTimeout(timer);
      set(true);
      if (milliseconds !== undefined) timer = setTimeout(set, milliseconds, false);
    },
  };
}

// A mark has a key of its own in the browser's storage, so that two tabs do not overwrite each other's.
function keep(key, value) {
  try {
    if (value) localStorage.setItem(key, JSON.stringify(value));
    else localStorage.removeItem(key);
  } catch {
    $("unkept").hidden = false; // storage is blocked or full, and the marks live in this page alone
  }
}

function kept(prefix) {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(prefix));
    return keys.sort().map((key) => [key.slice(prefix.length), JSON.parse(localStorage.getItem(key))]);
  } catch {
    return [];
  }
}

function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// Renders the first items into `list`, and returns the button that renders more.
function paged(list, items, render, first, step) {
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

// One block for each class, a few at a time, with a search box where there are many.
function byClass(entries, render) {
  const first = entries.length <= 20 ? 20 : 10;
  const holder = el("div");
  function show(query) {
    const found = entries.filter((entry) => fold(report.labels[entry.label]).includes(fold(query)));
    const list = el("div", { className: "classes" });
    holder.replaceChildren(list, paged(list, found, render, first, 2 * first));
    if (!found.length) list.append(hint("No class here has that name."));
  }
  show("");
  if (entries.length <= first) return holder;
  const find = el("input", { type: "search", className: "find", oninput: () => show(find.value) });
  find.placeholder = find.ariaLabel = `Find among ${count(entries.length, "class", "classes")}`;
  return el("div", {}, find, holder);
}
