// A chart of each column, and one of IPC, on one time axis.
import { CPU, addUsage, ipcOf, rateOf } from "./counts.js";
import { $, element, keyedButton, refill, swatch } from "./dom.js";
import { countText, durationText, rateText } from "./format.js";
import { drawAxis, drawChart } from "./plots.js";
import { seriesOf } from "./series.js";
import { chooseCgroup, setState, state } from "./state.js";
/** @import { Counts } from "./counts.js" */
/** @import { Axis, Band } from "./plots.js" */
/** @import { Series } from "./series.js" */

const TIP_SERIES = 6;
const NOT_IN_FILE = "not in this file";

/**
 * Makes a chart's figure if it has none yet, and writes its caption. Returns its canvas if it is to be drawn.
 * @param {string} name
 * @param {string} title
 * @param {string} meaning
 * @param {string | false} missing why there is nothing to draw
 */
function captionChart(name, title, meaning, missing) {
  const id = `chart-${name}`;
  if (!$(id)) $("axis").before(element("figure", {}, element("figcaption", {}), element("canvas", { id })));
  const canvas = /** @type {HTMLCanvasElement} */ ($(id));
  canvas.previousElementSibling?.replaceChildren(element("b", {}, title), missing || meaning);
  canvas.hidden = Boolean(missing);
  return missing ? null : canvas;
}

export class Charts {
  /**
   * @param {Counts} counts
   * @param {string[]} paths that are chosen
   * @param {string} name of those; empty for the host
   */
  constructor(counts, paths, name) {
    const { start, end, extent, slices, gaps } = counts.wire;
    this.counts = counts;
    this.name = name;
    this.lacking = name ? counts.lacking(paths, Boolean(state.own)) : counts.wire.filtered ? "some" : null;
    /** @type {Axis} */
    this.axis = { span: { start: Math.min(Math.max(start, extent.start), end - 1), end }, slices, gaps };
    this.series = seriesOf(counts, name ? counts.within(paths, Boolean(state.own)) : null);
    /** For each column, a band for each series. */
    this.bands = counts.wire.columns.map((_, place) => this.series.map(each => this.#band(each, place)));
    this.ipc = slices.map((_, n) => {
      const sum = counts.noUsage();
      for (const { chosen } of this.series) addUsage(sum, chosen[n]);
      return ipcOf(sum);
    });
  }

  /**
   * CPU time is shown for the neighbours too, and all else only for the chosen cgroups.
   * @param {Series} series
   * @param {number} place
   * @returns {Band}
   */
  #band({ colour, all, chosen }, place) {
    const column = this.counts.wire.columns[place],
      usages = place === CPU ? all : chosen;
    return {
      colour,
      values: this.axis.slices.map(({ measuredUs }, n) => rateOf(column, usages[n][place], measuredUs[place])),
    };
  }

  /** @param {number} place */
  #whyMissing(place) {
    /** @param {number} at */
    const measured = at => this.axis.slices.some(({ measuredUs }) => measuredUs[at]);
    if (this.lacking === "all") return NOT_IN_FILE;
    if (this.counts.wire.columns[place].needsWaits && !measured(this.counts.wait))
      return "not timed, as the daemon ran with --no-waits";
    if (!measured(place)) return "not measured in this window";
    return !this.bands[place].some(({ values }) => values.some(Boolean)) && "none in this window";
  }

  draw() {
    const { axis, name, lacking } = this,
      { columns } = this.counts.wire,
      last = axis.slices[axis.slices.length - 1];
    const whose = `${name ? ` in ${name}` : ""}${lacking === "some" ? ", as far as it is in this file" : ""}`;
    const canvases = columns.map((column, place) =>
      place === CPU
        ? captionChart(
            "cpu",
            column.title,
            `${column.meaning}, of ${Math.round(last.allCpusUs / (last.elapsedUs || 1))}`,
            false,
          )
        : captionChart(column.name, column.title + whose, column.meaning, this.#whyMissing(place)),
    );
    const ipc = captionChart(
      "ipc",
      `IPC${whose}`,
      "instructions for each cycle",
      lacking === "all"
        ? NOT_IN_FILE
        : !this.counts.hasIpc && "not measured; it needs a PMU, and the events cycles and instructions",
    );
    columns.forEach(({ unit }, place) => {
      const canvas = canvases[place];
      if (canvas) drawChart(canvas, axis, this.bands[place], { least: unit === "us" ? 0.1 : 1, unit });
    });
    if (ipc)
      drawChart(ipc, axis, [{ colour: this.series[0]?.colour ?? "gray", values: this.ipc }], { least: 1, line: true });
    drawAxis(/** @type {HTMLCanvasElement} */ ($("axis")), axis);
    this.#drawLegend();
    $("chart-notes").textContent = this.#notes().filter(Boolean).join("\n");
  }

  #drawLegend() {
    refill(
      $("series"),
      this.series.map(({ name, cgroup, colour }) => {
        if (!cgroup) return element("span", {}, swatch(colour), name);
        const choose =
          cgroup === "/" ? () => setState({ cgroup, own: "1", pid: "", zoom: "" }) : () => chooseCgroup(cgroup);
        return Object.assign(keyedButton(cgroup, choose, swatch(colour), name), { title: cgroup });
      }),
    );
  }

  #notes() {
    const { span, slices, gaps } = this.axis,
      { notes, hostUse } = this.counts.wire;
    const missing = gaps.reduce((sum, { start, end }) => sum + Math.max(end - Math.max(start, span.start), 0), 0);
    return [
      missing > 0 && `Hatched: nothing was recorded, for ${durationText(1000 * missing)} in all.`,
      slices.some(({ losses }) => Object.keys(losses).length) && "Marked under the axis: detail was lost.",
      hostUse && `The host in this window: ${hostUse}`,
      notes.trim(),
    ];
  }

  /**
   * What a tip says about one slice.
   * @param {number} n
   */
  describe(n) {
    /** @type {(Node | string)[]} */
    const lines = [];
    const { wait, wire } = this.counts;
    const shown = this.series
      .map((series, k) => ({ series, rates: this.bands.map(bands => bands[k].values[n] || 0) }))
      .filter(({ rates }) => rates.some(Boolean))
      .sort((a, b) => b.rates[CPU] + b.rates[wait] - a.rates[CPU] - a.rates[wait])
      .slice(0, TIP_SERIES);
    for (const { series, rates } of shown) {
      const figures = wire.columns
        .map(
          ({ title, unit }, place) => `${rateText(unit, rates[place])} ${place === CPU ? title : title.toLowerCase()}`,
        )
        .filter((_, place) => place === CPU || rates[place]);
      lines.push(swatch(series.colour), `${series.name}: ${figures.join(", ")}\n`);
    }
    if (this.ipc[n]) lines.push(`IPC ${this.ipc[n].toFixed(2)}\n`);
    if (this.axis.slices[n].hostUse) lines.push(`The host: ${this.axis.slices[n].hostUse}\n`);
    for (const [name, count] of Object.entries(this.axis.slices[n].losses))
      lines.push(`${name} (${countText(count)})\n`);
    return lines;
  }
}
