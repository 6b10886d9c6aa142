// A profile, and the samples of it that are being looked at.
import { spanOf } from "./counts.js";
import { baseName, bytesText, countText, cpusText, durationText } from "./format.js";
import { languageOf } from "./languages.js";
/** @import { StackSlice, WireStacks } from "./wire.js" */

/**
 * @typedef {{text: string, kind: string, name: string, file: string, language: number, function: string}} Label
 * @typedef {{cgroup: WireStacks["cgroups"][number], comm: number, pid: number, tid: number, head: number[]}} Task
 */

/**
 * Each weight is a rate: CPUs, blocked threads, or events a second.
 * @typedef {{now: number, before: number, count: number, countBefore: number}} Weight
 */

/** @returns {Weight} */
export const noWeight = () => ({ now: 0, before: 0, count: 0, countBefore: 0 });

/**
 * A function is the same whether it was inlined or not, and wherever its file is.
 * @param {string} text
 * @returns {Label}
 */
function labelOf(text) {
  const [name, file, language = 0] = text.slice(1).split("\n");
  const plain = `${name.replace(/_\[i]$/, "")}\n${baseName(file)}`;
  return { text, kind: text[0], name, file, language: Number(language), function: plain };
}

export class Stacks {
  /**
   * @param {WireStacks} wire
   * @param {string} by "process" and "thread" add those levels
   */
  constructor(wire, by = "") {
    const count = wire.nodes.length / 2;
    this.wire = wire;
    this.labels = wire.labels.map(labelOf);
    this.parents = Int32Array.from({ length: count }, (_, node) => node - wire.nodes[2 * node]);
    this.nodeLabels = Int32Array.from({ length: count }, (_, node) => wire.nodes[2 * node + 1]);
    this.tasks = this.#readTasks(by);
    this.languages = this.labels.map(languageOf);
    /** Each node's children are `children` from its `firstChild` up to the next node's. */
    this.firstChild = new Int32Array(count + 1);
    this.children = new Int32Array(count);
    /** Its place in a walk that takes each subtree whole. */
    this.ranks = new Int32Array(count);
    this.#link(count);
  }

  /**
   * @param {string} by
   * @returns {Task[]}
   */
  #readTasks(by) {
    /** @type {Map<string, number>} */
    const added = new Map();
    /** @param {string} name */
    const level = name =>
      added.get(name) ?? added.set(name, this.labels.push(labelOf(`p${name}\n`)) - 1).get(name) ?? 0;
    return Array.from({ length: this.wire.tasks.length / 4 }, (_, n) => {
      const [index, comm, pid, tid] = this.wire.tasks.slice(4 * n, 4 * n + 4),
        cgroup = this.wire.cgroups[index];
      const head = [
        ...cgroup.boxes,
        ...(pid && (by === "process" || by === "thread") ? [level(`pid ${pid}`)] : []),
        comm,
        ...(pid && by === "thread" ? [level(`tid ${tid}`)] : []),
      ];
      return { cgroup, comm, pid, tid, head };
    });
  }

  /**
   * Parents come before their children, so plain loops do, however deep a stack is.
   * @param {number} count
   */
  #link(count) {
    const { parents, firstChild, children, ranks } = this,
      sizes = new Int32Array(count).fill(1);
    for (let node = count - 1; node > 0; node--) {
      sizes[parents[node]] += sizes[node];
      firstChild[parents[node] + 1]++;
    }
    for (let node = 0; node < count; node++) firstChild[node + 1] += firstChild[node];
    const filled = firstChild.slice(),
      nextRank = new Int32Array(count).fill(1);
    for (let node = 1; node < count; node++) {
      children[filled[parents[node]]++] = node;
      ranks[node] = ranks[parents[node]] + nextRank[parents[node]];
      nextRank[parents[node]] += sizes[node];
    }
  }

  /**
   * The child of `node` that `descendant` is, or lies below.
   * @param {number} node
   * @param {number} descendant
   */
  childToward(node, descendant) {
    const { children, ranks } = this,
      rank = ranks[descendant];
    let low = this.firstChild[node],
      high = this.firstChild[node + 1];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (ranks[children[middle]] <= rank) low = middle;
      else high = middle;
    }
    return children[low];
  }
}

