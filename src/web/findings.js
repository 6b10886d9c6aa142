// What `cgprofd explain` found, each as a link to its evidence.
import { $, element, refill } from "./dom.js";
import { clockText, dayText, spanText } from "./format.js";
import { NO_ZOOM, addressWith, setState, state, writeSpan } from "./state.js";
/** @import { State } from "./state.js" */
/** @import { Evidence, Finding, WireFindings } from "./wire.js" */

/**
 * Where the page has a finding's evidence, if it does. Its stacks and its culprits are only those of the CPU.
 * @param {Finding} finding
 */
function placeOf({ evidence: { command, stacks }, links }) {
  if (command === "profile" && stacks === "running") return { section: "stacks", title: "See the functions" };
  if (command === "blame" && links.at(-1)?.reason === "cpu") return { section: "waits", title: "See who delayed it" };
  return null;
}

/**
 * @param {Evidence} evidence
 * @returns {State}
 */
function stateOfEvidence({ cgroup, own, start, end, against }) {
  const span = { start: Date.parse(start), end: Date.parse(end) },
    before = Date.parse(against ?? "");
  return {
    selection: writeSpan(span),
    cgroup: cgroup ?? "",
    own: own ? "1" : "",
    pid: "",
    view: against ? "functions" : "",
    against: against ? writeSpan({ start: before, end: before + span.end - span.start }) : "",
    function: "",
    search: "",
    ...NO_ZOOM,
  };
}

/**
 * @param {Finding} finding
 * @param {string} knownDay
 */
function findingItem(finding, knownDay) {
  const { cgroup, members, start, end, lasts, since, evidence } = finding,
    span = { start: Date.parse(start), end: Date.parse(end) },
    place = placeOf(finding);
  const change = stateOfEvidence(
    place ? evidence : { ...evidence, cgroup: members[0] ?? cgroup, own: false, against: null },
  );
  const { section, title } = place ?? { section: "cgroups", title: "See that time" };
  // The time of a mark is in the daemon's zone, and all others on the page are in the browser's.
  const text = since ? finding.text.replace(since.time_in_text, clockText(Date.parse(since.mark.time))) : finding.text;
  const began = `since ${dayText(span.start) === knownDay ? "" : `${dayText(span.start)} `}${clockText(span.start)}`;
  const link = element(
    "a",
    { href: addressWith(change) },
    element("time", {}, lasts ? began : spanText(span, knownDay)),
    element("span", {}, `${text} `, element("em", {}, `${title} ›`)),
  );
  link.dataset.key = `${evidence.cgroup} ${start}`;
  if (change.selection === state.selection && change.cgroup === (state.cgroup ?? "")) link.ariaCurrent = "true";
  link.onclick = event => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    setState(change);
    $(section).dataset.wanted = "";
  };
  if (place) return element("li", {}, link);
  return element(
    "li",
    {},
    link,
    element("p", { className: "faint" }, "The evidence: ", element("code", {}, evidence.line)),
  );
}

/**
 * @param {WireFindings} wire
 * @param {string} knownDay
 */
export function showFindings({ findings, steady, notes }, knownDay) {
  refill(
    $("finding-list"),
    steady ? [element("li", {}, steady.text)] : findings.map(finding => findingItem(finding, knownDay)),
  );
  $("finding-notes").textContent = notes.trim();
}
