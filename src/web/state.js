// All that the reader has chosen is in the address, so Back and a pasted link work.
/** @import { Span } from "./wire.js" */

/**
 * Each is absent or not empty.
 * @typedef {object} State
 * @property {string} [last] seconds up to the present, which the page then follows
 * @property {string} [window] a span, as "START-END"
 * @property {string} [selection] likewise
 * @property {string} [against] likewise
 * @property {string} [about] the cgroup whose findings are shown
 * @property {string} [cgroup] a path, or whatever else a command takes
 * @property {string} [own] without its descendants
 * @property {string} [pid]
 * @property {string} [find] in the tree
 * @property {string} [toggled] its rows that are not open or closed as usual
 * @property {string} [sort] its column, after a "-" if that is reversed
 * @property {string} [processes] the same for the processes
 * @property {string} [functions] and for the functions
 * @property {string} [view]
 * @property {string} [function] whose callers and callees are shown
 * @property {string} [search]
 * @property {string} [zoom]
 * @property {string} [callers] the zoom of that graph
 */

/** What belongs to one graph, and means nothing in another. */
export const NO_ZOOM = { zoom: "", callers: "" };
/** The last that a Date can print with a year of four digits. */
const LATEST_MS = 253e12;

/** @returns {State} */
const stateInAddress = () =>
  Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value));

/** @type {State} */
export let state = stateInAddress();
let onStateChange = () => {};

/** @param {() => void} listener */
export function followState(listener) {
  onStateChange = listener;
  addEventListener("popstate", () => {
    state = stateInAddress();
    listener();
  });
}

/**
 * The address after a change. An empty value removes its field.
 * @param {State} change
 */
export function addressWith(change) {
  const fields = Object.entries({ ...state, ...change }).filter(([, value]) => value);
  return `#${new URLSearchParams(fields).toString().replaceAll("%2F", "/")}`;
}

/**
 * @param {State} change
 * @param {"push" | "replace"} how Back skips what was replaced
 */
export function setState(change, how = "push") {
  const address = addressWith(change);
  if (address === (location.hash || "#")) return;
  history[how === "push" ? "pushState" : "replaceState"](null, "", address);
  state = stateInAddress();
  onStateChange();
}

/** @param {string} cgroup */
export function chooseCgroup(cgroup) {
  setState({ cgroup, own: "", pid: "", function: "", ...NO_ZOOM });
}

/** @param {Span} span */
export const writeSpan = ({ start, end }) => `${Math.round(start)}-${Math.round(end)}`;

/**
 * @param {string | undefined} text
 * @returns {?Span}
 */
export function readSpan(text) {
  const [start, end] = (text ?? "").split("-").map(Number);
  return start >= 0 && end > start && end < LATEST_MS ? { start, end } : null;
}
