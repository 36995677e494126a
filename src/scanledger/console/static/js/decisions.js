// A reviewer's three decisions, for one job or for all that wait for the same reason.

import { call, get } from "./api.js";
import { ask, reasonChoice } from "./dialog.js";
import { h } from "./dom.js";
import { count, words } from "./format.js";
import { tenant } from "./session.js";
import { UNWAIVABLE } from "./vocabulary.js";
import { note, toast } from "./widgets.js";

export const DECISIONS = {
  release: {
    key: "r",
    done: "Released",
    effect: "The copy is archived as it is. Your waiver is recorded with it.",
    reasons: ["checked-by-eye", "false-alarm", "best-copy-available"],
  },
  retry: {
    key: "t",
    done: "Sent back",
    effect: "Work starts again from the source, with the newest version of the profile.",
    reasons: ["profile-changed", "cause-mended", "second-attempt"],
  },
  reject: {
    key: "x",
    done: "Rejected",
    tone: "danger",
    effect: "Nothing is archived, and this cannot be undone. The sender can submit a new revision.",
    reasons: ["unreadable", "incomplete", "wrong-document"],
  },
};

const failedChecks = (job) => job.gate?.failed.map((finding) => finding.code) ?? [];

export const possible = (decision, job) =>
  decision !== "release" ||
  (job.gate !== null && !failedChecks(job).some((code) => UNWAIVABLE.includes(code)));

/** Every job in review, the most urgent first. */
export async function queue(signal, name = tenant()) {
  const jobs = [];
  let after;
  do {
    const page = await get("jobs", { query: { tenant: name, state: "review", limit: 1000, after }, signal });
    jobs.push(...page.jobs);
    after = page.next;
  } while (after);
  return jobs.sort((one, other) => new Date(one.review_by) - new Date(other.review_by));
}

function announce(message, tone) {
  toast(message, tone);
  dispatchEvent(new Event("decided"));
}

/** A release names the very output and checks that were on the screen. */
export async function decide(decision, job) {
  const { done, effect, reasons, tone } = DECISIONS[decision];
  const waiver = decision === "release" && { output_sha256: job.output_sha256, waive: failedChecks(job) };
  const waived = waiver && note("warn", `You waive: ${waiver.waive.map(words).join(", ")}`);
  const after = await ask({
    title: `${words(decision)} ${job.document}?`,
    body: [h("p", effect), waived, reasonChoice(reasons)],
    confirm: words(decision),
    tone,
    act: ({ reason }) => call("POST", `jobs/${job.job}/${decision}`, { query: { reason, ...waiver } }),
  });
  if (after) announce(`${done} ${job.document}`);
  return after;
}

function tally({ answers }) {
  const why = ({ reason, detail }) => (reason === "not-waived" ? "Other checks failed too." : detail);
  const problems = answers.filter(({ problem }) => problem).map(({ problem }) => why(problem));
  const left =
    problems.length > 0 && `${count(problems.length, "job")} left out. ${[...new Set(problems)].join(" ")}`;
  return { taken: answers.length - problems.length, left };
}

export async function decideAll(decision, because) {
  const { done, effect, reasons, tone } = DECISIONS[decision];
  const post = (terms) =>
    call("POST", `reviews/${decision}`, { body: { because, tenant: tenant(), ...terms } });
  const { taken, left } = tally(await post({ reason: "requested", dry_run: true }));
  if (!taken) throw new Error(left || "No job waits for that reason any more.");
  const answers = await ask({
    title: `${words(decision)} ${count(taken, "job")}?`,
    body: [
      h("p", `This covers every job in review for “${words(because)}” when you confirm. ${effect}`),
      decision === "release" && note("warn", `You waive: ${words(because)}`),
      left && note("plain", left),
      reasonChoice(reasons),
    ],
    confirm: `${words(decision)} all`,
    tone,
    act: ({ reason }) => post({ reason }),
  });
  if (answers) {
    const result = tally(answers);
    announce(`${done} ${count(result.taken, "job")}. ${result.left || ""}`, result.left ? "bad" : "good");
  }
  return answers;
}
