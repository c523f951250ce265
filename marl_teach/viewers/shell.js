// What every viewer's page shares: a frame with a status line, the keyboard, and talking to the kernel.

import { fill, h, prose, setAttributes } from "./elements.js";

const SILENCE = 2500; // milliseconds without a word from the kernel before we say so
const NO_KERNEL =
  "Python is not answering. If another cell is running, this will carry on when it ends. " +
  "If the kernel was restarted or stopped, run this cell again.";

/** Ctrl+S, and Enter with Shift, Ctrl or Alt. On a Mac, Cmd is for Ctrl. */
function savesOrRuns({ key, code, ctrlKey, metaKey, shiftKey, altKey }) {
  if (key === "Enter") return ctrlKey || metaKey || shiftKey || altKey;
  const isS = /^[a-z]$/i.test(key) ? key.toLowerCase() === "s" : code === "KeyS"; // by place, in other alphabets
  return isS && (ctrlKey || metaKey) && !altKey;
}

/**
 * To a notebook, X means "cut this cell" and Ctrl+Z "undo my typing", so no key pressed in `root`
 * gets out. The exceptions are the keys that save and run, which the viewer never sees.
 */
function shareKeyboard(root) {
  root.addEventListener("keydown", (event) => savesOrRuns(event) || event.stopPropagation());
  root.addEventListener("keydown", (event) => {
    const cell = root.closest(".jp-Cell");
    if (!cell || !savesOrRuns(event)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key === "Enter") cell.focus({ preventScroll: true }); // JupyterLab runs nothing from inside a field
    cell.dispatchEvent(new KeyboardEvent("keydown", event));
  }, { capture: true });
}

/** When the control that has the focus is removed, moved, disabled or hidden, `root` takes it over. */
function holdFocus(root) {
  let focused = null;
  root.addEventListener("focusin", (event) => (focused = event.target));
  root.addEventListener("focusout", (event) => event.relatedTarget && (focused = null));
  new MutationObserver((changes) => {
    if (!focused || ![focused, document.body].includes(document.activeElement)) return;
    const removed = changes.some((change) => [...change.removedNodes].some((node) => node.contains(focused)));
    const usable = focused.matches(":enabled, [tabindex], summary, a") && !focused.closest("[hidden]");
    if (removed || !usable) root.focus({ preventScroll: true });
  }).observe(root, { subtree: true, childList: true, attributeFilter: ["disabled", "hidden", "tabindex"] });
}

/** What a viewer's file exports for anywidget. `build(shell)` fills the frame. */
export const widget = (className, build) => ({
  async render({ model, el }) {
    const shell = new Shell(model, el, className);
    await build(shell);
    return () => shell.life.abort();
  },
});

/** The frame of one viewer: put things in `root`, and `status` wherever it belongs among them. */
export class Shell {
  constructor(model, el, className) {
    this.model = model;
    this.status = h("div", { class: "mt-status", role: "status" });
    this.root = h("div", { class: `mt ${className}`, tabindex: 0 });
    shareKeyboard(this.root);
    holdFocus(this.root);
    this.waiting = new Map();
    this.said = [""];
    this.life = new AbortController(); // aborted when the widget is closed
    el.append(this.root);
    model?.on("msg:custom", (message) => this.hear(message));
  }

  /** Write the status line. `tone` is "good", "bad", "error" or nothing. */
  say(text, tone) {
    this.said = [text, tone];
    this.show(text, tone);
  }

  /** Likewise, for a passing remark that need not come back after a silence. */
  show(text, tone) {
    if (this.text !== text) fill(this.status, prose((this.text = text)));
    setAttributes(this.status, { "data-tone": tone });
  }

  /** Take a passing remark away. */
  restore() {
    this.show(...this.said);
  }

  /** What Python wants shown. */
  get view() {
    return this.model.get("view");
  }

  /** Call `render(view)` now, and whenever Python changes the view. */
  onView(render) {
    this.model.on("change:view", () => render(this.view));
    render(this.view);
  }

  /** Call `on_NAME(**args)` in Python. Resolves to its result, or to undefined if it failed. */
  ask(name, args = {}) {
    return new Promise((resolve) => {
      const id = Math.random().toString(36).slice(2);
      const giveUp = () => {
        this.unheard = true;
        this.show(NO_KERNEL, "error");
      };
      this.waiting.set(id, { resolve, timer: setTimeout(giveUp, SILENCE) });
      this.root.setAttribute("aria-busy", "true");
      try {
        this.model.send({ id, name, args });
      } catch {
        giveUp();
      }
    });
  }

  get busy() {
    return this.waiting.size > 0;
  }

  hear({ id, done, value, error }) {
    const request = this.waiting.get(id);
    if (!request) return;
    clearTimeout(request.timer);
    if (this.unheard) this.restore();
    this.unheard = false;
    if (!done) return;
    this.waiting.delete(id);
    if (!this.busy) this.root.removeAttribute("aria-busy");
    if (error) this.show(error, "error");
    request.resolve(value);
  }

  /** `handle(key, event)` returns true for a key that it has used. Form fields keep their own. */
  onKey(handle) {
    this.root.addEventListener("keydown", (event) => {
      if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.target.matches("select, textarea, input:not([type=checkbox])")) return;
      if (event.target.matches("button, input, summary") && [" ", "Enter"].includes(event.key)) return;
      if (!handle(event.key, event)) return;
      event.preventDefault();
      event.stopPropagation();
    });
  }

  /**
   * Shift+Enter leaves the keyboard with the notebook, where a digit turns a cell into a heading. So
   * the nearest viewer above the selected cell, if it is in sight, takes every digit. It also takes
   * the very first key, if it `wants(key)`.
   */
  claimKeys(wants = () => false) {
    const listen = (name, listener) => addEventListener(name, listener, { capture: true, signal: this.life.signal });
    let isFirst = true;
    listen("pointerdown", () => (isFirst = false));
    listen("keydown", (event) => {
      const { key, target } = event;
      const isWanted = /^\d$/.test(key) || (isFirst && key && wants(key));
      isFirst = false;
      if (!isWanted || event.ctrlKey || event.metaKey || event.altKey || !target.matches?.(".jp-Cell")) return;
      const isAbove = (viewer) => target.compareDocumentPosition(viewer) & (Node.DOCUMENT_POSITION_PRECEDING | Node.DOCUMENT_POSITION_CONTAINED_BY);
      const nearest = [...target.parentElement.querySelectorAll(".mt")].findLast(isAbove);
      if (nearest !== this.root || nearest.getBoundingClientRect().bottom <= 0) return;
      event.preventDefault();
      event.stopPropagation();
      nearest.focus();
      nearest.dispatchEvent(new KeyboardEvent("keydown", event));
    });
  }

  focus() {
    this.root.focus({ preventScroll: true });
  }

  /** Let a letter press a button, and say so in the button's tooltip. Returns the button. */
  shortcut(letter, node) {
    this.onKey((key) => {
      if (key.toUpperCase() !== letter) return false;
      node.click();
      return true;
    });
    return setAttributes(node, { title: letter });
  }
}

/** The reverse of `pack` in modules.py. */
export async function unpack(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i); // Uint8Array.from is far slower
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}
