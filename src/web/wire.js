// The JSON that src/output/page/ and json_findings.c write. Times are milliseconds since the epoch.

/** @typedef {{start: number, end: number}} Span */

/**
 * @typedef {object} WireCgroup Parents come first, and the root is its own parent.
 * @property {number} parent
 * @property {string} part the last component of its path
 * @property {string} [name] if that is not what people call it
 * @property {string} [image]
 * @property {boolean} [workload] it is a pod, a container or a VM
 * @property {boolean} [partial] the file lacks its own tasks, or a descendant
 * @property {boolean} [chosen] `typed` stands for it
 */

/**
 * @typedef {object} WireColumn A sum from the table in src/counts/columns.h. The first is CPU time.
 * @property {string} name
 * @property {string} title
 * @property {string} meaning of its rate
 * @property {"us" | "count" | "bytes"} unit
 * @property {boolean} needsWaits it is measured only while waits are timed
 */

/**
 * `measuredUs` says for how long each column was measured; with 0, the column is absent.
 *
 * `rows` has these numbers for each cgroup that did anything:
 * - twice the cgroup's index, plus one if it was removed;
 * - its figure for each place of a Usage that `given` lists; the others are 0;
 * - with `hasCulprits`, their number, and for each a key of docs/history-format.md and microseconds.
 * @typedef {Span & {elapsedUs: number, measuredUs: number[], allCpusUs: number, unattributedUs: number,
 *                   leftOutUs: number, losses: Record<string, number>, given: number[], rows: number[],
 *                   hostUse?: string}} CountSlice
 */

/**
 * @typedef {Span & {extent: Span, live: boolean, hasCulprits: boolean, filtered: boolean,
 *                   stepMs: number, host: string, notes: string, holds: string, typed: string, gaps: Span[],
 *                   columns: WireColumn[], cgroups: WireCgroup[], slices: CountSlice[], hostUse?: string}} WireCounts
 */

/**
 * Each sample is: how far its node lies beyond the last one's, its task, its count and, without a period, its value.
 * @typedef {Span & {durationUs: number, samples: number[]}} StackSlice
 */

/**
 * @typedef {object} WireStacks
 * @property {{title: string, isTime: boolean, isMemory: boolean, rateUnit: string, amount: string}} origin as in kind.h
 * @property {number} period the value of a sample, or 0
 * @property {string} by
 * @property {string} selection
 * @property {string} notes
 * @property {number[]} tasks for each: its cgroup, the label of its name, its pid and its tid
 * @property {{path: string, name: string, boxes: number[]}[]} cgroups
 * @property {number[]} nodes for each: how far before it its parent is, and its label
 * @property {number[]} [own] for each node: how many levels further out its samples' own function is, if tasks sleep
 * @property {string[]} labels a letter for the kind and the name, then lines with the file and any language's id
 * @property {StackSlice[]} slices
 * @property {StackSlice} [before]
 */

/**
 * @typedef {{command: string, stacks: ?string, cgroup: ?string, own: boolean, start: string, end: string,
 *            against: ?string, line: string}} Evidence
 * @typedef {{cgroup: string, members: string[], start: string, end: string, lasts: boolean, text: string,
 *            links: {reason: string}[], since: ?{mark: {time: string}, time_in_text: string},
 *            evidence: Evidence}} Finding
 * @typedef {{cgroup: ?string, against: ?{start: string, end: string}, findings: Finding[],
 *            steady: ?{text: string}, notes: string}} WireFindings
 * @typedef {{chart: WireCounts, detail: WireCounts, stacks: WireStacks}} WireReport
 */

/**
 * What the page holds: a profile, a report, or nothing if it is served. A large report is deflated, in base 64.
 * @typedef {{profile?: WireStacks, report?: WireReport | string, findings?: WireFindings}} Embedded
 */

export {};
