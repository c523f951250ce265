// Making the elements of a page: `h("p", {}, "Hello")` is a paragraph, and the rest build on that.

/** Set attributes; null, undefined and false remove one, and `onclick` and the like add listeners. */
export function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value == null || value === false) node.removeAttribute(name);
    else if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value === true ? "" : value);
  }
  return node;
}

/** Replace an element's children. Strings become text, never markup; empty ones are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export const h = (tag, attributes = {}, ...children) => fill(setAttributes(document.createElement(tag), attributes), children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(setAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);

export const div = (className, ...children) => h("div", { class: className }, children);
export const button = (label, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, label);
export const field = (label, control) => h("label", { class: "mt-field" }, h("span", {}, label), control);
export const heading = (text) => div("mt-heading", text);
export const quiet = (...children) => div("mt-quiet", children);

/** A checkbox. `onchange(checked)` gets its new state. */
export const checkbox = (checked, onchange) =>
  h("input", { type: "checkbox", checked, onchange: (event) => onchange(event.target.checked) });

/** Where a pointer event is, in an SVG's own units. */
export const pointIn = (canvas, { clientX, clientY }) =>
  new DOMPoint(clientX, clientY).matrixTransform(canvas.getScreenCTM().inverse());

/** Text in which whatever is between backticks is code. */
export const prose = (text) => String(text).split(/`([^`]+)`/).map((part, n) => (n % 2 ? h("code", {}, part) : part));

/** A number as people write it: no more digits than help, and with `signed` a leading plus. */
export function number(value, signed = false) {
  if (typeof value !== "number") return String(value);
  const text = String(Number(value.toFixed(Math.abs(value) >= 100 ? 0 : 2))).replace("-", "−");
  return signed && text !== "0" && value > 0 ? `+${text}` : text;
}

/** The number in "3", "−0.5", "1/2", "1e3" or "３". Anything else is NaN, never a guess. */
export function readNumber(text) {
  const ascii = text.replace(/[！-～]/g, (wide) => wide.normalize("NFKC")).replace(/[−‐-—]/g, "-").replace("⁄", "/");
  const parts = ascii.split("/").map((part) => (/^\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i.test(part) ? Number(part) : NaN));
  const value = parts.length > 2 ? NaN : parts[0] / (parts[1] ?? 1);
  return Number.isFinite(value) ? value : NaN;
}

/**
 * A field for `readNumber`, in which typing replaces the old number, Escape brings it back, and up and down add or take 1.
 * A browser's own number field drops the letters that it does not know, so that 1/2 becomes 12.
 */
export function numberField(attributes) {
  const input = h("input", { type: "text", role: "spinbutton", autocomplete: "off", spellcheck: "false", ...attributes });
  let [typing, old] = [false, ""];
  return setAttributes(input, {
    onbeforeinput: () => typing || (old = input.value),
    oninput: () => (typing = true),
    onblur: () => (typing = false),
    onfocus: () => input.select(),
    onmousedown: (event) => {
      if (typing) return;
      event.preventDefault(); // or the click would put a caret in place of the selection
      input.focus();
      input.select();
    },
    onkeydown: (event) => {
      const step = { ArrowUp: 1, ArrowDown: -1 }[event.key];
      if (!step && !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Escape" && typing) input.value = old;
      if (step) input.value = Number(((readNumber(input.value) || 0) + step).toPrecision(12));
      if (step) input.dispatchEvent(new Event("change"));
      input.blur(); // which ends the edit
      input.focus();
    },
  });
}

/** A menu. `onchange(index)` gets the position of the chosen option. */
export const menu = (options, chosen = 0, onchange = () => {}) =>
  setOptions(h("select", { onchange: (event) => onchange(event.target.selectedIndex) }), options, chosen);

/** Change what a menu offers. Unlike a new menu, it keeps the keyboard. */
export const setOptions = (select, options, chosen) =>
  fill(select, options.map((option, index) => h("option", { selected: index === chosen }, String(option))));

/** Give a control the name that a screen reader reads out. */
export const named = (label, control) => setAttributes(control, { "aria-label": label });

export const wantsStillness = () => matchMedia("(prefers-reduced-motion: reduce)").matches;
