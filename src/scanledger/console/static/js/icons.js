// Line icons on a grid of 20.

import { svg } from "./dom.js";

const PATHS = {
  jobs: "M5 2.5h7l3.5 3.5v11.5H5zM12 2.5V6h3.5M7.5 10h5.5M7.5 13.5h5.5",
  review: "M4.5 17.5v-14h11l-2.5 3.5 2.5 3.5h-11",
  search: "M14 8.5a5.5 5.5 0 1 1-11 0 5.5 5.5 0 0 1 11 0M12.5 12.5 17 17",
  upload: "M10 13V3M6 7l4-4 4 4M3.5 13v4h13v-4",
  download: "M10 3v10M6 9l4 4 4-4M3.5 14v3h13v-3",
  lag: "M3 3v14h14M6 13l3.5-4.5 3 2.5L17 5",
  hold: "M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3",
  erase: "M3.5 5.5h13M8 5.5V3h4v2.5M5 5.5 6 17h8l1-11.5",
  done: "m4 10.5 4 4 8-9",
  warning: "M10 3 18 17H2zM10 8v4.5M10 14.6v.1",
  previous: "M12.5 4.5 7 10l5.5 5.5",
  next: "M7.5 4.5 13 10l-5.5 5.5",
  plus: "M10 4.5v11M4.5 10h11",
  minus: "M4.5 10h11",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
