// The job's pages, with the gate's evidence beside them.

import { artifact } from "../api.js";
import { fill, h } from "../dom.js";
import { isLive } from "../follow.js";
import { may } from "../session.js";
import { empty } from "../widgets.js";
import { checks, documentFindings, marksOf, pageFindings } from "./findings.js";
import { pane } from "./pane.js";
import { viewer } from "./viewer.js";

function noPages(job) {
  if (isLive(job))
    return empty("lag", "Work is under way", "The pages show here as soon as they are checked.");
  if (job.state.startsWith("eras"))
    return empty("erase", "The pages were erased", "Copies shows what became of each.");
  return !job.pages && empty("warning", "There are no pages to show", "The file was not read as a document.");
}

function panes(job, kinds) {
  const side = (title, kind, image, scopes) => {
    const why = may(...scopes)
      ? "It was never made, or it has been deleted."
      : `This needs the scope ${scopes.join(" or ")}.`;
    return pane({ title, job: job.job, kind: image, absent: !kinds.includes(kind) && ["Not shown", why] });
  };
  return {
    source: side("Source", "source", "source-image", ["retrieve-source"]),
    copy: side("Searchable copy", "pdf", "page-image", [
      job.state === "archived" ? "retrieve" : "review",
      "audit",
    ]),
  };
}

export async function pagesTab({ job, kinds, query, signal }) {
  const nothing = noPages(job);
  if (nothing) return nothing;
  const evidence =
    kinds.includes("evidence") && (await (await artifact(job.job, "evidence", { signal })).json());
  const marks = (number) => marksOf(evidence?.pages?.find(({ page }) => page === number));
  const onPage = h("div");
  const turned = (number) => fill(onPage, pageFindings(number, marks(number), view.look));
  const pages = Math.max(job.pages, evidence?.output_pages ?? 0);
  const view = viewer({ ...panes(job, kinds), pages, marksOf: marks, turned, signal });
  view.turn(Number(query.get("page") ?? job.gate?.failed.flatMap((finding) => finding.pages)[0]));
  const findings = [checks(job, view.turn), evidence && documentFindings(evidence), onPage];
  return h("div.examination", view.element, h("aside.findings", { "aria-label": "Findings" }, findings));
}
