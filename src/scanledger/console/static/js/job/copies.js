// The job's ledger: every copy, and the holds and erasure that govern them.

import { get } from "../api.js";
import { h } from "../dom.js";
import { save } from "../download.js";
import { bytes, date, words } from "../format.js";
import { may } from "../session.js";
import * as ui from "../widgets.js";
import { byline } from "./banners.js";
import { erase, placeHold, releaseHold } from "./custody.js";

const TONES = { present: "good", deleting: "busy", deleted: "plain" };

const kindOf = ({ kind, number }) =>
  words(kind.replace("delivery:", "").replace(":", ": ")) + (number ? ` ${number}` : "");
const sizeOf = ({ size }) => h("td.number", size !== null && bytes(size));

function fate({ deleted, holds, expires, keep_until: keepUntil, disposition }) {
  if (deleted) return `Deleted ${date(deleted)}`;
  if (holds.length) return `Held by ${holds.join(", ")}`;
  if (disposition !== "present") return "";
  const least = keepUntil && `Kept until ${date(keepUntil)} at least`;
  return [least, expires && `Expires ${date(expires)}`].filter(Boolean).join(". ") || "Kept until erased";
}

function place({ placement, document }) {
  if (!placement) return document && h("a", { href: `#/jobs?document=${document}` }, document);
  return h("details", h("summary", placement.bucket), h("code", placement.key));
}

const storedRow = (copy) =>
  h(
    "tr",
    h("td", { title: copy.sha256 && `SHA-256 ${copy.sha256}` }, h("strong", kindOf(copy))),
    h("td", ui.badge(words(copy.disposition), TONES[copy.disposition])),
    sizeOf(copy),
    h("td.wrap", place(copy)),
    h("td.muted", copy.owner),
    h("td.wrap", fate(copy)),
  );

const deliveryRow = (copy) =>
  h("tr", h("td", kindOf(copy)), h("td", copy.recipient), sizeOf(copy), h("td.muted", ui.when(copy.created)));

function holdLine(job, hold, then) {
  const late = hold.too_late.includes(job.job) && " It came too late for this revision.";
  const release = ui.button(
    "Release",
    then(() => releaseHold(job, hold.name)),
    { name: `Release ${hold.name}` },
  );
  const text = h("p", h("strong", hold.name), ` placed by ${byline(hold.placed)}.`, late);
  return h("div.banner.plain", h("div.row", ui.heldBadge(), text), may("hold") && release);
}

function actions(job, then) {
  const certificate = async () =>
    save(
      JSON.stringify(await get(`jobs/${job.job}/erasure`), null, 2),
      `${job.document}-r${job.revision}-erasure.json`,
    );
  if (job.state === "erased") {
    return (
      may("observe", "audit", "erase") && ui.button("Erasure certificate", certificate, { icon: "download" })
    );
  }
  return [
    may("hold") &&
      job.state !== "erasing" &&
      ui.button(
        "Place a hold",
        then(() => placeHold(job)),
        { icon: "hold" },
      ),
    may("erase") &&
      !job.erasure &&
      ui.button(
        "Erase",
        then(() => erase(job)),
        { icon: "erase", tone: "caution" },
      ),
  ];
}

export async function copiesTab({ job, signal, refresh }) {
  const { copies } = await get(`jobs/${job.job}/ledger`, { signal });
  const { stored, delivered } = Object.groupBy(copies, (copy) => (copy.recipient ? "delivered" : "stored"));
  const then = (act) => async () => (await act()) && refresh();
  const about = (title, text) => h("div", h("h2", title), h("p.muted", text));
  const policy = `Encrypted in ${job.region}, under the retention policy ${job.policy}.`;
  return [
    h("header.heading", about("Stored copies", policy), h("div.row", actions(job, then))),
    job.holds.map((hold) => holdLine(job, hold, then)),
    ui.table(
      "Stored copies",
      ["Copy", "State", "#Size", "Where", "Owner", "Retention"],
      stored.map(storedRow),
    ),
    delivered && about("Deliveries", "What was viewed or downloaded. Erasure cannot reach these."),
    delivered &&
      ui.table("Deliveries", ["Copy", "To", "#Size", "When"], delivered.reverse().map(deliveryRow)),
  ];
}
