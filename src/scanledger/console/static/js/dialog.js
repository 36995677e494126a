// Asking before an act, and for its reason.

import { fill, h } from "./dom.js";
import { words } from "./format.js";
import { CODE_PATTERN } from "./vocabulary.js";
import { failure } from "./widgets.js";

export const CODE_RULE = "Letters, digits and . _ : - with no spaces.";

export const codeInput = (attributes) =>
  h("input", {
    pattern: CODE_PATTERN,
    title: CODE_RULE,
    autocomplete: "off",
    spellcheck: "false",
    ...attributes,
  });

/** Gives the form a `reason`. None is chosen in advance, so it is always someone's own word. */
export function reasonChoice(codes) {
  const radio = (value) => h("input", { type: "radio", name: "reason", value, required: true });
  const other = radio("");
  const typed = codeInput({ "aria-label": "Your own code", placeholder: "ticket-4182" });
  typed.addEventListener("input", () => Object.assign(other, { value: typed.value, checked: true }));
  const choices = h(
    "fieldset.reasons",
    h("legend", "Reason"),
    codes.map((code) => h("label", radio(code), words(code))),
    h("div.row", h("label", other, "Another"), typed),
    h("small", "It stays on the log for good, even after erasure, so it is a code and names nobody."),
  );
  choices.addEventListener("input", () => {
    typed.required = other.checked;
    if (!other.checked) typed.value = "";
  });
  return choices;
}

/** Resolves to what `act` makes of the form's values, or to undefined if the user backs out. */
export function ask({ title, body, confirm, tone = "primary", act }) {
  const problem = h("div");
  const cancel = h("button.plain", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const submit = h(`button.${tone}`, confirm);
  const form = h("form", h("h2", { id: "asking" }, title), body, problem, h("footer", cancel, submit));
  const dialog = h("dialog", { "aria-labelledby": "asking" }, form);
  let outcome;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (cancel.disabled) return;
    [cancel.disabled, submit.ariaBusy] = [true, "true"];
    try {
      outcome = await act(Object.fromEntries(new FormData(form)));
      dialog.close();
    } catch (error) {
      fill(problem, failure(error.message));
    }
    [cancel.disabled, submit.ariaBusy] = [false, null];
  });
  dialog.addEventListener("cancel", (event) => cancel.disabled && event.preventDefault());
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(outcome);
    });
  });
}
