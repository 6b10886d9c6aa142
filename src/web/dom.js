// Names are untrusted. They reach the page only as text nodes, and through fillText().

/** @param {string} id */
export const $ = id => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
export const $input = id => /** @type {HTMLInputElement} */ ($(id));
/** @param {string} id */
export const $button = id => /** @type {HTMLButtonElement} */ ($(id));

export const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} colour */
export function swatch(colour) {
  const made = element("i", { className: "swatch" });
  made.style.background = colour;
  return made;
}

/**
 * Replaces the children, and keeps the focus on the one with the same `data-key`.
 * @param {HTMLElement} parent
 * @param {(Node | string)[]} children
 */
export function refill(parent, children) {
  const active = document.activeElement;
  const key = active instanceof HTMLElement && parent.contains(active) ? active.dataset.key : undefined;
  parent.replaceChildren(...children);
  if (key === undefined) return;
  const same = [...parent.querySelectorAll("[data-key]")].find(each => each.getAttribute("data-key") === key);
  if (same instanceof HTMLElement) same.focus({ preventScroll: true });
}

/**
 * @param {string} key
 * @param {() => void} onclick
 * @param {...(Node | string)} children
 */
export function keyedButton(key, onclick, ...children) {
  const made = element("button", { onclick }, ...children);
  made.dataset.key = key;
  return made;
}

/**
 * Clears a canvas at this size, in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshContext(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

/** @param {string} name */
export const themeColour = name => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/**
 * @param {{x: number, y: number}} at in the window
 * @param {string} name
 * @param {(Node | string)[]} detail
 */
export function showTip({ x, y }, name, detail) {
  const tip = $("tip");
  $("tip-name").textContent = name;
  $("tip-detail").replaceChildren(...detail);
  tip.hidden = false;
  const above = y - tip.offsetHeight - 12;
  tip.style.left = `${Math.max(0, Math.min(x + 12, document.documentElement.clientWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${above >= 0 ? above : y + 20}px`;
}

export function hideTip() {
  $("tip").hidden = $("outline").hidden = true;
}
