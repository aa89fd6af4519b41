// What the tests ask of an open report. Each helper sees only what a reader could.
var isShown = (element) => element.checkVisibility() && element.getBoundingClientRect().width > 0;
var shown = (selector) => [...document.querySelectorAll(selector)].filter(isShown);
var texts = (selector) => shown(selector).map((each) => each.textContent);
var column = (heading) => {
  const place = texts(".rows th").indexOf(heading);
  return shown(".rows tbody tr").map((row) => row.cells[place].textContent);
};
var view = () => ({ rows: texts(".rows summary"), times: column("GPU time"), points: shown(".point").length });
var set = (name, value) => {
  document.forms[0].elements[name].value = value;
  document.forms[0].dispatchEvent(new Event("input"));
  return view();
};
var sortBy = (heading) => {
  shown("th button").find((button) => button.textContent === heading).click();
  return view().rows;
};
var rowNamed = (name) => shown(".rows summary").find((each) => each.textContent === name).closest("tr");
var discOf = (name) => shown(`[data-row="${rowNamed(name).id}"] circle`)[0];

// Scrolls to it, and gives its centre.
var centre = (element) => {
  element.scrollIntoView({ block: "center" });
  const { x, y, width, height } = element.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
};

// Whether its start is on the screen, with nothing over it.
var isInView = (element) => {
  const { x, y } = element.getClientRects()[0];
  return element.contains(document.elementFromPoint(x + 3, y + 6));
};

// The rows whose colour differs from the page's.
var highlighted = () => {
  const colour = (element) => getComputedStyle(element).backgroundColor;
  const rows = shown(".rows tbody tr").filter((row) => colour(row) !== colour(document.body));
  return rows.map((row) => row.querySelector("summary").textContent);
};

// Reads a point's place off the axes.
var plotted = (name) => {
  const circle = discOf(name);
  const read = (axis, offset, px) => {
    const ticks = [...circle.ownerSVGElement.querySelectorAll(`.${axis}-tick`)].map((tick) => {
      const [digits, prefix = " "] = tick.textContent.split(" ");
      return [tick.getAttribute(axis) - offset, Math.log10(digits) + 3 * " kMGTPE".indexOf(prefix)];
    });
    const [[fromPx, from], [toPx, to]] = [ticks[0], ticks.at(-1)];
    return 10 ** (from + ((px - fromPx) * (to - from)) / (toPx - fromPx));
  };
  const [x, y, radius] = ["cx", "cy", "r"].map((name) => +circle.getAttribute(name));
  const roofPx = circle.parentNode.querySelector("line")?.getAttribute("y2");
  return { x: read("x", 0, x), y: read("y", 4, y), radius, roof: roofPx && read("y", 4, +roofPx) };
};

// The plots' texts that are under 10 px on the screen, or cut off.
var unreadable = () => {
  const isUnreadable = (text) => {
    const [inner, outer] = [text, text.ownerSVGElement].map((each) => each.getBoundingClientRect());
    const px = parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a;
    return px < 10 || inner.left < outer.left - 1 || inner.right > outer.right + 1;
  };
  return shown(".chart text").filter(isUnreadable).map((text) => text.textContent);
};
var scrollsSideways = () => document.documentElement.scrollWidth > document.documentElement.clientWidth;

// The lines of a section's tables, each with its cells joined.
var lines = (section) => {
  const cells = (row) => [...row.cells].map((cell) => cell.textContent).filter(Boolean);
  return shown(`${section} tbody tr`).map((row) => cells(row).join(" | "));
};
