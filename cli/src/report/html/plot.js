// Joins the points of the plots to their rows, for a pointer and for the keyboard.
const tip = document.getElementById("tip");
const REACH_PX = 12;
const SAME_PLACE_PX = 1;
const rowOf = (point) => document.getElementById(point.dataset.row);
const pointsOf = (row) => all(`.point[data-row="${row.id}"]`);
const placeOf = (point) => +point.dataset.row.split("-").at(-1);
const ranked = (points) => all(".point:not(.off)", points).sort((a, b) => placeOf(a) - placeOf(b));

// Gives the class to these elements, and takes it from all others.
function only(name, elements) {
  for (const each of all(`.${name}`)) each.classList.remove(name);
  for (const each of elements) each.classList.add(name);
}

// A plot is one stop for Tab, however many points it has.
function makeTabStop(points, point) {
  for (const other of all("[tabindex]", points)) other.setAttribute("tabindex", -1);
  if (!point) return;
  point.setAttribute("tabindex", 0);
  point.setAttribute("role", "button");
  point.setAttribute("aria-label", describe(rowOf(point)));
}

function showPoints(points, keptRows) {
  for (const point of points.children) point.classList.toggle("off", !keptRows.has(point.dataset.row));
  makeTabStop(points, ranked(points)[0]);
}

function describe(row) {
  const headings = row.closest("table").tHead.rows[0].cells;
  const cells = all("td:not(.place, .name, .unknown)", row);
  const figures = cells.map((cell) => `${headings[cell.cellIndex].textContent}: ${cell.textContent}`);
  return [nameOf(row).textContent, ...figures].join("\n");
}

function tell(point, x, y, more = "") {
  only("lit", [point, rowOf(point)]);
  tip.textContent = describe(rowOf(point)) + more;
  tip.classList.remove("off");
  const beside = (at, size, room) => `${Math.max(0, at + 14 + size > room ? at - 14 - size : at + 14)}px`;
  tip.style.left = "0";
  tip.style.left = beside(x, tip.offsetWidth, document.documentElement.clientWidth);
  tip.style.top = beside(y, tip.offsetHeight, innerHeight);
}

function stopTelling() {
  only("lit", []);
  tip.classList.add("off");
}

// The nearest centre wins, whatever is drawn on top. Points in the same place take turns.
function pick(chart, { clientX, clientY }) {
  const toScreen = chart.getScreenCTM();
  const near = ranked(chart.querySelector(".points:not(.off)")).flatMap((point) => {
    const [x, y, radius] = ["cx", "cy", "r"].map((name) => +point.firstChild.getAttribute(name));
    const centre = new DOMPoint(x, y).matrixTransform(toScreen);
    const distance = Math.hypot(centre.x - clientX, centre.y - clientY);
    return distance <= Math.max(REACH_PX, radius * toScreen.a) ? [{ point, distance }] : [];
  });
  near.sort((a, b) => a.distance - b.distance);
  const stack = near.filter((each) => each.distance < near[0].distance + SAME_PLACE_PX);
  const chosen = stack.findIndex((each) => each.point.matches(".chosen"));
  return { point: stack[(chosen + 1) % stack.length]?.point, others: stack.length - 1 };
}

// Opens the point's row, and brings its first line to just below the table's headings.
function choose(point) {
  const row = rowOf(point);
  const scroller = row.closest(".scroll");
  only("chosen", [row, ...pointsOf(row)]);
  row.querySelector("details").open = true;
  nameOf(row).focus({ preventScroll: true });
  const below = scroller.querySelector("th").getBoundingClientRect().bottom;
  scroller.scrollTop += row.getBoundingClientRect().top - below;
  scroller.scrollIntoView({ block: "nearest" });
  stopTelling();
}

function step(point, key) {
  const points = ranked(point.parentNode);
  const at = points.indexOf(point);
  const places = { ArrowRight: at + 1, ArrowDown: at + 1, ArrowLeft: at - 1, ArrowUp: at - 1, Home: 0, End: -1 };
  return key in places ? points.at(places[key] % points.length) : null;
}

for (const chart of all(".chart")) {
  chart.onpointermove = (event) => {
    const { point, others } = pick(chart, event);
    chart.style.cursor = point ? "pointer" : "";
    if (!point) return stopTelling();
    tell(point, event.clientX, event.clientY, others ? `\n${others} more here: click again for the next` : "");
  };
  chart.onpointerleave = stopTelling;
  // A click's own place is rounded to whole pixels.
  let pressed;
  chart.onpointerdown = (event) => (pressed = event);
  chart.onclick = (event) => {
    // A click that assistive technology sends has no place.
    const point = event.detail ? pick(chart, pressed ?? event).point : event.target.closest(".point");
    if (point) choose(point);
  };
  chart.onkeydown = (event) => {
    const point = event.target.closest(".point");
    if (!point || event.altKey || event.ctrlKey || event.metaKey) return;
    const next = step(point, event.key);
    if (next) {
      makeTabStop(point.parentNode, next);
      next.focus();
    } else if (event.key === "Enter" || event.key === " ") choose(point);
    else if (event.key === "Escape") stopTelling();
    else return;
    event.preventDefault();
  };
}
// A focus listener on a chart itself would make it a stop for Tab.
addEventListener("focusin", ({ target }) => {
  if (!target.matches(".point:focus-visible")) return;
  target.scrollIntoView({ block: "nearest" });
  const { right, bottom } = target.firstChild.getBoundingClientRect();
  tell(target, right, bottom);
});
addEventListener("focusout", stopTelling);
for (const table of all(".rows")) {
  table.onpointermove = ({ target }) => only("lit", target.closest("tr[id]") ? pointsOf(target.closest("tr")) : []);
  table.onpointerleave = stopTelling;
}
