import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { begin, takeNotice } from "../session.js";
import { brand } from "../shell.js";
import { failure, field } from "../widgets.js";

/** Resolves once a token was accepted. */
export function signIn(root) {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
  });
  const notice = takeNotice();
  const problem = h("div", notice && failure(notice));
  const form = h(
    "form.card",
    h("h1", "Sign in"),
    field(
      "Token",
      input,
      "Your administrator issues it. It is kept in this tab until you sign out or close it.",
    ),
    problem,
    h("button.primary", "Sign in"),
  );
  fill(root, h("main.signin", brand(), form));
  input.focus();
  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      const secret = input.value.trim();
      try {
        resolve(begin(secret, await get("me", { secret })));
      } catch (error) {
        fill(problem, failure(error.message));
        input.select();
      }
    });
  });
}
