// Playing in real time, and steering with the pointer. It works for any scene that gives the arrow
// keys an action each and Space the action for doing nothing. To be steered by pointer, the scene
// also needs a shape whose key is the player's name.

import { field, h, menu } from "../shared/elements.js";
import { playButton, speedMenu } from "../shared/scrubber.js";

const DIRECTIONS = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"];
export const isSteerable = (picture) => [" ", ...DIRECTIONS].every((key) => key in (picture.keys ?? {}));

export class Steering {
  /** `send(action)` plays one step, and `changed()` is told of each start and stop. */
  constructor(shell, stage, send, changed) {
    Object.assign(this, { shell, stage, send, changed, held: [], tapped: null, pointer: null, ticks: 0, speed: 0.5 });
    this.mode = menu(["A step at a time", "In real time"], 0, () => this.run(false));
    this.toggle = playButton(() => this.run(!this.running), "P");
    this.clock = h("div", { class: "mt-bar" }, this.toggle, speedMenu([0.25, 0.5, 1, 2], this.speed, (speed) => {
      this.speed = speed;
      this.run(this.running);
    }));
    this.el = h("div", { class: "mt-stack" }, field("Pace", this.mode), this.clock);

    const { root } = shell;
    root.addEventListener("keyup", ({ key }) => (this.held = this.held.filter((each) => each !== key)));
    // We would never hear of a key let go elsewhere, and nobody wants to be caught while away.
    root.addEventListener("focusout", (event) => this.running && !root.contains(event.relatedTarget) && this.run(false));
    stage.canvas.addEventListener("pointerdown", (event) => this.press(event));
    stage.canvas.addEventListener("pointermove", (event) => (this.pointer &&= event));
    for (const name of ["pointerup", "pointercancel"]) stage.canvas.addEventListener(name, () => (this.pointer = null));
  }

  get realTime() {
    return !this.el.hidden && this.mode.selectedIndex === 1;
  }

  /** Take note of the latest view. The clock stops at the end of an episode, and at an error. */
  update(view) {
    if (!this.view) this.mode.selectedIndex = Number(view.realTime);
    this.view = view;
    this.el.hidden = !isSteerable(view.picture);
    this.stage.canvas.classList.toggle("mt-steerable", !this.el.hidden);
    this.clock.hidden = !this.realTime;
    if (this.running && (view.over || view.status[1] === "error")) this.run(false);
    this.toggle.disabled = view.over;
  }

  /** What the status line says in real time, where each step's news would be a blur. */
  status() {
    if (!this.realTime || this.view.over || this.view.status[1] === "error") return null;
    const you = `You are ${this.view.seats[this.view.seat]}.`;
    return [this.running ? `${you} Hold an arrow key or the pointer to steer. P pauses.` : `${you} Press Play, or the picture, when you are ready.`, ""];
  }

  /** Whether steering makes these controls needless. Sliders can still do what keys cannot. */
  replaces(controls) {
    return !this.el.hidden && Boolean(controls.legal);
  }

  run(on) {
    clearInterval(this.timer);
    this.running = Boolean(on) && !this.view.over;
    this.period = 1000 / (this.view.fps * this.speed);
    if (this.running) {
      this.shell.root.focus({ preventScroll: true });
      this.timer = setInterval(() => this.tick(), this.period);
    } else Object.assign(this, { held: [], tapped: null, pointer: null });
    this.toggle.textContent = this.running ? "Pause" : "Play";
    this.clock.hidden = !this.realTime;
    this.changed();
  }

  /** One step, unless Python is still on the last: a slow machine slows the game, and queues nothing. */
  tick() {
    if (!this.shell.root.isConnected || this.shell.unheard) return this.run(false);
    if (this.shell.busy) return;
    const held = this.held[this.ticks++ % this.held.length]; // two keys take turns, to go diagonally
    const key = held ?? (this.pointer ? this.towards(this.pointer) : " ");
    const action = this.tapped ?? this.view.picture.keys[key];
    this.tapped = null;
    this.send(action);
  }

  /** In real time a choice waits for the next tick, so that even the briefest tap counts. */
  choose(action) {
    if (!this.running) this.run(true);
    if (this.running) this.tapped = action;
  }

  /** Returns true for a key that it has used. */
  key(key, event) {
    if (!this.realTime) return false;
    const { keys } = this.view.picture;
    if (key in keys) {
      if (event.repeat) return true;
      this.choose(keys[key]);
      if (DIRECTIONS.includes(key) && !this.held.includes(key)) this.held.push(key);
    } else if (key.toLowerCase() === "p") this.run(!this.running);
    else return false;
    return true;
  }

  press(event) {
    if (this.el.hidden || event.button || event.target.closest("[data-action]")) return;
    const action = this.view.picture.keys[this.towards(event)];
    if (!this.realTime) return this.send(action);
    this.choose(action);
    this.pointer = event;
    this.stage.canvas.setPointerCapture(event.pointerId);
  }

  /** The key that pushes the player most nearly towards the pointer. */
  towards({ clientX, clientY }) {
    const { picture, seats, seat } = this.view;
    const me = picture.shapes.find((shape) => shape.key === seats[seat]);
    if (!me) return " ";
    const at = new DOMPoint(clientX, clientY).matrixTransform(this.stage.canvas.getScreenCTM().inverse());
    const [dx, dy] = [at.x / this.stage.scale - me.x, at.y / this.stage.scale - me.y];
    if (Math.hypot(dx, dy) < (me.radius ?? 0)) return " ";
    return DIRECTIONS[Math.abs(dx) > Math.abs(dy) ? Number(dx > 0) : 2 + Number(dy > 0)];
  }
}
