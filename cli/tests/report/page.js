// Appended to a report: uses the page as a reader would, and leaves what it saw in `#seen`.
{
  const shown = (selector) =>
    [...document.querySelectorAll(selector)].filter((each) => each.getBoundingClientRect().width > 0);
  const view = () => ({
    rows: shown("tbody summary").map((name) => name.textContent),
    times: shown("tbody tr").map((row) => row.cells[3].textContent),
    points: shown(".point circle").length,
  });
  const set = (name, property, value) => {
    document.forms[0].elements[name][property] = value;
    document.forms[0].dispatchEvent(new Event("input"));
    return view();
  };
  const sortBy = (heading) => {
    shown("th button").find((button) => button.textContent === heading).click();
    return view().rows;
  };
  // Reads a point's place off the axes.
  const plotted = (circle) => {
    const read = (axis, offset, px) => {
      const ticks = [...circle.ownerSVGElement.querySelectorAll(`.${axis}-tick`)].map((tick) => {
        const [digits, prefix = " "] = tick.textContent.split(" ");
        return [tick.getAttribute(axis) - offset, Math.log10(digits) + 3 * " kMGTPE".indexOf(prefix)];
      });
      const [[fromPx, from], [toPx, to]] = [ticks[0], ticks.at(-1)];
      return 10 ** (from + ((px - fromPx) * (to - from)) / (toPx - fromPx));
    };
    const [x, y, radius] = ["cx", "cy", "r"].map((name) => +circle.getAttribute(name));
    return { x: read("x", 0, x), y: read("y", 4, y), radius };
  };

  const seen = { first: view(), title: document.title };
  seen.plotted = shown(".point circle").map(plotted);
  seen.busy = shown("figcaption").map((caption) => caption.textContent);
  seen.sorted = ["GPU time", "GPU time", "FLOP/B", "FLOP/B", "Op"].map(sortBy);
  seen.by_name = set("text", "value", "GE*V");
  set("text", "value", "");
  seen.by_phase = set("phase", "value", "decode");
  seen.by_both = set("gpu", "value", "GPU 1");
  set("phase", "selectedIndex", 0);
  set("gpu", "selectedIndex", 0);
  seen.kernels = set("by", "value", "kernel");

  const [circle] = shown(".point circle");
  circle.dispatchEvent(new PointerEvent("pointermove", { bubbles: true }));
  seen.tip = shown("#tip").map((tip) => tip.textContent);
  seen.lit = shown("tr.lit code").map((name) => name.textContent);
  circle.parentNode.dispatchEvent(new PointerEvent("pointerleave"));
  seen.tips_after_leaving = shown("#tip").length;

  seen.scripts = document.scripts.length;
  seen.was_injected = "injected" in window;
  seen.outside = document.querySelectorAll("[src], [href], [onerror]").length;
  const svg = new DOMParser().parseFromString(PLOT, "image/svg+xml");
  seen.svg_faults = svg.querySelectorAll("parsererror, script, img").length;
  seen.svg_titles = [...svg.querySelectorAll("title")].map((title) => title.textContent.split("\n")[0]);

  const answer = Object.assign(document.createElement("pre"), { id: "seen" });
  answer.textContent = [...new TextEncoder().encode(JSON.stringify(seen))].join();
  document.body.append(answer);
}
