// The visits that pass the filters, loaded as far as they are wanted, and the marks that are made on them.

import { $, address, minuteOf } from "./basics.js";
import { askJson, change, refreshFolder } from "./server.js";

const BATCH = 50;
export const GLANCE = 350; // milliseconds that a picture is on the screen before it takes a mark

class VisitList {
  visits = [];
  steps = []; // what can be undone: {id, revisions}
  #next; // null at the end
  #loading = null;

  constructor(filter, from) {
    Object.assign(this, { filter, from: filter.order ? null : from });
    this.#next = this.from ? { from } : {};
  }

  placeOf = (id) => this.visits.findIndex((visit) => visit.id === id);

  // A batch may be empty although more follow.
  async at(place) {
    while (this.visits.length <= place && this.#next) {
      await (this.#loading ??= this.#load().finally(() => (this.#loading = null)));
    }
    return this.visits[place];
  }

  async #load() {
    const page = await askJson(`v1/visits?${new URLSearchParams({ ...this.filter, ...this.#next, limit: BATCH })}`);
    this.visits.push(...page.items.filter(({ id }) => this.placeOf(id) < 0));
    this.#next = page.next && { cursor: page.next };
  }

  // The first unreviewed visit after `id`, or else one that was skipped.
  async following(id) {
    const open = (one) => one.id !== id && !one.reviewed && !one.hidden;
    if (this.filter.reviewed === "true") return this.at(this.placeOf(id) + 1);
    for (let place = this.placeOf(id) + 1, one; (one = await this.at(place)); place++) if (open(one)) return one;
    return this.visits.find(open);
  }

  update(visit) {
    const place = this.placeOf(visit.id);
    if (place >= 0) this.visits[place] = { ...visit, drawn: this.visits[place].drawn };
  }

  async mark(id, marks, kind) {
    const corrects = String(marks[0].animals.map(([label]) => label)) !== this.visits[this.placeOf(id)]?.label;
    const { revisions } = await this.#change("marks", { marks, kind });
    this.steps.push({ id, revisions });
    if (this.filter.order !== "confirm" || !corrects) return;
    // Another visit now has to confirm this presence, so the rest of the list is asked for again.
    await this.#loading?.catch(() => {});
    const reached = this.placeOf(id);
    this.visits = this.visits.filter((visit, place) => place <= reached || visit.reviewed);
    this.#next = {};
  }

  async undo() {
    const { revisions } = this.steps.at(-1);
    // One that the server refuses is given up. One that did not reach it can be tried again.
    await this.#change("undo", { revisions }).catch((error) => {
      if (error.answer) this.steps.pop();
      throw error;
    });
    this.steps.pop();
    if (!revisions.length) throw new Error("that mark had been saved before, so withdraw it instead");
  }

  // A conflict, too, says how the visits stand now.
  async #change(route, body) {
    const outcome = await change(route, body).catch((error) => error);
    (outcome.answer ?? outcome).visits?.forEach((visit) => this.update(visit));
    if (outcome instanceof Error) throw outcome;
    await refreshFolder(this.filter).catch(() => {});
    return outcome;
  }
}

export let list = new VisitList({});
export const startList = (filter, from) => (list = new VisitList(filter, from));

export const titleOf = (visit) => `${visit.camera}, ${visit.dated ? minuteOf(visit.start) : "no capture time"}`;
export const bestOf = (visit) => (visit.sightings.find(({ label }) => label === list.filter.label) ?? visit).best_id;

export function addressWith(changes) {
  const values = address();
  for (const [name, value] of Object.entries(changes)) value ? values.set(name, value) : values.delete(name);
  return `#${values}`;
}

// Opening a visit is a step in the history, so that Back returns to the grid. Moving on is not.
export function keepPlace(from, visit) {
  const wanted = addressWith({ from: !list.filter.order && from, visit });
  history[visit && !address().has("visit") ? "pushState" : "replaceState"](null, "", wanted);
}

// Holds marks back while there is something new to look at, and says so on the control with this id.
export function gate(id) {
  let timer = null;
  return {
    isOpen: () => $(id).ariaDisabled === "false",
    shut(milliseconds) {
      clearTimeout(timer);
      $(id).ariaDisabled = true;
      if (milliseconds !== undefined) timer = setTimeout(() => ($(id).ariaDisabled = false), milliseconds);
    },
  };
}
