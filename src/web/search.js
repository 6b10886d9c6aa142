// Searching the names of a graph.
/** @import { Samples } from "./stacks.js" */

/**
 * Names are full of brackets and plus signs, so the query is tried as plain text first.
 * @param {string[]} names
 * @param {string} query
 */
export function matchingNames(names, query) {
  const plain = names.map(name => name.toLowerCase().includes(query.toLowerCase()));
  try {
    const pattern = new RegExp(query, "i");
    return plain.includes(true) ? plain : names.map(name => pattern.test(name));
  } catch {
    return plain;
  }
}

/**
 * The weight of the stacks that have a match. Each counts once.
 * @param {Samples} samples
 * @param {boolean[]} matches by label
 */
export function matchedRate({ stacks, nodes, tasks, rates, length }, matches) {
  const byTask = stacks.tasks.map(({ head }) => head.some(label => matches[label]));
  const byNode = new Uint8Array(stacks.parents.length);
  let rate = 0;
  for (let node = 1; node < byNode.length; node++)
    byNode[node] = Number(matches[stacks.nodeLabels[node]]) | byNode[stacks.parents[node]];
  for (let line = 0; line < length; line++) rate += byNode[nodes[line]] || byTask[tasks[line]] ? rates[line] : 0;
  return rate;
}
