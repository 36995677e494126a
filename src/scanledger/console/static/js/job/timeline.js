// Every record about the job, with the fold's verdict on it.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { count, instant, words } from "../format.js";
import * as ui from "../widgets.js";

const ROUTINE = [
  "Leased",
  "LeaseRenewed",
  "RangeFinished",
  "Retrieved",
  "Derived",
  "DisposalBegun",
  "Disposed",
];

const isRoutine = ({ event, verdict }) => verdict === "applied" && ROUTINE.includes(event);

function gist({ details: { task, name, kind, number, waived, gate, detail, pages, rendering } }) {
  if (gate) return gate.failed.map(({ code }) => words(code)).join(", ") || "Every check passed";
  if (rendering) return rendering.conformance.toUpperCase();
  if (waived) return `Waived: ${waived.map(words).join(", ")}`;
  if (kind) return words(kind) + (number ? ` ${number}` : "");
  return detail ?? name ?? (pages ? count(pages, "page") : task);
}

function entry(record, stateChanged) {
  const summary = h(
    "summary",
    h("strong", words(record.event)),
    gist(record),
    stateChanged && ui.stateBadge(record.state),
    record.verdict !== "applied" && ui.badge(`No effect: ${record.verdict}`, "bad"),
    h("span.muted.by", `${record.principal} · ${record.reason}`),
  );
  const time = h("time.muted", { datetime: record.time }, instant(record.time));
  return h("li", time, h("details", summary, h("pre", JSON.stringify(record.details, null, 2))));
}

export async function timelineTab({ job, signal }) {
  const { records } = await get(`jobs/${job.job}/history`, { signal });
  const list = h("ol.card.timeline", { "aria-label": "Timeline" });

  function draw(all) {
    let state;
    const entries = records
      .filter((record) => all || !isRoutine(record))
      .map((record) => {
        const changed = Boolean(record.state) && record.state !== state;
        state = record.state ?? state;
        return entry(record, changed);
      });
    fill(list, entries);
  }

  draw(false);
  const toggle = h("input", { type: "checkbox", onchange: () => draw(toggle.checked) });
  const routine = count(records.filter(isRoutine).length, "routine record");
  return [h("label.check", toggle, `Show ${routine}, such as reads and leases`), list];
}
