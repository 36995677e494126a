// Signs in, then shows the view that the address names.

import { get } from "./api.js";
import { fill, h, restarter } from "./dom.js";
import { begin, may, me, observes, token } from "./session.js";
import { shell } from "./shell.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { lagView } from "./views/lag.js";
import { reviewView } from "./views/review.js";
import { searchView } from "./views/search.js";
import { signIn } from "./views/signin.js";
import { uploadView } from "./views/upload.js";
import { SEARCHERS } from "./vocabulary.js";
import { empty, load } from "./widgets.js";

const SECTIONS = [
  { name: "jobs", label: "Jobs", offered: observes, view: jobsView, item: jobView },
  { name: "review", label: "Review", offered: () => may("review"), view: reviewView },
  { name: "search", label: "Search", offered: () => may(...SEARCHERS), view: searchView },
  { name: "upload", label: "Upload", offered: () => may("submit"), view: uploadView },
  {
    name: "lag",
    label: "Lag",
    offered: () => me.every_profile && (observes() || may("admin")),
    view: lagView,
  },
];

function obstacle(sections, section) {
  if (!me.tenants.length) return ["No tenants yet", "Add one with the command “scanledger tenant add”."];
  if (!sections.length)
    return ["Nothing to show", "The scopes of this token are for the API and the command line."];
  return !section && ["No such page", "It does not exist, or this token lacks the scope for it."];
}

function application() {
  const sections = SECTIONS.filter((section) => section.offered());
  const frame = shell(sections, show);
  const restart = restarter();

  function show() {
    const [path, query] = location.hash.slice(2).split("?");
    const [name, ...rest] = path.split("/");
    const section = name ? sections.find((one) => one.name === name) : sections[0];
    const root = h("div.view", { tabindex: -1 });
    const blocked = obstacle(sections, section);
    document.querySelector("dialog")?.close();
    frame.show(section, root);
    const view = blocked
      ? () => fill(root, empty("warning", ...blocked))
      : (rest[0] && section.item) || section.view;
    view(root, { path: rest, query: new URLSearchParams(query), signal: restart() });
  }

  addEventListener("hashchange", show);
  fill(app, frame.element);
  show();
}

const app = document.getElementById("app");
// A file that misses the drop zone must not be opened in place of the console.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
await (token() ? resume() : signIn(app));
application();

function resume() {
  return new Promise((resolve) => {
    load(app, new AbortController().signal, async () => {
      begin(token(), await get("me"));
      setTimeout(resolve);
    });
  });
}
