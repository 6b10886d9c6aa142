// The processes that the samples of the selection came from.
import { $ } from "./dom.js";
import { shareText } from "./format.js";
import { NO_ZOOM, setState, state } from "./state.js";
import { drawTable, sortRows } from "./table.js";
/** @import { Samples, Task } from "./stacks.js" */
/** @import { Table } from "./table.js" */

const PROCESS_ROWS = 100;

/** @typedef {{key: string, task: Task, naming: number, rate: number, leaves: Map<number, number>}} Process */

/**
 * A process has the name of its first thread, or else of its busiest. Nameless code counts for its caller.
 * @param {Samples} samples
 */
export function processesOf({ stacks, tasks, nodes, rates, firstBefore }) {
  /** @type {Map<string, Process>} */
  const all = new Map(),
    ofTasks = new Float64Array(stacks.tasks.length);
  const processes = stacks.tasks.map(task => {
    const key = `${task.pid} ${task.cgroup.path}`,
      process = all.get(key) ?? { key, task, naming: 0, rate: 0, leaves: new Map() };
    all.set(key, process);
    return process;
  });
  for (let line = 0; line < firstBefore; line++) {
    const { leaves } = processes[tasks[line]];
    let node = nodes[line];
    while (stacks.parents[node] && stacks.labels[stacks.nodeLabels[node]].kind === "?") node = stacks.parents[node];
    const label = stacks.nodeLabels[node];
    ofTasks[tasks[line]] += rates[line];
    if (nodes[line]) leaves.set(label, (leaves.get(label) ?? 0) + rates[line]);
  }
  stacks.tasks.forEach((task, n) => {
    const process = processes[n],
      naming = ofTasks[n] * (task.tid === task.pid ? 1e12 : 1);
    process.rate += ofTasks[n];
    if (naming > process.naming) Object.assign(process, { task, naming });
  });
  return [...all.values()].filter(({ rate }) => rate);
}

/**
 * @param {Samples} samples
 * @param {Process[]} processes
 */
export function showProcesses(samples, processes) {
  const { labels } = samples.stacks,
    rateTitle = samples.unit === "CPUs" ? "CPUs" : "Rate";
  /** @param {Process} process */
  const nameOf = ({ task }) => (task.pid ? labels[task.comm].name : "small processes");
  /** @param {Process} process */
  const hottest = ({ leaves }) =>
    labels[[...leaves].reduce((best, each) => (each[1] > best[1] ? each : best), [-1, 0])[0]]?.name ?? "";
  /** @type {Table<Process>} */
  const table = {
    columns: [
      { title: "PID", className: "number", value: ({ task }) => task.pid, cell: ({ task }) => String(task.pid || "") },
      { title: "Name", value: nameOf, cell: nameOf, bar: ({ rate }) => rate / samples.total.now },
      {
        title: "Cgroup",
        className: "extra wide",
        value: ({ task }) => task.cgroup.name,
        cell: ({ task }) => task.cgroup.name,
      },
      { title: "Hottest function", className: "extra", cell: hottest },
      {
        title: rateTitle,
        meaning: "From the samples",
        className: "number",
        value: ({ rate }) => rate,
        cell: ({ rate }) => samples.rateText(rate),
      },
      { title: "Share", className: "number wide", cell: ({ rate }) => shareText(rate, samples.total.now) },
    ],
    sorting: { field: "processes", usual: rateTitle },
    key: ({ key }) => key,
    isChosen: ({ task }) => String(task.pid) === state.pid,
    choose: ({ task }) =>
      setState({ pid: task.pid && String(task.pid) !== state.pid ? String(task.pid) : "", ...NO_ZOOM }),
  };
  drawTable(
    $("process-table"),
    table,
    sortRows(table, processes).slice(0, PROCESS_ROWS),
    processes.length > PROCESS_ROWS ? `and ${processes.length - PROCESS_ROWS} more` : "",
  );
}
