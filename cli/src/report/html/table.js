// Filters and sorts the ranked rows.
"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const form = document.forms[0];
const nameOf = (row) => row.querySelector("summary");
const CONTEXT_CHARS = 24;

// As `--name` matches: pieces in order, in any case. Gives where each lies, or null.
function find(name, pieces) {
  const spans = [];
  for (const piece of pieces) {
    piece.lastIndex = spans.at(-1)?.[1] ?? 0;
    const found = piece.exec(name);
    if (!found) return null;
    spans.push([found.index, piece.lastIndex]);
  }
  return spans;
}

// The text with its matches marked, and at most `context` characters on each side of each.
function marked(text, spans, context) {
  const nodes = [];
  let at = 0;
  for (const [from, to] of spans) {
    const kept = at ? context : 0;
    const isFar = from - at > kept + context;
    nodes.push(isFar ? `${text.slice(at, at + kept)}…${text.slice(from - context, from)}` : text.slice(at, from));
    nodes.push(Object.assign(document.createElement("mark"), { textContent: text.slice(from, to) }));
    at = to;
  }
  return [...nodes, text.length - at > context ? `${text.slice(at, at + context)}…` : text.slice(at)];
}

// Marks what matched: in the short name, or else in a piece of the full name below it.
function match(row, pieces) {
  const name = nameOf(row);
  if (!pieces.length && !row.querySelector("mark")) return true;
  row.querySelector(".excerpt")?.remove();
  const [short, full] = [name.textContent, row.querySelector("code").textContent];
  const inShort = find(short, pieces);
  const inFull = !inShort && find(full, pieces);
  if (inShort || name.children.length) name.replaceChildren(...marked(short, inShort ?? [], Infinity));
  if (inFull) {
    const excerpt = Object.assign(document.createElement("div"), { className: "excerpt" });
    excerpt.append(...marked(full, inFull, CONTEXT_CHARS));
    name.parentNode.after(excerpt);
  }
  return Boolean(inShort || inFull);
}

function filter() {
  const { by, text, phase, gpu, shown } = form.elements;
  const scope = `${phase?.selectedIndex ?? 0}-${gpu?.selectedIndex ?? 0}`;
  for (const each of all("[data-by]")) each.classList.toggle("off", each.dataset.by !== by.value);
  for (const each of all("[data-scope]")) each.classList.toggle("off", each.dataset.scope !== scope);

  const literal = (piece) => new RegExp(piece.replace(/[\\^$.+?()[\]{}|]/g, "\\$&"), "giu");
  const pieces = text.value.trim().split(/[*…]/).filter(Boolean).map(literal);
  const list = document.querySelector(`[data-by="${by.value}"]`);
  const body = list.querySelector(`tbody[data-scope="${scope}"]`);
  const rows = [...body.rows];
  const kept = new Map(rows.filter((row) => match(row, pieces)).map((row) => [row.id, row]));
  for (const row of rows) row.classList.toggle("off", !kept.has(row.id));
  for (const points of all(`.points[data-scope="${scope}"]`, list)) showPoints(points, kept);

  const keptNs = [...kept.values()].reduce((sum, row) => sum + +row.querySelector(".spent").dataset.value, 0);
  const percent = (100 * keptNs) / body.dataset.total;
  const share = keptNs ? `, ${percent < 0.05 ? "<0.1" : percent.toFixed(1)}% of the GPU time` : "";
  shown.value = pieces.length ? `${kept.size} of ${rows.length} rows${share}` : "";
}

// Unknown values stay last in either direction.
function sort(heading) {
  const isNumber = heading.classList.contains("number");
  const before = heading.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : heading.matches(".number:not(.place)");
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const value = (row) => {
    const cell = row.cells[heading.cellIndex];
    return cell.matches(".unknown") ? null : (cell.dataset.value ?? (nameOf(cell) ?? cell).textContent);
  };
  const words = new Intl.Collator("en", { numeric: true });
  const compare = ([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return (descending ? -1 : 1) * (isNumber ? a - b : words.compare(a, b));
  };
  for (const body of heading.closest("table").tBodies) {
    for (const [, row] of [...body.rows].map((row) => [value(row), row]).sort(compare)) body.append(row);
  }
}

for (const heading of all(".rows th")) heading.onclick = () => sort(heading);
if (form) {
  form.oninput = filter;
  form.onsubmit = () => false;
  addEventListener("DOMContentLoaded", filter);
}
