// The views of a profile: the flame graph, its inverse, the functions, and one function's callers and callees.
import { BoxTree, widthOf } from "./boxes.js";
import { $, $button, $input, element, keyedButton, refill, swatch } from "./dom.js";
import { shareText } from "./format.js";
import { functionsOf, showFunctions } from "./functions.js";
import { Graph } from "./graph.js";
import { LANGUAGES, growthColour, languageColour } from "./languages.js";
import { matchedRate, matchingNames } from "./search.js";
import { NO_ZOOM, setState, state } from "./state.js";
/** @import { FunctionSum } from "./functions.js" */
/** @import { Samples } from "./stacks.js" */

const VIEW_TITLES = { flame: "Flame graph", inverted: "Inverted", functions: "Functions", calls: "Callers" };

const viewInAddress = () => Object.keys(VIEW_TITLES).find(view => view === state.view) ?? "flame";

export class FlameViews {
  #graph = new Graph($("graph"), "zoom");
  #callers = new Graph($("callers"), "callers");
  /** @type {?Samples} */
  #samples = null;
  /** What has been worked out from those. @type {Map<string, BoxTree>} */
  #trees = new Map();
  /** @type {?FunctionSum[]} */
  #functions = null;

  constructor() {
    $("reset").onclick = () => setState(NO_ZOOM);
    $("search").oninput = () => setState({ search: $input("search").value }, "replace");
    $("stacks").onkeydown = event => {
      if (event.key === "Escape") setState({ search: "", ...NO_ZOOM });
    };
    addEventListener("keydown", event => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      $input("search").focus();
    });
    this.#drawTabs();
  }

  #drawTabs() {
    refill(
      $("views"),
      Object.entries(VIEW_TITLES).map(([view, title]) => {
        const choose = () => setState({ view, function: this.#graph.zoomedFunction || state.function, ...NO_ZOOM });
        return Object.assign(keyedButton(view, choose, title), { ariaPressed: String(view === viewInAddress()) });
      }),
    );
  }

  /**
   * @param {Samples} samples
   * @param {boolean} outward
   * @param {string} from
   */
  #tree(samples, outward, from = "") {
    const key = `${outward} ${from}`,
      tree = this.#trees.get(key) ?? new BoxTree(samples, outward, from);
    // Each is as large as the profile.
    if (this.#trees.size > 4) this.#trees.clear();
    this.#trees.set(key, tree);
    return tree;
  }

  /**
   * The one that was asked for, or else the hottest.
   * @param {Samples} samples
   */
  #calledFunction(samples) {
    const all = (this.#functions ??= functionsOf(samples));
    return (
      all.find(({ key }) => key === state.function) ??
      all.reduce(
        (best, each) => (best && widthOf(best.self) >= widthOf(each.self) ? best : each),
        /** @type {?FunctionSum} */ (null),
      )
    );
  }

  /** @param {Samples} samples which have some */
  show(samples) {
    if (samples !== this.#samples) {
      this.#trees.clear();
      [this.#samples, this.#functions] = [samples, null];
    }
    const view = viewInAddress(),
      called = view === "calls" ? this.#calledFunction(samples) : null;
    const matches = state.search
      ? matchingNames(
          samples.stacks.labels.map(({ name }) => name),
          state.search,
        )
      : null;
    const matched = matches ? matchedRate(samples, matches) : 0;
    this.#drawTabs();
    $("stacks").classList.toggle("calls", Boolean(called));
    $("matched").textContent = !matches
      ? ""
      : matched
        ? `${shareText(matched, widthOf(samples.total))} matched`
        : "No match";
    $button("reset").disabled = !state.zoom && !state.callers;
    $("callers-title").textContent = called ? `Who calls ${called.name}: ${samples.amountText(called.total)}` : "";
    $("callees-title").textContent = called ? "What it calls" : "";
    $("function-view").hidden = view !== "functions";
    if (view === "functions") showFunctions(samples, (this.#functions ??= functionsOf(samples)), matches);
    this.#callers.show(called && this.#tree(samples, true, called.key), false, matches);
    this.#graph.show(
      view === "functions" ? null : this.#tree(samples, view === "inverted", called?.key),
      view === "inverted" || Boolean(called),
      matches,
    );
    this.#drawLegend(samples, view);
  }

  /**
   * @param {Samples} samples
   * @param {string} view
   */
  #drawLegend(samples, view) {
    const present = new Set(samples.stacks.languages);
    const entries = samples.compared
      ? [
          ["more", growthColour(1)],
          ["less", growthColour(-1)],
          ["the same, within noise; widths are of both times together", growthColour(0)],
        ]
      : Object.values(LANGUAGES)
          .filter(each => present.has(each))
          .map(each => [each.title, languageColour(each, {})]);
    const hint =
      view === "functions"
        ? "Click a function for its callers and callees"
        : "Click to zoom · / to search · Esc to reset";
    $("legend").replaceChildren(
      ...(view === "functions" ? [] : entries).map(([title, colour]) => element("span", {}, swatch(colour), title)),
      element("span", {}, hint),
    );
  }
}
