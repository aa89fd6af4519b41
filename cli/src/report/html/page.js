"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const form = document.forms[0];
const tip = document.getElementById("tip");
const points = new Map(all(".point").map((point) => [point.dataset.row, point]));

// As `--name` matches: pieces in order, in any case.
function holds(name, pieces) {
  let at = 0;
  return pieces.every((piece) => {
    const found = name.indexOf(piece, at);
    at = found + piece.length;
    return found >= 0;
  });
}

function filter() {
  const { by, text, phase, gpu, shown } = form.elements;
  const scope = `${phase?.selectedIndex ?? 0}-${gpu?.selectedIndex ?? 0}`;
  for (const each of all("[data-by]")) each.classList.toggle("off", each.dataset.by !== by.value);
  for (const each of all("[data-scope]")) each.classList.toggle("off", each.dataset.scope !== scope);

  const pieces = text.value.trim().toLowerCase().split(/[*…]/);
  const rows = all(`[data-by="${by.value}"] tbody[data-scope="${scope}"] tr`);
  let kept = 0;
  for (const row of rows) {
    const names = all("summary, code", row).map((name) => name.textContent.toLowerCase());
    const matches = names.some((name) => holds(name, pieces));
    row.classList.toggle("off", !matches);
    points.get(row.id)?.classList.toggle("off", !matches);
    kept += matches;
  }
  shown.value = kept === rows.length ? "" : `${kept} of ${rows.length} rows`;
}

// Unknown values stay last in either direction.
function sort(heading) {
  const isNumber = heading.classList.contains("number");
  const before = heading.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : isNumber;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const value = (row) => row.cells[heading.cellIndex].dataset.value;
  const compare = (a, b) => {
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return (descending ? -1 : 1) * (isNumber ? a - b : a.localeCompare(b, "en", { numeric: true }));
  };
  for (const body of heading.closest("table").tBodies) {
    for (const row of [...body.rows].sort((a, b) => compare(value(a), value(b)))) body.append(row);
  }
}

function light(id, isLit) {
  for (const each of [points.get(id), document.getElementById(id)]) each?.classList.toggle("lit", isLit);
}

for (const [id, point] of points) {
  // The browser's own tooltip is slow, and would show beside ours.
  const details = point.removeChild(point.querySelector("title")).textContent;
  point.onpointermove = ({ clientX, clientY }) => {
    light(id, true);
    tip.textContent = details;
    tip.classList.remove("off");
    const beside = (at, size, room) => `${Math.max(0, at + 14 + size > room ? at - 14 - size : at + 14)}px`;
    tip.style.left = "0";
    tip.style.left = beside(clientX, tip.offsetWidth, innerWidth);
    tip.style.top = beside(clientY, tip.offsetHeight, innerHeight);
  };
  point.onpointerleave = () => {
    light(id, false);
    tip.classList.add("off");
  };
  point.onclick = () => {
    const row = document.getElementById(id);
    row.querySelector("details").open = true;
    row.scrollIntoView({ block: "center" });
  };
}
for (const row of all("tbody tr")) {
  row.onpointerenter = () => light(row.id, true);
  row.onpointerleave = () => light(row.id, false);
}
for (const heading of all("th")) heading.onclick = () => sort(heading);
if (form) {
  form.oninput = filter;
  form.onsubmit = () => false;
}
