// Numbers and times for people. Times are in the browser's zone.
/** @import { Span, WireColumn } from "./wire.js" */

/** Each unit with its seconds, and then the same for the next smaller. @type {[string, number, string, number][]} */
const LONG_UNITS = [
  ["d", 86400, "h", 3600],
  ["h", 3600, "min", 60],
  ["min", 60, "s", 1],
];

/** @param {number} us */
export function durationText(us) {
  const seconds = Math.round(us / 1e6),
    long = LONG_UNITS.find(([, size]) => seconds >= size);
  if (!long) return us >= 999500 ? `${Number((us / 1e6).toPrecision(3))} s` : `${Number((us / 1e3).toPrecision(3))} ms`;
  const [unit, size, small, smallSize] = long,
    parts = Math.round(seconds / smallSize),
    rest = parts % (size / smallSize);
  return `${Math.floor((parts * smallSize) / size)} ${unit}${rest ? ` ${rest} ${small}` : ""}`;
}

/** @param {number} count */
export const countText = count => count.toLocaleString("en");

/** @param {number} bytes */
export function bytesText(bytes) {
  const power = Math.min(Math.max(Math.floor(Math.log2(bytes * 1.025) / 10), 0), 6);
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${power ? `${"KMGTPE"[power - 1]}i` : ""}B`;
}

/** @param {number} cpus */
export function cpusText(cpus) {
  if (cpus > 0 && cpus < 0.0005) return "<0.001";
  return cpus.toFixed(cpus >= 100 || !cpus ? 0 : cpus >= 10 ? 1 : cpus >= 0.1 ? 2 : 3);
}

/**
 * @param {WireColumn["unit"]} unit
 * @param {number} rate as rateOf() gives it
 */
export function rateText(unit, rate) {
  if (unit === "us") return cpusText(rate);
  const power = Math.min(Math.max(Math.floor(Math.log10(rate / 0.9995) / 3), 0), 6);
  return `${Number((rate / 1000 ** power).toPrecision(3))}${" kMGTPE"[power].trim()}${unit === "bytes" ? "B" : ""}/s`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function shareText(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(part && part < whole / 1000 ? 3 : 1)}%`;
}

/** @param {number} ms */
export function localText(ms) {
  return new Date(ms - new Date(ms).getTimezoneOffset() * 60e3).toISOString().slice(0, 19);
}

/** @param {number} ms */
export const dayText = ms => localText(ms).slice(0, 10);
/** @param {number} ms */
export const clockText = ms => localText(ms).slice(11);

/** @param {number} ms */
export function zoneText(ms) {
  const parts = new Intl.DateTimeFormat("en", { timeZoneName: "short" }).formatToParts(ms);
  return parts.find(part => part.type === "timeZoneName")?.value ?? "";
}

/**
 * @param {Span} span
 * @param {string} knownDay which is left out
 */
export function spanText({ start, end }, knownDay = "") {
  const last = Math.ceil(end / 1000) * 1000,
    day = dayText(start);
  const from = day === knownDay && dayText(last) === day ? clockText(start) : `${day} ${clockText(start)}`;
  return dayText(last) === day ? `${from}–${clockText(last)}` : `${from} – ${dayText(last)} ${clockText(last)}`;
}

/**
 * A few characters that stand for a long name in the address.
 * @param {string} text
 */
export function shortHash(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}

/** @param {string} path */
export const baseName = path => path.slice(path.lastIndexOf("/") + 1);