/** @param {StackSlice[]} slices */
const sampledUs = slices => slices.reduce((sum, slice) => sum + slice.durationUs, 0);

/** Lines of samples, each with one stack and one task. Those of the window before come last. */
export class Samples {
  /**
   * @param {Stacks} stacks
   * @param {StackSlice[]} now
   * @param {?StackSlice[]} before
   * @param {(task: Task) => boolean} takes
   */
  constructor(stacks, now, before, takes) {
    const room = [...now, ...(before ?? [])].reduce((sum, slice) => sum + Math.ceil(slice.samples.length / 3), 0);
    this.stacks = stacks;
    this.span = spanOf(now);
    this.spanBefore = before && spanOf(before);
    this.durationUs = sampledUs(now);
    this.durationBeforeUs = sampledUs(before ?? []);
    this.compared = Boolean(before);
    this.nodes = new Int32Array(room);
    this.tasks = new Int32Array(room);
    this.counts = new Float64Array(room);
    this.rates = new Float64Array(room);
    this.length = 0;
    const taken = stacks.tasks.map(takes);
    this.#add(now, taken);
    this.firstBefore = this.length;
    this.#add(before ?? [], taken);
    this.total = noWeight();
    for (let line = 0; line < this.length; line++) this.addTo(this.total, line);
  }

  /**
   * @param {StackSlice[]} slices
   * @param {boolean[]} taken
   */
  #add(slices, taken) {
    const { period, origin } = this.stacks.wire,
      unit = (sampledUs(slices) || 1) * (origin.isTime ? 1e3 : 1e-6);
    for (const { samples } of slices)
      for (let at = 0, node = 0; at < samples.length; at += period ? 3 : 4) {
        node += samples[at];
        if (!taken[samples[at + 1]]) continue;
        this.nodes[this.length] = node;
        this.tasks[this.length] = samples[at + 1];
        this.counts[this.length] = samples[at + 2];
        this.rates[this.length++] = (period ? period * samples[at + 2] : samples[at + 3]) / unit;
      }
  }

  /**
   * @param {Weight} weight
   * @param {number} line
   */
  addTo(weight, line) {
    if (line < this.firstBefore) {
      weight.now += this.rates[line];
      weight.count += this.counts[line];
    } else {
      weight.before += this.rates[line];
      weight.countBefore += this.counts[line];
    }
  }

  /**
   * From -1 for what has gone to 1 for what is new; 0 where sampling noise can explain the change.
   * @param {Weight} weight
   */
  growth({ now, before, count, countBefore }) {
    // Samples of blocked time differ in their values, so there a box goes by its own.
    const like = this.stacks.wire.origin.amount && now && before ? { now, before, count, countBefore } : this.total,
      all = count + countBefore;
    // How many samples one CPU gives on each side.
    const [yields, yielded] =
      like.now && like.before
        ? [like.count / like.now, like.countBefore / like.before]
        : [this.durationUs, this.durationBeforeUs];
    const chance = yields / (yields + yielded);
    return Math.abs(count - all * chance) - 0.5 < 2 * Math.sqrt(all * chance * (1 - chance))
      ? 0
      : (now - before) / (now + before);
  }

  get unit() {
    return this.stacks.wire.origin.rateUnit;
  }

  /** @param {number} rate */
  rateText(rate) {
    if (this.stacks.wire.origin.isMemory) return bytesText(rate);
    return this.stacks.wire.origin.isTime ? cpusText(rate) : rate.toLocaleString("en", { notation: "compact" });
  }

  /** @param {Weight} weight */
  amountText({ now, before, count, countBefore }) {
    const samples = `${countText(count)} sample${count === 1 ? "" : "s"}`;
    const { isTime, amount } = this.stacks.wire.origin,
      sum = now * this.durationUs;
    if (amount && !this.compared) return `${isTime ? durationText(sum) : this.rateText(sum / 1e6)} ${amount}`;
    if (!this.compared) return `${this.rateText(now)} ${this.unit}, ${samples}`;
    return `${this.rateText(now)} ${this.unit} now, ${this.rateText(before)} before (${samples} against ${countText(countBefore)})`;
  }
}
