import { get } from "../api.js";
import { fill, h, restarter } from "../dom.js";
import { follow } from "../follow.js";
import { bytes, span, words } from "../format.js";
import { may, me, tenant } from "../session.js";
import { ADVICE, CODE_PATTERN, STATES } from "../vocabulary.js";
import * as ui from "../widgets.js";

const PAGE = 50;
const HEADS = ["Document", "State", "Reason", "Profile", "#Pages", "#Size", "#Took", "Accepted"];

const details = (job) => [
  h("td", h("div.row", ui.stateBadge(job.state), job.held && ui.heldBadge())),
  h("td", { title: job.message }, job.reason ? words(job.reason) : job.waiver && h("span.muted", "Released")),
  h("td.muted", job.profile),
  h("td.number", job.pages),
  h("td.number", bytes(job.size)),
  h("td.number", job.elapsed_seconds !== null && span(job.elapsed_seconds)),
  h("td.muted", ui.when(job.accepted.time)),
];

function filters(query, changed) {
  const choice = (label, name, options) =>
    ui.field(label, ui.select({ name }, [["", "Any"], ...options], query.get(name)));
  const id = { name: "document", type: "search", placeholder: "Exact id", pattern: CODE_PATTERN };
  const form = h(
    "form.filters",
    { "aria-label": "Filters", onsubmit: (event) => event.preventDefault() },
    ui.field("Document", h("input", { ...id, value: query.get("document"), autocomplete: "off" })),
    choice(
      "State",
      "state",
      STATES.map((state) => [state, ui.stateName(state)]),
    ),
    choice(
      "Reason",
      "reason",
      Object.keys(ADVICE)
        .sort()
        .map((code) => [code, words(code)]),
    ),
    choice(
      "Profile",
      "profile",
      me.profiles.map((name) => [name, name]),
    ),
    choice("Hold", "held", [
      ["true", "Held"],
      ["false", "Not held"],
    ]),
  );
  form.addEventListener("change", () => {
    if (form.reportValidity())
      changed(new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));
  });
  return form;
}

async function fetchPage({ document, ...wanted }, after, signal) {
  if (!document) return get("jobs", { query: { ...wanted, tenant: tenant(), limit: PAGE, after }, signal });
  try {
    const found = await get(`documents/${encodeURIComponent(document)}`, {
      query: { tenant: tenant() },
      signal,
    });
    const fits = (job) =>
      Object.entries(wanted).every(([name, value]) => `${job[name]}`.split("@")[0] === value);
    return { jobs: found.revisions.filter(fits).reverse(), next: null };
  } catch (problem) {
    if (problem.status === 404) return { jobs: [], next: null };
    throw problem;
  }
}

function nothing(query) {
  if (query.size) return ui.empty("search", "No job fits", "Loosen the filters to see more.");
  const upload = may("submit") && h("a.button.primary", { href: "#/upload" }, "Upload scans");
  return ui.empty(
    "jobs",
    "No jobs yet",
    "Each scan that is submitted shows here, from upload to archive.",
    upload,
  );
}

function row(job, signal) {
  const element = h("tr", h("td", h("div.row", ui.jobLink(job), ui.revisionTag(job))), details(job));
  // The link stays in place, and so does the focus.
  const redraw = (now) => {
    while (element.cells.length > 1) element.deleteCell(-1);
    element.append(...details(now));
  };
  follow(job, redraw, signal);
  return element;
}

async function listing(query, signal) {
  const [table, more] = [ui.table("Jobs", HEADS, []), h("div.more")];

  async function extend(after) {
    const { jobs, next } = await fetchPage(Object.fromEntries(query), after, signal);
    const rows = jobs.map((job) => row(job, signal));
    table.querySelector("tbody").append(...rows);
    if (after) rows[0]?.querySelector("a").focus();
    fill(more, next && ui.button("Show older jobs", () => extend(next)));
    return rows.length;
  }

  return (await extend()) ? [table, more] : nothing(query);
}

export function jobsView(root, { query, signal }) {
  const results = h("div");
  const restart = restarter(signal);

  function show(wanted) {
    const current = restart();
    history.replaceState(null, "", wanted.size ? `#/jobs?${wanted}` : "#/jobs");
    ui.load(results, current, () => listing(wanted, current));
  }

  fill(
    root,
    ui.heading("Jobs", "Every revision of every document, newest first."),
    filters(query, show),
    results,
  );
  show(query);
}
