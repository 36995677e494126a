// Source and copy side by side, turned, zoomed and scrolled as one.

import { h, restarter } from "../dom.js";
import { percent } from "../format.js";
import { button } from "../widgets.js";

const ZOOMS = [1, 1.5, 2, 3, 4];
// Someone who leafs through has not read the pages in between, and the log must not say so.
const LEAFING = 150;

function link(leader, follower) {
  const follow = () => {
    if (leader.steered) return void (leader.steered = false);
    const before = [follower.scrollLeft, follower.scrollTop];
    follower.scrollTo(leader.scrollLeft, (leader.scrollTop / leader.scrollHeight) * follower.scrollHeight);
    follower.steered = before[0] !== follower.scrollLeft || before[1] !== follower.scrollTop;
  };
  leader.addEventListener("scroll", follow);
}

function centre(window, x, y) {
  window.scrollTo(
    x * window.scrollWidth - window.clientWidth / 2,
    y * window.scrollHeight - window.clientHeight / 2,
  );
}

const legend = () =>
  h(
    "p.legend",
    h("span", h("i.mark.failed"), "Failed check"),
    h("span", h("i.mark.doubtful"), "Doubtful"),
    h("span", h("i.mark.barcode"), "Barcode"),
  );

/** `marksOf(page)` gives the boxes for the copy, and `turned(page)` hears of each page that is shown. */
export function viewer({ source, copy, pages, marksOf, turned, signal }) {
  const number = h("input", { type: "number", min: 1, max: pages, "aria-label": "Page" });
  const [spread, zoomLabel] = [h("div.spread", source.element, copy.element), h("output", "100%")];
  const restart = restarter(signal);
  let [page, zoom, timer] = [0, 1];

  function turn(wanted) {
    const [next, first] = [Math.min(Math.max(Math.trunc(wanted) || 1, 1), pages), page === 0];
    number.value = next;
    if (next === page) return;
    page = next;
    const current = restart();
    spread.classList.add("stale");
    clearTimeout(timer);
    timer = setTimeout(
      () => {
        spread.classList.remove("stale");
        source.show(page, [], current);
        copy.show(page, marksOf(page), current);
      },
      first ? 0 : LEAFING,
    );
    turned(page);
  }

  function magnify(to, x, y) {
    const { scrollLeft, scrollTop, scrollWidth, scrollHeight, clientWidth, clientHeight } = copy.window;
    const middle = [
      x ?? (scrollLeft + clientWidth / 2) / scrollWidth,
      y ?? (scrollTop + clientHeight / 2) / scrollHeight,
    ];
    zoom = to ?? zoom;
    spread.style.setProperty("--zoom", zoom);
    zoomLabel.value = percent(zoom);
    for (const { window } of [source, copy]) centre(window, ...middle);
  }

  const tool = (name, icon, key, action) =>
    button("", action, { name: `${name} (${key})`, icon, key, tone: "tool" });
  const paging = [
    tool("Previous page", "previous", "[", () => turn(page - 1)),
    number,
    h("span.muted", `of ${pages}`),
    tool("Next page", "next", "]", () => turn(page + 1)),
  ];
  const step = (by) => () => magnify(ZOOMS[ZOOMS.indexOf(zoom) + by]);
  const zooming = [
    tool("Zoom out", "minus", "-", step(-1)),
    zoomLabel,
    tool("Zoom in", "plus", "+", step(1)),
  ];
  number.addEventListener("change", () => turn(number.valueAsNumber));
  link(source.window, copy.window);
  link(copy.window, source.window);
  return {
    element: h("div.viewer", h("div.toolbar", h("div.row", paging), legend(), h("div.row", zooming)), spread),
    turn,
    look([left, top, right, bottom], place) {
      magnify(right - left < 0.4 ? 2 : 1, (left + right) / 2, (top + bottom) / 2);
      copy.point(place);
    },
  };
}
