// Choosing a stretch of the time axis, with the pointer or with keys.
import { $, hideTip, showTip } from "./dom.js";
import { spanText } from "./format.js";
import { placeIn } from "./plots.js";
import { NO_ZOOM, readSpan, setState, state, writeSpan } from "./state.js";
/** @import { Charts } from "./charts.js" */
/** @import { Span } from "./wire.js" */

export class Selecting {
  /** @type {?Charts} */
  #charts = null;
  /** Times, since the slices change while the page follows the present. @type {?number} */
  #anchor = null;
  /** @type {?number} */
  #cursor = null;
  #comparing = false;

  constructor() {
    const plot = $("plot");
    plot.onpointerdown = event => {
      if (event.button) return;
      plot.setPointerCapture(event.pointerId);
      this.#anchor = this.#timeAt(event);
      this.#comparing ||= event.shiftKey;
    };
    plot.onpointermove = event => this.#moveTo(this.#timeAt(event), { x: event.clientX, y: event.clientY });
    plot.onpointerup = event => {
      this.#cursor = this.#timeAt(event);
      if (this.#anchor !== null) this.#take();
    };
    plot.onpointerleave = plot.onpointercancel = plot.onblur = () => this.#leave();
    plot.onkeydown = event => this.#onKey(event);
    $("compare").onclick = () => {
      this.#comparing = !this.#comparing;
      this.#drawBands();
      plot.focus();
    };
  }

  get dragging() {
    return this.#anchor !== null;
  }

  /** @param {Charts} charts */
  show(charts) {
    this.#charts = charts;
    this.#drawBands();
  }

  /** @param {PointerEvent} event */
  #timeAt(event) {
    const { left, width } = $("plot").getBoundingClientRect(),
      { start, end } = this.#charts?.axis.span ?? { start: 0, end: 1 };
    return Math.min(Math.max(start + ((end - start) * (event.clientX - left)) / width, start), end - 1);
  }

  /**
   * The slice or the gap that holds a time.
   * @param {number} ms
   */
  #partAt(ms) {
    const { slices = [], gaps = [] } = this.#charts?.axis ?? {};
    return [...slices, ...gaps].find(({ start, end }) => start <= ms && ms < end) ?? { start: ms, end: ms + 1 };
  }

  /** @returns {?Span} */
  #pending() {
    if (this.#cursor === null) return null;
    const [a, b] = [this.#partAt(this.#anchor ?? this.#cursor), this.#partAt(this.#cursor)];
    return { start: Math.min(a.start, b.start), end: Math.max(a.end, b.end) };
  }

  #drawBands() {
    const axis = this.#charts?.axis.span,
      dragged = this.dragging ? this.#pending() : null;
    const bands = {
      band: (this.#comparing ? null : dragged) ?? readSpan(state.selection),
      "band-before": (this.#comparing ? dragged : null) ?? readSpan(state.against),
      "band-cursor": dragged ? null : this.#pending(),
    };
    for (const [id, span] of Object.entries(bands)) {
      $(id).hidden = !span || !axis || span.end <= axis.start || span.start >= axis.end;
      if (span && axis)
        Object.assign($(id).style, {
          left: `${100 * placeIn(axis, span.start)}%`,
          width: `${100 * (placeIn(axis, span.end) - placeIn(axis, span.start))}%`,
        });
    }
    $("compare").ariaPressed = String(this.#comparing);
    $("drag-hint").textContent = this.#comparing ? "Now drag over the time to compare with" : "Drag to select a time";
    $("drag-hint").className = this.#comparing ? "" : "faint";
  }

  /**
   * @param {number} ms
   * @param {{x: number, y: number}} at
   */
  #moveTo(ms, at) {
    this.#cursor = ms;
    this.#drawBands();
    const span = this.#pending(),
      n = this.#charts?.axis.slices.findIndex(({ start, end }) => start <= ms && ms < end) ?? -1;
    if (span && this.#charts)
      showTip(at, spanText(span), this.dragging ? [] : n < 0 ? ["Nothing was recorded."] : this.#charts.describe(n));
  }

  #leave() {
    this.#anchor = this.#cursor = null;
    hideTip();
    this.#drawBands();
  }

  #take() {
    const span = this.#pending(),
      field = this.#comparing ? "against" : "selection";
    this.#anchor = null;
    this.#comparing = false;
    hideTip();
    if (span) setState({ [field]: writeSpan(span), ...NO_ZOOM });
    this.#drawBands();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { slices = [], span = null } = this.#charts?.axis ?? {};
    if (!span || event.altKey || event.ctrlKey || event.metaKey) return;
    const from = this.#cursor ?? readSpan(state.selection)?.start ?? span.end - 1;
    const n = Math.max(
      slices.findLastIndex(slice => slice.start <= from),
      0,
    );
    /** @type {Record<string, number>} */
    const targets = { ArrowLeft: n - 1, ArrowRight: n + 1, PageUp: n - 10, PageDown: n + 10, Home: 0, End: Infinity };
    if (event.key in targets) {
      const { left, top, width } = $("plot").getBoundingClientRect();
      const { start } = slices[Math.min(Math.max(targets[event.key], 0), slices.length - 1)];
      this.#anchor = event.shiftKey ? (this.#anchor ?? from) : null;
      this.#moveTo(start, { x: left + width * placeIn(span, start), y: top });
    } else if (event.key === "Enter" || event.key === "c") {
      this.#comparing ||= event.key === "c";
      this.#take();
    } else if (event.key === "Escape") {
      this.#comparing = false;
      this.#leave();
      setState({ selection: "", against: "" });
    } else {
      return;
    }
    event.preventDefault();
  }
}
