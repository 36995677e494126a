// What the gate found, as marks on a page and as lists beside it.

import { h } from "../dom.js";
import { date, percent, words } from "../format.js";
import { icon } from "../icons.js";
import { ADVICE } from "../vocabulary.js";
import * as ui from "../widgets.js";

const MOST_PAGES_LISTED = 24;
const WHOLE_PAGE = [0, 0, 1, 1];
const INTEGRITY = { intact: "good", broken: "bad", unverifiable: "warn" };

const section = (title, items) =>
  items?.length > 0 &&
  h(
    "section",
    h("h2", title),
    h(
      "ul",
      items.map((item) => h("li", item)),
    ),
  );

const area = ([left, top, right, bottom]) => Math.max(0, right - left) * Math.max(0, bottom - top);
const common = (one, other) => one.map((side, n) => (n < 2 ? Math.max : Math.min)(side, other[n]));
const coincide = (one, other) => area(common(one, other)) > Math.max(area(one), area(other)) / 2;

/** Two checks often fail on the same print, which then has one mark with both names. */
function failures(page) {
  const marks = [];
  for (const { code, areas } of page.failed) {
    const earlier = [...marks];
    for (const box of areas.length ? areas : [WHOLE_PAGE]) {
      const twin = earlier.find((mark) => coincide(mark.box, box));
      if (twin) twin.label += `, ${words(code).toLowerCase()}`;
      else marks.push({ kind: "failed", label: words(code), box });
    }
  }
  return marks;
}

/** Boxes are shares of the copy's page. */
export function marksOf(page) {
  if (!page) return [];
  const { doubtful = [], uncovered_areas: uncovered = [], unread_areas: unread = [] } = page.text ?? {};
  const marks = failures(page);
  for (const box of [...uncovered, ...unread]) {
    if (!marks.some((mark) => coincide(mark.box, box)))
      marks.push({ kind: "doubtful", label: "Print with no text", box });
  }
  return [
    ...marks,
    ...doubtful.map(({ text, confidence, box }) => ({
      kind: "doubtful",
      label: text,
      aside: percent(confidence),
      box,
    })),
    ...page.barcodes.map(({ text, symbology, box }) => ({
      kind: "barcode",
      label: text,
      aside: symbology,
      box,
    })),
  ];
}

export function pageFindings(number, marks, look) {
  const line = ({ kind, label, aside, box }, place) =>
    h(
      "button.finding",
      { type: "button", onclick: () => look(box, place) },
      h(`i.mark.${kind}`),
      h("bdi", label),
      h("small", aside),
    );
  return section(`Marked on page ${number}`, marks.map(line));
}

function pageLinks(pages, turn) {
  const links = pages
    .slice(0, MOST_PAGES_LISTED)
    .map((page) => ui.button(`Page ${page}`, () => turn(page), { tone: "chip" }));
  const rest = pages.length - links.length;
  return links.length > 0 && h("div.row.chips", links, rest > 0 && h("small", `and ${rest} more`));
}

export function checks({ gate, pages: length }, turn) {
  if (!gate) return null;
  const where = (pages) => length > 1 && pageLinks(pages, turn);
  const failed = gate.failed.map(({ code, pages }, place) => [
    h("strong.row.failing", icon("warning"), words(code)),
    place > 0 && h("small", ADVICE[code]), // the first has its advice in the banner
    where(pages),
  ]);
  const passed = [h("strong.row.passing", icon("done"), "Every check passed")];
  const notes = gate.notes.map(({ code, pages }) => [words(code), where(pages)]);
  return [section("Checks", failed.length ? failed : passed), section("Notes", notes)];
}

function requiredField({ name, found_in: foundIn, page, value }) {
  const found =
    foundIn &&
    h("small", h("bdi", value), ` in ${foundIn === "text" ? "the text" : "a barcode"} of page ${page}`);
  return [
    h("div.row.apart", name, foundIn ? ui.badge("Found", "good") : ui.badge("Not found", "bad")),
    found,
  ];
}

const signature = (one) => [
  h(
    "div.row.apart",
    h("bdi", one.signer ?? one.field),
    ui.badge(words(one.integrity), INTEGRITY[one.integrity]),
  ),
  ui.facts([
    ["Kind", one.kind !== "signature" && words(one.kind)],
    ["Trust", one.trust === "no-roots" ? "No roots are set" : words(one.trust)],
    ["Covers", words(one.coverage)],
    ["Later changes", words(one.later_changes)],
    ["Claimed time", one.claimed_time && date(one.claimed_time)],
  ]),
];

export const documentFindings = (evidence) => [
  section("Required fields", evidence.fields.map(requiredField)),
  section("Signatures", evidence.signatures.map(signature)),
];
