// The job's particulars, and the metadata that came with it.

import { artifact } from "../api.js";
import { h } from "../dom.js";
import { span, words } from "../format.js";
import * as ui from "../widgets.js";
import { byline } from "./banners.js";

const code = (text) => text && h("code", text);
const linkTo = (job, text) => h("a", { href: `#/jobs/${job}` }, text);
const excerpt = ({ job, document, pages }) =>
  h("div", linkTo(job, document), `, pages ${pages.first} to ${pages.last}`);

export function detailsTab({ job }) {
  const facts = ui.facts([
    ["Job", code(job.job)],
    ["Tenant", job.tenant],
    ["Region", job.region],
    ["Accepted from", byline(job.accepted)],
    ["Took", job.elapsed_seconds && span(job.elapsed_seconds)],
    ["Lane", job.bulk && "Bulk"],
    ["Profile", job.profile],
    ["Retention policy", job.policy],
    ["Source", job.media_type],
    ["Source SHA-256", code(job.source_sha256)],
    ["Copy", job.rendering?.conformance.toUpperCase()],
    ["Copy SHA-256", code(job.output_sha256)],
    ["Engine", job.rendering?.engine],
    ["Notes", job.rendering?.notes.map((note) => words(note.code)).join(", ")],
    ["Reprocessed from", job.reprocessed_from && linkTo(job.reprocessed_from, "An earlier revision")],
    ["Made from", job.made_from.length > 0 && job.made_from.map(excerpt)],
    ...Object.entries(job.public_fields),
  ]);
  return h("div.card", facts);
}

// A number keeps its own digits: a long claim number would lose some as a double.
const exact = (_, value, { source } = {}) =>
  typeof value === "number" && source ? JSON.rawJSON(source) : value;

export async function metadataTab({ job, signal }) {
  const metadata = JSON.parse(await (await artifact(job.job, "metadata", { signal })).text(), exact);
  const shown = (value) => h("bdi.given", typeof value === "string" ? value : JSON.stringify(value, null, 2));
  return h("div.card", ui.facts(Object.entries(metadata).map(([name, value]) => [name, shown(value)])));
}
