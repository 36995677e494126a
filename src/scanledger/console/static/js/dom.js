// Building elements. A string always becomes a text node, never markup.

const SVG = "http://www.w3.org/2000/svg";
const present = (value) => value !== null && value !== undefined && value !== false && value !== "";

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(present));
  return element;
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value === "" || present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** `h("a.button.quiet", { href }, "Open")`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const element = build(document.createElement(tag), attributes, rest);
  if (classes.length) element.classList.add(...classes);
  return element;
}

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS(SVG, tag), attributes, children);

/** Keys act only while the focus is inside `element`, and never while someone types. */
export function shortcuts(element, actions) {
  element.addEventListener("keydown", (event) => {
    const typing = event.target.closest("input, select, textarea");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

/** Gives a function whose every call aborts the signal that it gave before, so a late answer is never shown. */
export function restarter(...outer) {
  let latest;
  return () => {
    latest?.abort();
    latest = new AbortController();
    return AbortSignal.any([...outer, latest.signal]);
  };
}

/** Rejects when `signal` aborts, which ends whatever loop waits on it. */
export function pause(seconds, signal) {
  return new Promise((resolve) => setTimeout(resolve, seconds * 1000)).then(() => signal?.throwIfAborted());
}
