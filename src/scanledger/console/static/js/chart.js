// A bar chart of durations over time.

import { svg } from "./dom.js";
import { instant, span } from "./format.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [560, 160, 48, 8, 138];
// Each is a round duration, and so is its half.
const CEILINGS = [0.1, 0.2, 0.5, 1, 2, 4, 10, 20, 40, 120, 240, 600, 1200, 2400, 7200, 14400, 28800];
const TWO_DAYS = 172800;

export const ceilingOf = (most) =>
  CEILINGS.find((one) => one >= most) ?? Math.ceil(most / TWO_DAYS) * TWO_DAYS;

function timeAxis(times) {
  const long = new Date(times.at(-1)) - new Date(times[0]) > TWO_DAYS * 1000;
  const format = new Intl.DateTimeFormat(
    undefined,
    long ? { month: "short", day: "numeric" } : { timeStyle: "short" },
  );
  return ["start", "middle", "end"].map((anchor, n) => {
    const place = { x: LEFT + ((WIDTH - LEFT) * n) / 2, y: HEIGHT - 4, "text-anchor": anchor };
    return svg("text", place, format.format(new Date(times[Math.round(((times.length - 1) * n) / 2)])));
  });
}

export function chart(label, times, values, ceiling) {
  const y = (seconds) => BOTTOM - ((BOTTOM - TOP) * seconds) / ceiling;
  const width = (WIDTH - LEFT) / values.length;
  const grid = [0, ceiling / 2, ceiling].map((seconds) => [
    svg("line", { x1: LEFT, x2: WIDTH, y1: y(seconds), y2: y(seconds) }),
    svg("text", { x: LEFT - 8, y: y(seconds) + 4, "text-anchor": "end" }, span(seconds)),
  ]);
  const bars = values.map((seconds, n) => {
    const [x, height] = [LEFT + n * width, Math.max(1.5, BOTTOM - y(seconds))];
    return svg(
      "g",
      {},
      svg("title", {}, `${instant(times[n])}: ${span(seconds)}`),
      svg("rect", { class: "slot", x, y: TOP, width, height: BOTTOM - TOP }),
      seconds > 0 &&
        svg("rect", { class: "bar", x: x + 1, y: BOTTOM - height, width: width - 2, height, rx: 1 }),
    );
  });
  const attributes = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label };
  return svg("svg", attributes, grid, bars, timeAxis(times));
}
