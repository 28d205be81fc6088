// Choosing a label, by its digit, its button or its name. A name is never completed unasked: "cat" is not "cattle".

const KEYED = 9; // labels that have a digit
const LISTED = 18; // up to this many labels, each has a button
const picker = { matches: [], at: -1, warned: null };

// The commonest labels, in the model's order, which stays put so that fingers can learn it.
function keyed(common, labels) {
  const chosen = new Set([...new Set([...common, ...labels])].slice(0, KEYED));
  return labels.filter((label) => chosen.has(label));
}

const typedText = () => $("typed").value.replace(/\s+/g, " ").replace(/\p{C}/gu, "").trim();

// What is typed, or was chosen among its matches: {label, novel}, or {fault}. Null if the field is blank.
function typedChoice(labels) {
  const text = typedText();
  if (!text) return null;
  const alike = [...new Set(labels)].filter((label) => fold(label) === fold(text));
  const label = picker.matches[picker.at] ?? (alike.includes(text) ? text : alike.length === 1 && alike[0]);
  if (label) return { label };
  if (alike.length) return { fault: `“${text}” could be ${alike.join(" or ")}. Choose one.` };
  if (!report.missing.includes(text)) return { label: text, novel: true };
  return { fault: `Tables read “${text}” as a missing value, so it cannot be a label. Try “unknown”.` };
}

function resetPicker() {
  $("typed").value = "";
  Object.assign(picker, { at: -1, warned: null });
}

function moveAmongMatches(step) {
  picker.at = Math.max(-1, Math.min(picker.at + step, picker.matches.length - 1));
}

// With nothing typed: the labels that have a digit, and then the rest or, of many, the `likely` ones.
function drawChoices({ labels, digits, likely, current, choose }) {
  const key = fold(typedText());
  const closeness = (label) => (fold(label) === key) + fold(label).startsWith(key);
  const found = key ? [...new Set(labels)].filter((label) => fold(label).includes(key)) : [];
  picker.matches = found.sort((a, b) => closeness(b) - closeness(a)).slice(0, KEYED);
  const chosen = key ? [typedChoice(labels).label] : current;
  const choice = (label, at) =>
    button([!key && at < digits.length && el("kbd", {}, at + 1), label], (event) => choose(label, event), {
      className: chosen.includes(label) ? "current" : "",
      title: label,
    });
  const rest = new Set(labels).size <= LISTED ? labels : likely;
  fill($("choices"), (key ? picker.matches : [...new Set([...digits, ...rest])]).map(choice));
}
