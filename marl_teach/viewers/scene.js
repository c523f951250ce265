// Draws pictures (see drawing/pictures.py) in the page. drawing/painter.py is its matplotlib twin.

import { div, fill, h, setAttributes, svg, wantsStillness } from "./elements.js";

const PALETTE = ["blue", "orange", "green", "purple", "sky", "red", "yellow", "ink", "muted", "grid", "board", "paper"];
const AGENT_COLORS = PALETTE.slice(0, 6);
const UNIT = 100; // browsers draw very small fonts badly, so every scene is scaled to about this size

export const colorOf = (name = "ink") =>
  name === "none" ? "transparent" : PALETTE.includes(name) ? `var(--mt-${name})` : CSS.supports("color", name) ? name : "gray";
export const agentColor = (seat) => colorOf(AGENT_COLORS[seat % AGENT_COLORS.length]);

/** An agent's colour: that of the shape keyed by its name, or failing that, its seat's. */
export function colorOfAgent(picture, agent, seat) {
  const shape = picture.shapes?.find((each) => each.key === agent);
  return shape ? colorOf(shape.color) : agentColor(seat);
}

// A spot of colour before a name, and an entry in a legend.
export const swatch = (color) => h("span", { class: "mt-dot", style: `background:${color}` });
export const dot = (seat) => swatch(agentColor(seat));
export const legendEntry = (color, text, line = "solid") => h("span", {}, h("i", { style: `border-top:2px ${line} ${colorOf(color)}` }), text);
export const legend = (...entries) => div("mt-bar mt-quiet mt-legend", entries);

/** The tag and attributes of a shape, drawn around (0, 0) so that a transform can move it. */
function outline(shape, scale) {
  const color = colorOf(shape.color);
  const stroke = (shape.stroke ?? (shape.kind === "line" ? 0.04 : 0)) * scale;
  const paint = stroke ? { fill: "none", stroke: color, "stroke-width": stroke } : { fill: color, stroke: null };
  if (shape.kind === "circle") return { r: shape.radius * scale, ...paint };
  if (shape.kind === "line") return paint;
  if (shape.kind === "rect")
    return { width: shape.width * scale, height: shape.height * scale, rx: (shape.corner ?? 0) * scale, ...paint };
  return {
    fill: color,
    "font-size": (shape.size ?? 0.3) * scale,
    "font-weight": shape.bold ? 700 : 400,
    "text-anchor": shape.anchor ?? "middle",
  };
}

/** Put a shape at [x, y], or a line from there to [x2, y2]. */
function place(node, at) {
  const [x, y, x2, y2] = (node.at = at);
  node.setAttribute("transform", `translate(${x} ${y})`);
  if (x2 !== undefined) setAttributes(node, { x2: x2 - x, y2: y2 - y });
}

const GLIDE = 180; // milliseconds

