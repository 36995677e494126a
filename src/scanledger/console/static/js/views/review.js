import { DECISIONS, decide, decideAll, possible, queue } from "../decisions.js";
import { fill, h, shortcuts } from "../dom.js";
import { age, count, words } from "../format.js";
import { ADVICE } from "../vocabulary.js";
import * as ui from "../widgets.js";

const MOST_SHOWN = 200;
const HEADS = ["Document", "Reason", "#Pages", "#Waiting", "Deadline", "#Decide"];
const KEYS = [
  ["J", "next"],
  ["K", "previous"],
  ["Enter", "open"],
  ["R", "release"],
  ["T", "retry"],
  ["X", "reject"],
];

/** The job's `updated` moves with every read, so its wait is counted from when the work ended. */
const enteredReview = (job) => new Date(job.accepted.time).getTime() + job.elapsed_seconds * 1000;

function row(job, decided) {
  const act = (decision) => async () => (await decide(decision, job)) && decided();
  const buttons = Object.keys(DECISIONS).map((decision) => {
    const options = { name: `${words(decision)} ${job.document}`, disabled: !possible(decision, job) };
    return ui.button(words(decision), act(decision), options);
  });
  const others = (job.gate?.failed.length ?? 1) - 1;
  const element = h(
    "tr",
    h("td", h("div.row", ui.jobLink(job), ui.revisionTag(job), job.held && ui.heldBadge())),
    h("td", { title: job.message }, words(job.reason), others > 0 && h("span.muted", ` and ${others} more`)),
    h("td.number", job.pages),
    h("td.number", age(enteredReview(job))),
    h("td", ui.deadline(job.review_by)),
    h("td", h("div.row.end.small", buttons)),
  );
  shortcuts(
    element,
    Object.fromEntries(Object.values(DECISIONS).map(({ key }, n) => [key, () => buttons[n].click()])),
  );
  return element;
}

function reasonTabs(jobs, chosen) {
  const tab = (reason, label, size) => {
    const href = reason ? `#/review?reason=${reason}` : "#/review";
    return h("a", { href, "aria-current": reason === chosen && "page" }, label, h("span.counter", size));
  };
  const groups = [...Map.groupBy(jobs, (job) => job.reason)].sort(
    ([, one], [, other]) => other.length - one.length,
  );
  const tabs = groups.map(([reason, group]) => tab(reason, words(reason), group.length));
  return h("nav.tabs", { "aria-label": "Reasons" }, tab(null, "All", jobs.length), tabs);
}

function bulkBar(reason, jobs, decided) {
  const buttons = Object.keys(DECISIONS).map((decision) => {
    const act = async () => (await decideAll(decision, reason)) && decided();
    return ui.button(`${words(decision)} all`, act, {
      disabled: !jobs.some((job) => possible(decision, job)),
    });
  });
  return h("div.banner.plain", h("p", ADVICE[reason]), h("div.row", buttons));
}

function listing(all, wanted, refresh) {
  if (!all.length) return ui.empty("done", "Nothing to review", "A job comes here when it fails a check.");
  const reason = all.some((job) => job.reason === wanted) ? wanted : null;
  const jobs = all.filter((job) => !reason || job.reason === reason);
  const rows = jobs.slice(0, MOST_SHOWN).map((job, place) => row(job, () => refresh(place)));
  return [
    reasonTabs(all, reason),
    reason && bulkBar(reason, jobs, () => refresh(0)),
    ui.table("Review queue", HEADS, rows),
    jobs.length > MOST_SHOWN &&
      h("p.more.muted", `And ${count(jobs.length - MOST_SHOWN, "job")}, due later.`),
    h(
      "p.keys",
      KEYS.map(([key, deed]) => h("span", h("kbd", key), deed)),
    ),
  ];
}

export function reviewView(root, { query, signal }) {
  const results = h("div.stack");
  const links = () => [...results.querySelectorAll("a.name")];
  const focus = (place) => (links().at(Math.max(0, Math.min(place, links().length - 1))) ?? root).focus();
  const step = (by) => () =>
    focus(links().findIndex((link) => link.closest("tr").matches(":focus-within")) + by);

  async function refresh(place) {
    await ui.load(results, signal, async () => listing(await queue(signal), query.get("reason"), refresh));
    if (
      !signal.aborted &&
      (root.contains(document.activeElement) || document.activeElement === document.body)
    ) {
      focus(place);
    }
  }

  fill(root, ui.heading("Review", "Jobs that wait for a person, the most urgent first."), results);
  shortcuts(root, { j: step(1), k: step(-1), ArrowDown: step(1), ArrowUp: step(-1) });
  refresh(0);
}
