import { get } from "../api.js";
import { fill, h, pause, restarter, shortcuts } from "../dom.js";
import { downloadButton } from "../download.js";
import { isLive } from "../follow.js";
import { bytes, count } from "../format.js";
import { banners } from "../job/banners.js";
import { copiesTab } from "../job/copies.js";
import { detailsTab, metadataTab } from "../job/details.js";
import { pagesTab } from "../job/pages.js";
import { timelineTab } from "../job/timeline.js";
import { me } from "../session.js";
import * as ui from "../widgets.js";

const TABS = [
  { name: "", label: "Pages", draw: pagesTab },
  { name: "copies", label: "Copies", draw: copiesTab },
  { name: "timeline", label: "Timeline", draw: timelineTab },
  { name: "metadata", label: "Metadata", draw: metadataTab, needs: "metadata" },
  { name: "details", label: "Details", draw: detailsTab },
];
const DOWNLOADS = { pdf: "PDF", source: "Source", text: "Text", evidence: "Evidence" };
const KEYS = ["r", "t", "x", "n", "[", "]", "+", "-"];

const moving = (job) =>
  isLive(job) || (["pending", "erasing"].includes(job.erasure?.state) && !job.erasure.cause);

function header(job, kinds) {
  const parts = [
    !me.tenant && job.tenant,
    `Revision ${job.revision}`,
    job.pages && count(job.pages, "page"),
    bytes(job.size),
    job.profile,
  ];
  const downloads = Object.entries(DOWNLOADS).filter(([kind]) => kinds.includes(kind));
  const buttons = downloads.map(([kind, label]) => downloadButton(job, kind, label));
  const element = ui.heading(job.document, parts.filter(Boolean).join(" · "), buttons);
  const title = element.querySelector("h1");
  title.replaceWith(
    h("div.row", title.cloneNode(true), ui.stateBadge(job.state), job.held && ui.heldBadge()),
  );
  return element;
}

function tabStrip(job, tabs, current) {
  const link = (tab) =>
    h("a", { href: `#/jobs/${job.job}/${tab.name}`, "aria-current": tab === current && "page" }, tab.label);
  return h("nav.tabs", { "aria-label": "About this job" }, tabs.map(link));
}

/** Resolves when a job that is on its way has moved on. */
async function movedOn(job, signal) {
  for (;;) {
    await pause(0.5, signal);
    const now = await get(`jobs/${job.job}`, { signal }).catch(() => job);
    if (now.state !== job.state || !moving(now)) return;
  }
}

export function jobView(root, { path: [id, tabName], query, signal }) {
  const restart = restarter(signal);

  async function page(signal) {
    const path = `jobs/${encodeURIComponent(id)}`;
    const job = await get(path, { signal });
    const kinds = await get(`${path}/artifacts`, { signal });
    const tabs = TABS.filter(({ needs }) => !needs || kinds.includes(needs));
    const [tab, content] = [tabs.find(({ name }) => name === tabName) ?? tabs[0], h("div.stack")];
    const context = { job, kinds, query, signal, refresh };
    ui.load(content, signal, () => tab.draw(context));
    if (moving(job)) movedOn(job, signal).then(refresh, () => {});
    return [header(job, kinds), banners(context), tabStrip(job, tabs, tab), content];
  }

  function refresh() {
    const current = restart();
    if (root.contains(document.activeElement)) root.focus();
    return ui.load(root, current, () => page(current));
  }

  const press = ({ key }) => root.querySelector(`[aria-keyshortcuts="${key}"]`)?.click();
  shortcuts(root, Object.fromEntries(KEYS.map((key) => [key, press])));
  refresh();
}