/** One picture on the page. `onAction(action)` is called when a shape is chosen. */
export class Stage {
  constructor(onAction = () => {}) {
    this.canvas = svg("svg", { class: "mt-scene", role: "group", "aria-label": "The game" });
    this.image = h("img", { class: "mt-image", alt: "The environment" });
    // Sharp pixels suit a small image that is enlarged. In one that is reduced, they would drop thin lines.
    this.image.onload = () => this.image.classList.toggle("mt-small", Math.max(this.image.naturalWidth, this.image.naturalHeight) < 256);
    this.text = h("pre", { class: "mt-text" });
    this.el = div("mt-stage");
    this.nodes = new Map();
    const choose = (event) => {
      const node = event.target.closest("[data-action]");
      if (!node) return;
      this.cursor = event.type === "keydown" ? this.centre(node) : null;
      onAction(JSON.parse(node.dataset.action));
    };
    this.canvas.addEventListener("click", (event) => this.isDoubleClick(event) || choose(event));
    this.canvas.addEventListener("keydown", (event) => {
      if ((event.key !== "Enter" && event.key !== " ") || event.shiftKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      event.stopPropagation();
      choose(event);
    });
  }

  /** Whether a click is the second of a pair, and came before the answer to the first could be seen. */
  isDoubleClick(event) {
    return !this.takesEveryClick && event.detail > 1 && event.timeStamp < this.drawnAt + GLIDE;
  }

  /**
   * Show a picture. `canPlay(action)` says which shapes can be clicked now, `notes` maps an action
   * (as JSON) to text drawn on its shape, and `glide` is how many milliseconds a change takes.
   */
  draw(picture, { canPlay = () => false, notes = {}, glide = GLIDE } = {}) {
    this.drawnAt = performance.now();
    const shown = picture.shapes ? this.canvas : picture.image ? this.image : this.text;
    if (this.el.firstChild !== shown) fill(this.el, shown);
    if (picture.image) {
      if (picture.image.startsWith("data:image/")) this.image.src = picture.image;
      return;
    }
    if (!picture.shapes) return void (this.text.textContent = picture.text ?? "");

    const [left, top, right, bottom] = picture.view;
    const scale = (this.scale = UNIT / Math.max(right - left, bottom - top));
    setAttributes(this.canvas, { viewBox: [left, top, right - left, bottom - top].map((v) => v * scale).join(" ") });
    if (wantsStillness() || !this.nodes.size) glide = 0;

    const old = this.nodes;
    this.nodes = new Map();
    this.gliding = [];
    let unnamed = 0;
    for (const shape of [...picture.shapes, ...annotations(picture, notes)]) {
      const named = shape.key && !this.nodes.has(`${shape.kind} key ${shape.key}`);
      const key = named ? `${shape.kind} key ${shape.key}` : `${shape.kind} ${unnamed++}`;
      const node = old.get(key) ?? svg(shape.kind);
      this.nodes.set(key, node);
      const playable = shape.action != null && canPlay(shape.action);
      this.update(node, shape, playable, named ? glide : 0, !old.has(key));
    }
    for (const [key, node] of old) if (!this.nodes.has(key)) node.remove();
    let next = this.canvas.firstChild; // move as few nodes as we can: moving one drops its focus
    for (const node of this.nodes.values()) {
      if (node === next) next = next.nextSibling;
      else this.canvas.insertBefore(node, next);
    }
    this.glide(performance.now(), glide);
  }

  /** CSS transitions would need a layer for each shape, and cannot move a line's far end. */
  glide(began, duration) {
    cancelAnimationFrame(this.request);
    if (!this.gliding.length) return;
    const done = Math.min(1, (performance.now() - began) / duration);
    for (const [node, from, to, power] of this.gliding)
      place(node, to.map((end, i) => end - (1 - done ** power) * (end - from[i])));
    if (done < 1) this.request = requestAnimationFrame(() => this.glide(began, duration));
  }

  update(node, shape, playable, glide, isNew) {
    setAttributes(node, {
      ...outline(shape, this.scale),
      opacity: shape.opacity,
      role: playable && "button",
      tabindex: playable && 0,
      "aria-label": shape.label || (playable && `action ${JSON.stringify(shape.action)}`),
      "data-action": playable && JSON.stringify(shape.action),
      class: shape.note ? "mt-note" : shape.label && shape.action == null && "mt-labelled",
    });
    const content = `${shape.text ?? ""}\n${shape.label ?? ""}`;
    if (node.content !== content) fill(node, shape.text, shape.label && svg("title", {}, shape.label));
    node.content = content;
    const to = (shape.kind === "line" ? [shape.x, shape.y, shape.x2, shape.y2] : [shape.x, shape.y]).map((v) => v * this.scale);
    if (!isNew && to.every((v, i) => v === node.at[i])) return;
    const entrance = shape.enter_from && to.map((v, i) => v - to[i % 2] + shape.enter_from[i % 2] * this.scale);
    const from = glide && (isNew ? entrance : node.at);
    if (from) return void this.gliding.push([node, from, to, isNew ? 2 : 1]); // squared, an entrance falls
    place(node, to);
    if (glide) node.animate([{ opacity: 0.3, offset: 0 }], { duration: glide, easing: "ease-in" });
  }

  /** Where a shape is, in pixels from the picture's corner. */
  centre(node) {
    const [box, frame] = [node.getBoundingClientRect(), this.canvas.getBoundingClientRect()];
    return [box.x + box.width / 2 - frame.x, box.y + box.height / 2 - frame.y];
  }

  /** Give the focus to the shape, of those that can be clicked, whose offset from the cursor costs least. */
  focusBest(cost) {
    const [x, y] = this.cursor ?? [0, 0];
    const costs = [...this.canvas.querySelectorAll("[data-action]")].map((node) => {
      const at = this.centre(node);
      return { node, at, cost: cost(at[0] - x, at[1] - y) };
    });
    const [best] = costs.filter((each) => each.cost < Infinity).sort((a, b) => a.cost - b.cost);
    if (!best) return false;
    this.cursor = best.at;
    best.node.focus({ preventScroll: true });
    return true;
  }

  /** Move the keyboard's cursor to the nearest shape that can be clicked, in a direction. */
  moveFocus(dx, dy) {
    const focused = this.canvas.contains(document.activeElement) && document.activeElement.dataset.action !== undefined;
    if (focused) this.cursor = this.centre(document.activeElement);
    const moved = this.cursor && this.focusBest((x, y) => {
      const ahead = x * dx + y * dy;
      return ahead < 1 ? Infinity : ahead + 3 * Math.abs(x * dy + y * dx);
    });
    if (!moved && !focused) this.focusBest(this.cursor ? Math.hypot : () => 0);
  }

  /** After a move made with the cursor, put it back on the nearest shape, if `root` still has the keyboard. */
  keepCursor(root) {
    const now = document.activeElement;
    if (this.cursor && (now === root || this.canvas.contains(now))) this.focusBest(Math.hypot);
  }
}

/** Text shapes that write each action's note on the first shape that plays it. */
function annotations(picture, notes) {
  const [left, top, right, bottom] = picture.view;
  return Object.entries(notes).flatMap(([action, { text, best, prior }]) => {
    const shape = picture.shapes.find((each) => JSON.stringify(each.action) === action);
    if (!shape) return [];
    const width = shape.width ?? 2 * (shape.radius ?? shape.size ?? 0.5);
    const size = Math.min(0.24 * width, (1.35 * width) / text.length, 0.08 * Math.max(right - left, bottom - top));
    const x = shape.x + (shape.width ?? 0) / 2;
    const tall = shape.height > 2 * width; // a column: write above it, clear of the pieces
    const y = shape.y + (tall ? size : (shape.height ?? 0) / 2);
    const value = { kind: "text", x, y, text, size, bold: best, color: best ? "green" : "muted", note: true };
    if (!prior) return [value];
    const small = Math.min(0.2 * width, size);
    return [{ ...value, y: y - 0.5 * small }, { ...value, y: y + 0.6 * size, text: prior, size: small, bold: false, color: "blue" }];
  });
}
