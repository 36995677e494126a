// Placing and releasing holds, and erasing. Each resolves to nothing if the user backs out.

import { call } from "../api.js";
import { ask, CODE_RULE, codeInput, reasonChoice } from "../dialog.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { field, note } from "../widgets.js";
import { obstacles } from "./banners.js";

const hold = (method, job, name, query) =>
  call(method, `documents/${job.document}/holds/${name}`, { query: { tenant: job.tenant, ...query } });

export const placeHold = (job) =>
  ask({
    title: `Hold ${job.document}?`,
    body: [
      h("p", "Nothing of this document can be deleted, in any revision, until the hold is released."),
      field(
        "Name of the hold",
        codeInput({ name: "name", required: true, placeholder: "case-2291" }),
        CODE_RULE,
      ),
      reasonChoice(["litigation", "open-claim", "audit"]),
    ],
    confirm: "Place hold",
    act: ({ name, reason }) => hold("PUT", job, name, { reason }),
  });

export async function releaseHold(job, name) {
  const { revisions } = await hold("DELETE", job, name, { dry_run: true });
  const doomed = revisions
    .filter(({ erasure }) => erasure?.state === "pending")
    .map(({ revision }) => revision);
  const warning = `Erasure waits only for this hold. It then destroys revision ${doomed.join(" and ")} for good.`;
  return ask({
    title: `Release the hold ${name}?`,
    body: [
      h("p", "Once no hold is left, whatever has expired or is to be erased will be deleted."),
      doomed.length > 0 && note("bad", warning),
      reasonChoice(["matter-closed", "placed-in-error"]),
    ],
    confirm: "Release hold",
    tone: doomed.length ? "danger" : "primary",
    act: ({ reason }) => hold("DELETE", job, name, { reason }),
  });
}

export async function erase(job) {
  const request = (query) => call("POST", `jobs/${job.job}/erasure`, { query });
  const { erasure } = await request({ dry_run: true });
  const blocked = erasure.state === "blocked";
  const { bundles } = erasure;
  return ask({
    title: `Erase revision ${job.revision} of ${job.document}?`,
    body: [
      h(
        "p",
        "Every stored copy and its key are destroyed. Other revisions stay, and so does what was downloaded.",
      ),
      bundles.length > 0 &&
        note("bad", `This also erases ${count(bundles.length, "bundle")}: ${bundles.join(", ")}.`),
      blocked &&
        note("warn", `${obstacles(erasure)} The request is kept, and goes ahead when nothing blocks it.`),
      reasonChoice(["subject-request", "sent-in-error", "no-longer-needed"]),
      h(
        "label.check",
        h("input", { type: "checkbox", required: true }),
        "I understand that this cannot be undone",
      ),
    ],
    confirm: blocked ? "Erase when unblocked" : "Erase for good",
    tone: "danger",
    act: ({ reason }) => request({ reason }),
  });
}
