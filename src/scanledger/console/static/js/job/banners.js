// What a person must know about a job before all else, and what they can do about it.

import { DECISIONS, decide, possible, queue } from "../decisions.js";
import { h } from "../dom.js";
import { date, words } from "../format.js";
import { may } from "../session.js";
import * as ui from "../widgets.js";

const banner = (tone, title, text, ...actions) =>
  h(`section.banner.${tone}`, h("div", h("strong", title), h("p", text)), h("div.row", actions));

export const byline = ({ principal, time, reason }) => `${principal} on ${date(time)} (${reason})`;

function nextButton(job, signal) {
  async function open() {
    const jobs = await queue(signal, job.tenant);
    const next = jobs[jobs.findIndex((other) => other.job === job.job) + 1];
    location.hash = next ? `#/jobs/${next.job}` : "#/review";
  }
  return may("review") && ui.button("Next in review", open, { key: "n" });
}

function inReview({ job, signal, refresh }) {
  const buttons = Object.entries(DECISIONS).map(([decision, { key }]) => {
    const options = {
      key,
      tone: decision === "release" ? "primary" : "plain",
      disabled: !possible(decision, job),
    };
    return ui.button(words(decision), async () => (await decide(decision, job)) && refresh(), options);
  });
  const title = [words(job.reason), h("span.aside", ui.deadline(job.review_by))];
  return banner("warn", title, job.message, may("review") && buttons, nextButton(job, signal));
}

function standing(context) {
  const { job, signal } = context;
  if (job.state === "review") return inReview(context);
  if (job.state === "rejected") return banner("bad", words(job.reason), job.message, nextButton(job, signal));
  if (job.state !== "archived" || !job.waiver) return null;
  const text = `${job.waiver.checks.map(words).join(", ")}: waived by ${byline(job.waiver)}.`;
  return banner("plain", "Released with a waiver", text, nextButton(job, signal));
}

export function obstacles({ cause, blocked_by: holds, not_before: notBefore }) {
  const retained = new Date(notBefore) > Date.now();
  return [cause, retained && `${holds.length ? "It must also" : "It must"} be kept until ${date(notBefore)}.`]
    .filter(Boolean)
    .join(" ");
}

function erasureBanner({ erasure }) {
  const title = { pending: "Erasure is about to begin", blocked: "Erasure is blocked" }[erasure.state];
  const text = `Requested by ${byline(erasure.requested)}. ${erasure.state === "erased" ? "" : obstacles(erasure)}`;
  return banner(erasure.cause ? "warn" : "plain", title ?? words(erasure.state), text);
}

export function banners(context) {
  const { job } = context;
  const revisions = h("a.button.plain", { href: `#/jobs?document=${job.document}` }, "All revisions");
  return [
    standing(context),
    job.erasure && erasureBanner(job),
    job.superseded_by &&
      banner("plain", "Superseded", `Revision ${job.superseded_by} took its place.`, revisions),
  ];
}
