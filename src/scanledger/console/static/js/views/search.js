import { call } from "../api.js";
import { fill, h, restarter } from "../dom.js";
import { downloadButton } from "../download.js";
import { may, observes, tenant } from "../session.js";
import { LONGEST_QUERY } from "../vocabulary.js";
import * as ui from "../widgets.js";

// Kept out of the address, since the browser's history would outlive an erasure.
let last = {};

function highlighted({ snippet, marks }) {
  const letters = [...snippet]; // marks count code points
  const part = (start, end) => letters.slice(start, end).join("");
  const marked = marks.map(({ start, end }, n) => [
    part(marks[n - 1]?.end ?? 0, start),
    h("mark", part(start, end)),
  ]);
  return h("p", { dir: "auto" }, marked, part(marks.at(-1)?.end ?? 0));
}

function matchLine(job, match) {
  const place = { text: `Page ${match.page}`, barcode: `Barcode, page ${match.page}`, metadata: "Metadata" };
  const href = match.page ? `#/jobs/${job}?page=${match.page}` : `#/jobs/${job}/metadata`;
  return h("li", h(observes() ? "a" : "span", { href }, place[match.source]), highlighted(match));
}

function hitCard(hit) {
  const name = observes() ? ui.jobLink(hit) : h("span.name", hit.document);
  const download = may("retrieve", "audit") && downloadButton(hit, "pdf", "PDF");
  const archived = h("span.muted", "Archived ", ui.when(hit.archived));
  return h(
    "article.card.hit",
    h("header", h("div.row", h("h2", name), ui.revisionTag(hit)), h("div.row.small", archived, download)),
    h(
      "ul",
      hit.matches.map((match) => matchLine(hit.job, match)),
    ),
  );
}

async function findings(q, signal) {
  const [list, more] = [h("div.stack"), h("div.more")];

  async function extend(after) {
    const page = await call("POST", "search", { body: { q, after, tenant: tenant() }, signal });
    list.append(...page.hits.map(hitCard));
    fill(more, page.next && ui.button("Show more", () => extend(page.next)));
    return page;
  }

  const { hits, next, catching_up: catchingUp } = await extend();
  const none =
    !hits.length && !next && ui.empty("search", "Nothing found", "A hit has every word. Try fewer.");
  return [
    catchingUp && ui.note("warn", "The newest documents are not indexed yet, so hits may be missing."),
    none || [list, more],
  ];
}

export function searchView(root, { signal }) {
  const hint = "Case and accents do not matter, nor how a tracking number is spaced or hyphenated.";
  const results = h("div.stack", ui.empty("search", "Search the archive", hint));
  const attributes = {
    type: "search",
    required: true,
    maxlength: LONGEST_QUERY,
    autocomplete: "off",
    spellcheck: "false",
  };
  const input = h("input", {
    ...attributes,
    "aria-label": "Words to find",
    placeholder: "Words, or a claim or tracking number",
  });
  const restart = restarter(signal);

  function search(event) {
    event?.preventDefault();
    const [q, current] = [input.value, restart()];
    last = { q, tenant: tenant() };
    ui.load(results, current, () => findings(q, current));
  }

  const form = h(
    "form.searchbar",
    { role: "search", onsubmit: search },
    input,
    h("button.primary", "Search"),
  );
  fill(
    root,
    ui.heading("Search", "Text, metadata and barcodes. Each hit that is shown is a read on the log."),
    form,
    results,
  );
  input.focus();
  if (last.tenant === tenant()) {
    input.value = last.q;
    search();
  }
}
