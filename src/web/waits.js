// Who delayed the chosen cgroup, and whom it delayed.
import { FIRST_CGROUP_KEY, LEFT_OUT, titleOf } from "./counts.js";
import { $ } from "./dom.js";
import { durationText, shareText } from "./format.js";
import { chooseCgroup, setState, state } from "./state.js";
import { drawTable } from "./table.js";
/** @import { Totals } from "./counts.js" */

export const ABSENT = "It is not in this file, or did nothing in this window.";
const WAIT_ROWS = 6;
/** @type {Record<number, string>} */
const CULPRIT_KINDS = {
  1: "an idle CPU, waking up",
  2: "a CPU quota",
  3: "tasks of unknown cgroups",
  5: "the hypervisor",
};

/** @typedef {{name: string, path: string, us: number}} Party */

/** @param {number} key */
const cgroupOfKey = key => (key < FIRST_CGROUP_KEY ? -1 : (key - FIRST_CGROUP_KEY) >> 1);

/**
 * @param {string} id
 * @param {Party[]} parties
 * @param {string} ifNone
 */
function drawParties(id, parties, ifNone) {
  const total = parties.reduce((sum, { us }) => sum + us, 0),
    ranked = parties.filter(({ us }) => us).sort((a, b) => b.us - a.us);
  $(id).hidden = !total;
  $(`${id}-note`).textContent = total ? "" : ifNone;
  drawTable(
    $(id),
    {
      columns: [
        { title: "Cgroup", cell: ({ name }) => name, bar: ({ us }) => us / total },
        { title: "Share", className: "number", cell: ({ us }) => shareText(us, total) },
        { title: "Waiting", className: "number", cell: ({ us }) => durationText(us) },
      ],
      key: ({ name, path }) => path + name,
      choose: ({ path }) =>
        path === "/" ? setState({ cgroup: path, own: "1", pid: "", zoom: "" }) : path && chooseCgroup(path),
    },
    ranked.slice(0, WAIT_ROWS),
    ranked.length > WAIT_ROWS ? `and ${ranked.length - WAIT_ROWS} more` : "",
  );
}

/**
 * @param {Totals} totals
 * @param {?Uint8Array} inside
 * @returns {Party[]}
 */
function culpritsOf({ counts, culprits }, inside) {
  /** @type {Map<number, number>} */
  const sums = new Map();
  culprits.forEach((own, id) => {
    for (const [key, us] of !inside || inside[id] ? own : []) sums.set(key, (sums.get(key) ?? 0) + us);
  });
  return [...sums].map(([key, us]) => {
    const cgroup = counts.cgroups[cgroupOfKey(key)];
    if (!cgroup) return { name: CULPRIT_KINDS[key], path: "", us };
    if (cgroup.path === LEFT_OUT) return { name: "cgroups that are not in this file", path: "", us };
    const name = key % 2 ? `${cgroup.id ? cgroup.name : ""}/* (small ones)` : titleOf(cgroup);
    return {
      name: inside?.[cgroup.id] ? `${name} (its own tasks)` : name,
      path: key % 2 && !cgroup.id ? "" : cgroup.path,
      us,
    };
  });
}

/**
 * @param {Totals} totals
 * @param {?Uint8Array} inside
 * @returns {Party[]}
 */
function victimsOf({ counts, culprits, own }, inside) {
  return counts.cgroups
    .filter(({ id }) => !inside?.[id])
    .map(cgroup => {
      let us = inside ? 0 : own[cgroup.id][counts.wait];
      for (const [key, amount] of inside ? culprits[cgroup.id] : [])
        us += inside?.[cgroupOfKey(key)] && !(key % 2 && state.own) ? amount : 0;
      return { name: titleOf(cgroup), path: cgroup.path, us };
    });
}

/**
 * Whether some of the delays that it caused can be hidden among an ancestor's small descendants.
 * @param {Totals} totals
 * @param {string[]} paths
 */
function mayBeFolded({ counts, culprits }, paths) {
  const folded = new Set(culprits.flatMap(own => [...own.keys()].filter(key => key >= FIRST_CGROUP_KEY && key % 2)));
  return [...folded]
    .map(key => counts.cgroups[cgroupOfKey(key)])
    .some(({ id, path }) => paths.some(each => each.startsWith(id ? `${path}/` : "/")));
}

/**
 * @param {Totals} totals
 * @param {string[]} paths that are chosen
 * @param {string} name of those; empty for the host
 * @param {?("some" | "all")} lacking of their figures, in a file
 */
export function showWaits(totals, paths, name, lacking) {
  const inside = name ? totals.counts.within(paths, Boolean(state.own)) : null;
  const untimed = !totals.measuredUs[totals.counts.wait] && "Waits were not timed; run the daemon without --no-waits.";
  $("culprits-title").textContent = name ? `Who delayed ${name}` : "Who held the CPU while others waited";
  $("victims-title").textContent = name ? "Whom it delayed" : "Who waited";
  const absent = lacking === "all" && ABSENT;
  drawParties(
    "culprits",
    culpritsOf(totals, inside),
    untimed || absent || "Nobody kept it from a CPU in this time. Select another, or choose another cgroup.",
  );
  drawParties("victims", victimsOf(totals, inside), untimed || "Nobody.");
  if (untimed) return;
  if (lacking === "some") $("culprits-note").textContent = "The waiting of its other parts is not in this file.";
  if (totals.counts.wire.filtered) $("victims-note").textContent = "Other cgroups' waiting is not in this file.";
  else if (name && mayBeFolded(totals, paths))
    $("victims-note").textContent = "Its smallest delays may be missing, as those are summed by parent.";
}
