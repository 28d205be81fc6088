// Requests to the server, and what it last said of the folder. A mark counts only once it has been answered.

import { $, count, number } from "./basics.js";

const PATIENCE = 60000; // milliseconds, for the answer to a mark

export const folder = { labels: [] };

export async function ask(address, body, signal) {
  const sending = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address, { ...sending, signal }).catch(() => null);
  if (response?.ok) return response;
  if (!response) throw new Error("the server does not answer");
  const answer = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  const cause = response.status === 401 ? "you need to log in again, so reload this page" : answer.error;
  throw Object.assign(new Error(cause.replace(/\.$/, "")), { answer });
}

export const askJson = async (...request) => (await ask(...request)).json();
export const change = (route, body) =>
  askJson(`page/${route}`, { ...body, by: $("by").value.trim() || null }, AbortSignal.timeout(PATIENCE));

// The progress is that of one camera and label, or of all.
export async function refreshFolder({ camera = "", label = "" }) {
  Object.assign(folder, await askJson(`page/about?${new URLSearchParams({ camera, label })}`));
  folder.progress = `${number(folder.reviewed)} of ${count(folder.visits, `${label} visit`.trim())} reviewed`;
  dispatchEvent(new Event("folder"));
}

// Reads a value from the browser's storage, after saving one if it is given.
export function remembered(name, value) {
  try {
    if (value) localStorage.setItem(`t3a.${name}`, JSON.stringify(value));
    return JSON.parse(localStorage.getItem(`t3a.${name}`));
  } catch {
    return value; // storage is blocked
  }
}

export const labelNames = () => folder.labels.map(({ name }) => name);
export const kindOf = (label) => folder.labels.find(({ name }) => name === label)?.kind;
export const isBlank = (label) => kindOf(label) === "empty";
export const animalsOf = (visit) => visit.sightings.map(({ label, count }) => [label, count]);
export const spoken = (animals) => animals.map(([label, n]) => (n ? `${label} × ${number(n)}` : label)).join(" + ");
