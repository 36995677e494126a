// One page of the source or the copy. It is painted on a canvas, so no address ever leads to the file.

import { artifact } from "../api.js";
import { h } from "../dom.js";
import { empty, load } from "../widgets.js";

const MOST_WIDTH = 3000;

async function paint(response, label) {
  const bitmap = await createImageBitmap(await response.blob());
  const scale = Math.min(1, MOST_WIDTH / bitmap.width);
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.ceil(side * scale));
  const canvas = h("canvas", { width, height, role: "img", "aria-label": label });
  Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(
    bitmap,
    0,
    0,
    width,
    height,
  );
  bitmap.close();
  return canvas;
}

function overlay({ kind, label, box: [left, top, right, bottom] }) {
  const share = (value) => `${value * 100}%`;
  const style = {
    left: share(left),
    top: share(top),
    width: share(right - left),
    height: share(bottom - top),
  };
  return h(`span.mark.${kind}`, { style, title: label });
}

/** `absent` is the title and text to show if this token cannot have the pages. */
export function pane({ title, job, kind, absent }) {
  const window = h("div.window", { tabindex: 0, role: "group", "aria-label": title });

  async function sheet(page, marks, signal) {
    if (absent) return empty("jobs", ...absent);
    const canvas = await paint(
      await artifact(job, kind, { query: { page }, signal }),
      `${title}, page ${page}`,
    );
    return h("div.sheet", canvas, marks.map(overlay));
  }

  return {
    window,
    element: h("figure.pane", h("figcaption", title), window),
    point(place) {
      window.querySelectorAll(".mark").forEach((mark, n) => mark.classList.toggle("chosen", n === place));
    },
    show: (page, marks, signal) => load(window, signal, () => sheet(page, marks, signal)),
  };
}
