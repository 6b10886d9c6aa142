// The samples as a tree of boxes, read from either end of their stacks or from one function.
// A box gets its children only when it is wide enough to see, which bounds the work by the screen.
import { noWeight } from "./stacks.js";
/** @import { Samples, Weight } from "./stacks.js" */

/** A place in a stack is a node, or one of these: the start, and below that each level of the task. */
const AT_START = -1,
  AT_END = -0x7fffffff;

/**
 * @typedef {Weight & {label: number, parent: ?Box, depth: number, offset: number, first: number, end: number,
 *                     children: ?Box[]}} Box its lines are those from `first` up to `end` in the tree's order
 */

/** @param {Weight} weight */
export const widthOf = ({ now, before }) => now + before;

/**
 * For each node, the outermost one at or above it that is this function; or 0.
 * @param {Samples} samples
 * @param {string} name
 */
function outermostCalls({ stacks: { labels, nodeLabels, parents } }, name) {
  const calls = new Int32Array(parents.length),
    matches = labels.map(label => label.function === name);
  for (let node = 1; node < parents.length; node++)
    calls[node] = calls[parents[node]] || (matches[nodeLabels[node]] ? node : 0);
  return calls;
}

export class BoxTree {
  /**
   * @param {Samples} samples
   * @param {boolean} outward from callees to their callers
   * @param {string} from a function; otherwise it takes whole stacks
   */
  constructor(samples, outward, from = "") {
    const calls = from ? outermostCalls(samples, from) : null;
    this.samples = samples;
    this.outward = outward;
    this.lines = Int32Array.from({ length: samples.length }, (_, line) => line).filter(
      line => !calls || calls[samples.nodes[line]],
    );
    /** How far each line has been read, by its number. */
    this.places = new Int32Array(samples.length).map((_, line) => (calls ? calls[samples.nodes[line]] : AT_START));
    this.labelsAhead = new Int32Array(samples.length);
    this.spare = new Int32Array(this.lines.length);
    /** @type {Box} */
    this.root = {
      ...noWeight(),
      label: calls && this.lines.length ? samples.stacks.nodeLabels[this.places[this.lines[0]]] : 0,
      parent: null,
      depth: 0,
      offset: 0,
      first: 0,
      end: this.lines.length,
      children: null,
    };
    for (const line of this.lines) samples.addTo(this.root, line);
  }

  /**
   * Moves a line on by one box, and returns that one's label, or AT_END.
   * @param {number} line
   */
  #advance(line) {
    const { stacks, nodes, tasks } = this.samples,
      place = this.places[line],
      leaf = nodes[line];
    let next;
    if (this.outward) {
      if (place < AT_START) return AT_END;
      next = place === AT_START ? leaf : stacks.parents[place];
      this.places[line] = next || AT_START - 1;
      return next ? stacks.nodeLabels[next] : stacks.tasks[tasks[line]].comm;
    }
    const { head } = stacks.tasks[tasks[line]];
    if (place < 0 && AT_START - place < head.length) return head[AT_START - this.places[line]--];
    if (Math.max(place, 0) === leaf) return AT_END;
    this.places[line] = next = stacks.childToward(Math.max(place, 0), leaf);
    return stacks.nodeLabels[next];
  }

  /** @param {Box} box */
  childrenOf(box) {
    return (box.children ??= this.#split(box));
  }

  /** @param {Box} box */
  #split(box) {
    const { lines, labelsAhead, samples, spare } = this,
      { labels } = samples.stacks;
    /** @type {Map<number, Box>} */
    const byLabel = new Map();
    /** @type {Box | undefined} */
    let child;
    for (let at = box.first; at < box.end; at++) {
      const line = lines[at],
        label = (labelsAhead[line] = this.#advance(line));
      if (child?.label !== label) child = byLabel.get(label);
      if (!child) {
        child = {
          now: 0,
          before: 0,
          count: 0,
          countBefore: 0,
          label,
          parent: box,
          depth: box.depth + 1,
          offset: 0,
          first: 0,
          end: 0,
          children: null,
        };
        byLabel.set(label, child);
      }
      samples.addTo(child, line);
      child.end++;
    }
    const children = [...byLabel.values()].filter(each => each.label !== AT_END),
      ended = byLabel.get(AT_END);
    children.sort(
      this.outward
        ? (a, b) => widthOf(b) - widthOf(a)
        : (a, b) => (labels[a.label].name < labels[b.label].name ? -1 : 1),
    );
    let { first, offset } = box;
    for (const each of ended ? [...children, ended] : children) {
      [each.first, each.end, first] = [first, first, first + each.end];
      each.offset = offset;
      offset += widthOf(each);
    }
    spare.set(lines.subarray(box.first, box.end));
    for (let at = 0; at < box.end - box.first; at++) {
      if (child?.label !== labelsAhead[spare[at]]) child = byLabel.get(labelsAhead[spare[at]]);
      if (child) lines[child.end++] = spare[at];
    }
    return children;
  }
}
