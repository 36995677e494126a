import { get } from "../api.js";
import { ceilingOf, chart } from "../chart.js";
import { fill, h, pause, restarter } from "../dom.js";
import { instant, span, words } from "../format.js";
import { tenant } from "../session.js";
import * as ui from "../widgets.js";

const REFRESH = 15;
const PERIODS = [
  ["PT15M", "Last 15 minutes"],
  ["PT1H", "Last hour"],
  ["P1D", "Last day"],
  ["P7D", "Last week"],
];
const LANES = [
  ["false", "Standard"],
  ["true", "Bulk"],
];
const RANKS = ["p50", "p95", "p99"];
const HEADS = [
  "Stage",
  "#Waiting now",
  "#Oldest",
  "#Done",
  ...["Wait", "Work"].flatMap((what) => RANKS.map((rank) => `#${what} ${rank}`)),
];

const nameOf = ({ stage }) => (stage === "job" ? "Upload to archive" : words(stage));

function row(stage) {
  const ranked = [stage.wait, stage.processing].flatMap((all) =>
    RANKS.map((rank) => (all ? span(all[rank]) : "–")),
  );
  const cells = [stage.waiting, stage.waiting ? span(stage.oldest) : "–", stage.count, ...ranked];
  return h(
    "tr",
    h("td", h("strong", nameOf(stage))),
    cells.map((cell) => h("td.number", cell.toLocaleString())),
  );
}

function figures({ stages, times, until }) {
  if (!stages.some((stage) => stage.count || stage.waiting)) {
    return ui.empty("lag", "No work in this period", "Choose a longer period, or the other lane.");
  }
  // One scale for all, so that the stage that lags stands out.
  const ceiling = ceilingOf(Math.max(...stages.flatMap((stage) => stage.lag)));
  const figure = (stage) => {
    const [name, worst] = [nameOf(stage), `at worst ${span(Math.max(...stage.lag))}`];
    const caption = h("figcaption.row.apart", h("h2", name), h("small", worst));
    return h("figure.card.chart", caption, chart(`${name}: ${worst}`, times, stage.lag, ceiling));
  };
  return [
    h("div.charts", stages.map(figure)),
    ui.table("Stages", HEADS, stages.map(row)),
    h("small", `As of ${instant(until)}`),
  ];
}

export function lagView(root, { signal }) {
  const results = h("div.stack");
  const since = ui.select({ "aria-label": "Period", onchange: show }, PERIODS, "PT1H");
  const bulk = ui.select({ "aria-label": "Lane", onchange: show }, LANES);
  const restart = restarter(signal);

  function show() {
    const [query, current] = [{ tenant: tenant(), since: since.value, bulk: bulk.value }, restart()];
    const draw = async () => figures(await get("stats", { query, signal: current }));
    const keepFresh = async () => {
      for (;;) {
        await pause(REFRESH, current);
        if (!document.hidden) fill(results, await draw().catch(() => [...results.children]));
      }
    };
    ui.load(results, current, draw)
      .then(keepFresh)
      .catch(() => {});
  }

  fill(
    root,
    ui.heading("Lag", "The longest that anything had been waiting, by stage.", since, bulk),
    results,
  );
  show();
}
