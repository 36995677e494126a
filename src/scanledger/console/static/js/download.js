// Saving files. They lose their media type first, so the browser has nothing to open in this origin.

import { artifact } from "./api.js";
import { h } from "./dom.js";
import { button } from "./widgets.js";

const SUFFIXES = { "text/plain": "txt", "image/jpeg": "jpg", "application/octet-stream": "bin" };

export function save(content, name) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

async function download({ job, document, revision }, kind) {
  const response = await artifact(job, kind);
  const [type] = response.headers.get("Content-Type").split(";");
  const stem = `${document}-r${revision}${kind === "pdf" ? "" : `-${kind}`}`;
  save(await response.blob(), `${stem}.${SUFFIXES[type] ?? type.split("/")[1]}`);
}

export const downloadButton = (job, kind, label) =>
  button(label, () => download(job, kind), { icon: "download", name: `Download ${label}` });
