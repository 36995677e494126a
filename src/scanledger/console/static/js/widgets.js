// The small parts that every view is made of.

import { fill, h } from "./dom.js";
import { age, date, instant, secondsSince, words } from "./format.js";
import { icon } from "./icons.js";

const TONES = { archived: "good", review: "warn", rejected: "bad", erasing: "plain", erased: "plain" };

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const stateName = (state) => (state === "review" ? "In review" : words(state));
export const stateBadge = (state) => badge(stateName(state), TONES[state] ?? "busy");
export const heldBadge = () => h("span.badge.held", icon("hold"), "Held");
export const when = (time) => h("time", { datetime: time, title: instant(time) }, date(time));
export const jobLink = ({ job, document }) =>
  h("a.name", { href: `#/jobs/${job}`, title: document }, document);
export const revisionTag = ({ revision }) => revision > 1 && h("span.muted", `revision ${revision}`);
export const failure = (message) => h("p.failure", { role: "alert" }, message);
export const note = (tone, ...children) => h(`div.note.${tone}`, children);

export function deadline(time) {
  const late = secondsSince(time) > 0;
  const text = late ? badge(`Overdue by ${age(time)}`, "bad") : `Due in ${age(time)}`;
  return h("time", { datetime: time, title: instant(time) }, text);
}

export function toast(message, tone = "good") {
  const shown = h(`div.toast.${tone}`, icon(tone === "good" ? "done" : "warning"), message);
  document.getElementById("toasts").append(shown);
  setTimeout(() => shown.remove(), tone === "good" ? 5000 : 12000);
}

/** It ignores presses while its action runs, but is not disabled, which would drop the focus. */
export function button(label, action, { tone = "plain", key, name, disabled, icon: picture } = {}) {
  const attributes = { type: "button", disabled, title: name, "aria-label": name, "aria-keyshortcuts": key };
  const hint = key && h("kbd", { "aria-hidden": "true" }, key.toUpperCase());
  const element = h(`button.${tone}`, attributes, picture && icon(picture), label, hint);
  element.addEventListener("click", async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message, "bad");
    } finally {
      element.ariaBusy = null;
    }
  });
  return element;
}

export function heading(title, subtitle, ...actions) {
  document.title = `${title} · Scanledger`;
  const text = h("div", h("h1", title), subtitle && h("p.muted", subtitle));
  return h("header.heading", text, h("div.row", actions));
}

export const field = (label, control, hint) =>
  h("div.field", h("label", h("span", label), control), hint && h("small", hint));

/** `options` are pairs of value and label. */
export const select = (attributes, options, chosen) =>
  h(
    "select",
    attributes,
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );

/** A head that begins with `#` is for a column of numbers. */
export function table(label, heads, rows) {
  const head = (text) => h(text[0] === "#" ? "th.number" : "th", { scope: "col" }, text.replace("#", ""));
  return h(
    "div.table",
    h("table", { "aria-label": label }, h("thead", h("tr", heads.map(head))), h("tbody", rows)),
  );
}

/** Pairs of name and value. Those with no value are left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

export const empty = (picture, title, text, ...actions) =>
  h("div.empty", icon(picture), h("h2", title), h("p", text), actions);

/** Fills `region` with what `make` gives: a placeholder meanwhile, and the cause if it fails. */
export async function load(region, signal, make) {
  fill(region, h("div.loading", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i")));
  try {
    const content = await make();
    if (!signal.aborted) fill(region, content);
  } catch (error) {
    if (signal.aborted) return;
    const again = error.status !== 404 && button("Try again", () => load(region, signal, make));
    fill(region, h("div.empty", icon("warning"), failure(error.message), again));
  }
}
