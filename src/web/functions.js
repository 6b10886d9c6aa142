// The table of functions.
import { $ } from "./dom.js";
import { shareText } from "./format.js";
import { noWeight } from "./stacks.js";
import { NO_ZOOM, setState } from "./state.js";
import { drawTable, sortRows } from "./table.js";
/** @import { Samples, Weight } from "./stacks.js" */
/** @import { Column, Table } from "./table.js" */

const FUNCTION_ROWS = 200;

/** @typedef {{key: string, name: string, file: string, labels: number[], self: Weight, total: Weight, lastLine: number}} FunctionSum */

/**
 * A function that calls itself counts once in the total of each stack.
 * @param {Samples} samples
 */
export function functionsOf(samples) {
  const { labels, nodeLabels, parents, wire } = samples.stacks;
  /** @type {Map<string, FunctionSum>} */
  const all = new Map();
  const ofLabels = labels.map(({ function: key }, id) => {
    const [name, file] = key.split("\n"),
      sum = all.get(key) ?? { key, name, file, labels: [], self: noWeight(), total: noWeight(), lastLine: -1 };
    sum.labels.push(id);
    all.set(key, sum);
    return sum;
  });
  for (let line = 0; line < samples.length; line++) {
    let leaf = samples.nodes[line];
    for (let levels = wire.own?.[leaf] ?? 0; levels > 0; levels--) leaf = parents[leaf];
    if (leaf) samples.addTo(ofLabels[nodeLabels[leaf]].self, line);
    for (let node = leaf; node; node = parents[node]) {
      const sum = ofLabels[nodeLabels[node]];
      if (sum.lastLine !== line) samples.addTo(sum.total, line);
      sum.lastLine = line;
    }
  }
  return [...all.values()].filter(sum => sum.lastLine >= 0);
}

/**
 * @param {Samples} samples
 * @param {"self" | "total"} part
 * @param {string} title
 * @param {string} meaning
 * @returns {Column<FunctionSum>[]}
 */
function weightColumns(samples, part, title, meaning) {
  /** @param {FunctionSum} sum */
  const change = sum => sum[part].now - sum[part].before,
    narrow = part === "self" ? "number" : "number wide";
  /** @param {FunctionSum} sum */
  const changeText = sum =>
    samples.growth(sum[part]) ? `${change(sum) > 0 ? "+" : "−"}${samples.rateText(Math.abs(change(sum)))}` : "noise";
  return [
    {
      title,
      meaning: `${meaning}, in ${samples.unit}`,
      className: "number",
      value: sum => sum[part].now,
      cell: sum => samples.rateText(sum[part].now),
    },
    samples.compared
      ? {
          title: part === "self" ? "Change" : "Δ total",
          meaning: `The change of ${part}, where sampling noise cannot explain it`,
          className: narrow,
          value: sum => (samples.growth(sum[part]) ? Math.abs(change(sum)) : -1 / (1 + sum[part].count)),
          cell: changeText,
        }
      : { title: `${title} %`, className: narrow, cell: sum => shareText(sum[part].now, samples.total.now) },
  ];
}

/**
 * @param {Samples} samples
 * @param {FunctionSum[]} functions
 * @param {?boolean[]} matches by label
 */
export function showFunctions(samples, functions, matches) {
  /** @type {Table<FunctionSum>} */
  const table = {
    columns: [
      {
        title: "Function",
        value: ({ name }) => name,
        cell: ({ name }) => name,
        bar: ({ self }) => self.now / (samples.total.now || 1),
      },
      { title: "File", className: "extra wide", value: ({ file }) => file, cell: ({ file }) => file },
      ...weightColumns(samples, "self", "Self", "Its own time"),
      ...weightColumns(samples, "total", "Total", "With all that it calls"),
    ],
    sorting: { field: "functions", usual: samples.compared ? "Change" : "Self" },
    key: ({ key }) => key,
    choose: ({ key }) => {
      setState({ view: "calls", function: key, ...NO_ZOOM });
      $("graph").focus({ preventScroll: true });
    },
  };
  const rows = sortRows(
    table,
    functions.filter(({ labels }) => !matches || labels.some(id => matches[id])),
  );
  drawTable(
    $("functions"),
    table,
    rows.slice(0, FUNCTION_ROWS),
    rows.length > FUNCTION_ROWS ? `${rows.length - FUNCTION_ROWS} more; sort or search for them` : "",
  );
}
