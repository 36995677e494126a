// Codes, times and sizes as people read them.

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const SECOND = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const SPANS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
  ["ms", 0.001],
];
const SIZES = [
  ["GB", 1e9],
  ["MB", 1e6],
  ["kB", 1e3],
  ["B", 1],
];

function scaled(value, units) {
  const [unit, size] = units.find(([, least]) => value >= least) ?? units.at(-1);
  const amount = value / size;
  return `${amount.toLocaleString(undefined, { maximumFractionDigits: amount < 10 ? 1 : 0 })} ${unit}`;
}

export const span = (seconds) => (seconds ? scaled(seconds, SPANS) : "0");
export const bytes = (size) => scaled(size, SIZES);
export const date = (time) => DATE.format(new Date(time));
export const instant = (time) => SECOND.format(new Date(time));
export const secondsSince = (time) => (Date.now() - new Date(time)) / 1000;
export const age = (time) => span(Math.max(1, Math.round(Math.abs(secondsSince(time)))));
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(share * 100)}%`;

/** `field-missing` and `HoldPlaced` become "Field missing" and "Hold placed". */
export function words(code) {
  const plain = code.replace(/(?<=[a-z])(?=[A-Z])|[-_]/g, " ").toLowerCase();
  return plain
    .replace(/^./, (first) => first.toUpperCase())
    .replace(/\b(pdf|ocr)\b/gi, (name) => name.toUpperCase());
}
