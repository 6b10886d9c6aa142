// Tables whose rows can be chosen and sorted, with the pointer or with keys.
import { element, keyedButton, refill } from "./dom.js";
import { setState, state } from "./state.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [meaning]
 * @property {string} [className]
 * @property {(row: Row) => Node | string} cell
 * @property {(row: Row) => number | string} [value] to sort by
 * @property {(row: Row) => number} [bar] from 0 to 1
 */

/**
 * @template Row
 * @typedef {object} Table
 * @property {Column<Row>[]} columns
 * @property {{field: "sort" | "processes" | "functions", usual: string}} [sorting]
 * @property {(row: Row) => string} key
 * @property {(row: Row) => boolean} [isChosen]
 * @property {(row: Row) => void} choose
 * @property {(row: Row, line: HTMLTableRowElement) => void} [finish]
 */

/**
 * @template Row
 * @param {Table<Row>} table
 */
function sortingOf({ columns, sorting }) {
  const wanted = (sorting && state[sorting.field]) ?? "",
    reversed = wanted.startsWith("-");
  const column = columns.find(each => each.value && each.title === wanted.slice(Number(reversed)));
  return column
    ? { column, reversed }
    : { column: columns.find(each => each.title === sorting?.usual), reversed: false };
}

/**
 * Numbers fall and names rise, unless that is reversed.
 * @template Row
 * @param {Table<Row>} table
 * @param {Row[]} rows
 */
export function sortRows(table, rows) {
  const { column, reversed } = sortingOf(table),
    value = column?.value;
  if (!value) return rows;
  return rows
    .map(row => ({ row, value: value(row) }))
    .sort((a, b) => {
      const order = typeof a.value === "string" ? a.value.localeCompare(String(b.value)) : Number(b.value) - a.value;
      return reversed ? -order : order;
    })
    .map(each => each.row);
}

/**
 * @template Row
 * @param {Table<Row>} table
 * @param {Column<Row>} column
 */
function headingOf(table, column) {
  const cell = element("th", { className: column.className ?? "", title: column.meaning ?? "" });
  const { column: sorted, reversed } = sortingOf(table),
    field = table.sorting?.field,
    isSorted = column === sorted;
  const sort = () => field && setState({ [field]: (isSorted && !reversed ? "-" : "") + column.title }, "replace");
  if (isSorted) cell.ariaSort = reversed === column.className?.includes("number") ? "ascending" : "descending";
  cell.append(
    field && column.value
      ? keyedButton(`sort ${column.title}`, sort, column.title, isSorted ? (reversed ? " ▴" : " ▾") : "")
      : column.title,
  );
  return cell;
}

/** @param {KeyboardEvent} event */
function moveAmongRows(event) {
  const line = event.target;
  if (!(line instanceof HTMLTableRowElement)) return;
  /** @type {Record<string, Element | null | undefined>} */
  const targets = {
    ArrowUp: line.previousElementSibling,
    ArrowDown: line.nextElementSibling,
    Home: line.parentElement?.firstElementChild,
    End: line.parentElement?.lastElementChild,
  };
  const next = targets[event.key];
  if (event.key === "Enter" || event.key === " ") line.click();
  else if (next instanceof HTMLElement) next.focus();
  else if (!(event.key in targets)) return;
  event.preventDefault();
}

/**
 * @template Row
 * @param {Table<Row>} table
 * @param {Row} row
 */
function lineOf(table, row) {
  const line = element("tr", {
    tabIndex: -1,
    ariaSelected: String(table.isChosen?.(row) ?? false),
    onclick: () => table.choose(row),
  });
  line.dataset.key = table.key(row);
  for (const { cell, className = "", bar } of table.columns) {
    const made = line.appendChild(element("td", { className: bar ? `${className} bar` : className }, cell(row)));
    if (bar) made.style.setProperty("--share", `${100 * bar(row)}%`);
    if (!className.includes("number")) made.title = made.textContent ?? "";
  }
  table.finish?.(row, line);
  return line;
}

/**
 * Tab stops at one of the rows, and the arrows reach the others.
 * @template Row
 * @param {HTMLElement} place
 * @param {Table<Row>} table
 * @param {Row[]} rows in their order
 * @param {string} rest what is left out
 */
export function drawTable(place, table, rows, rest = "") {
  const lines = rows.map(row => lineOf(table, row)),
    stop = lines.find(line => line.ariaSelected === "true") ?? lines[0];
  if (stop) stop.tabIndex = 0;
  const last = element("tr", {}, element("td", { className: "faint" }, rest));
  refill(place, [
    element("thead", {}, element("tr", {}, ...table.columns.map(column => headingOf(table, column)))),
    element("tbody", { onkeydown: moveAmongRows }, ...lines),
    element("tfoot", { hidden: !rest }, last),
  ]);
}
