// The frame round every view: the sections, the tenant, and who is signed in.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { chooseTenant, may, me, signOut, tenant } from "./session.js";
import { button, field, select } from "./widgets.js";

const MOST_COUNTED = 100;

export const brand = () => h("div.brand", h("img", { src: "logo.svg", alt: "" }), "Scanledger");

function tenantPicker(changed) {
  if (me.tenant) return h("div.field", h("small", "Tenant"), h("strong", me.tenant));
  const onchange = ({ target }) => {
    chooseTenant(target.value);
    history.replaceState(null, "", location.hash.split(/[/?]/).slice(0, 2).join("/"));
    changed();
    target.focus();
  };
  return field(
    "Tenant",
    select(
      { onchange },
      me.tenants.map((name) => [name, name]),
      tenant(),
    ),
  );
}

async function countReviews(counter) {
  const query = { tenant: tenant(), state: "review", limit: MOST_COUNTED };
  const page = await get("jobs", { query }).catch(() => null);
  fill(counter, page?.next ? `${MOST_COUNTED - 1}+` : page?.jobs.length || null);
}

export function shell(sections, tenantChanged) {
  const [main, counter] = [h("main"), h("span.counter")];
  const link = ({ name, label }) =>
    h("a", { href: `#/${name}` }, icon(name), label, name === "review" && counter);
  const links = new Map(sections.map((section) => [section, link(section)]));
  const account = h(
    "div.account",
    h(
      "div",
      h("strong", me.principal),
      h("small", { title: `Scopes: ${me.scopes.join(", ")}` }, `Region ${me.region}`),
    ),
    button("Sign out", () => signOut()),
  );
  const side = h("header.side", brand(), h("nav", { "aria-label": "Sections" }, [...links.values()]));
  side.append(h("div.foot", tenantPicker(tenantChanged), account));
  addEventListener("decided", () => countReviews(counter));

  function show(current, view) {
    for (const [section, element] of links) element.ariaCurrent = section === current ? "page" : null;
    fill(main, view);
    view.focus();
    scrollTo(0, 0);
    if (may("review")) countReviews(counter);
  }

  return { element: h("div.shell", side, main), show };
}
