// What every viewer's page shares: a frame with a status line, talking to the kernel, and controls.

const SILENCE = 2500; // milliseconds without a word from the kernel before we say so
const NO_KERNEL =
  "Python is not answering. If another cell is running, this will carry on when it ends. " +
  "If the kernel was restarted or stopped, run this cell again.";

/** The frame of one viewer: put things in `root`, and `status` wherever it belongs among them. */
class Shell {
  constructor(model, el, className) {
    this.model = model;
    this.status = h("div", { class: "mt-status", role: "status" });
    // Without the last attribute JupyterLab would take "1" to mean "make this cell a heading".
    this.root = h("div", { class: `mt ${className}`, tabindex: 0, "data-lm-suppress-shortcuts": "true" });
    this.waiting = new Map();
    el.append(this.root);
    model?.on("msg:custom", (message) => this.hear(message));
  }

  /** Write the status line. `tone` is "good", "bad", "error" or nothing. */
  say(text, tone) {
    this.said = [text, tone];
    this.show(text, tone);
  }

  show(text, tone) {
    if (this.status.textContent !== text) this.status.textContent = text;
    setAttributes(this.status, { "data-tone": tone });
  }

  /** Call `render(view)` now, and whenever Python changes the viewer's `view`. */
  onView(render) {
    this.model.on("change:view", () => render(this.model.get("view")));
    render(this.model.get("view"));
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
    if (this.unheard) this.show(...(this.said ?? [""]));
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
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.target.matches("select, textarea, input:not([type=checkbox])")) return;
      if (event.target.matches("button, input, summary") && [" ", "Enter"].includes(event.key)) return;
      if (!handle(event.key, event)) return;
      event.preventDefault();
      event.stopPropagation();
    });
  }

  /** Run `redraw`. If that removes or disables what had the focus, keep the keyboard in the viewer. */
  keepingFocus(redraw) {
    const had = this.root.contains(document.activeElement);
    redraw();
    const now = document.activeElement;
    const lost = !this.root.contains(now) || now.disabled || (now instanceof SVGElement && !now.dataset.action);
    if (had && lost) this.root.focus({ preventScroll: true });
  }
}

/** The reverse of `pack` in base.py. */
async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const button = (label, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, label);
const field = (label, control) => h("label", { class: "mt-field" }, h("span", {}, label), control);
const dot = (seat) => h("span", { class: "mt-dot", style: `background:${agentColor(seat)}` });

/** A number as people write it: no more digits than help, and with `signed` a leading plus. */
function number(value, signed = false) {
  if (typeof value !== "number") return String(value);
  const text = String(Number(value.toFixed(Math.abs(value) >= 100 ? 0 : 2))).replace("-", "−");
  return signed && text !== "0" && value > 0 ? `+${text}` : text;
}

/** A menu. `onchange(index)` gets the position of the chosen option. */
function menu(options, chosen, onchange) {
  const items = options.map((option, index) => h("option", { selected: index === chosen }, String(option)));
  return h("select", { onchange: (event) => onchange(event.target.selectedIndex) }, items);
}

/** Play, pause, scrub and speed over `count` frames. It calls `show(index, glideMilliseconds)`. */
class Scrubber {
  constructor(count, show, framesPerSecond = 2) {
    Object.assign(this, { count, show, framesPerSecond, index: 0, speed: 1, playing: false });
    const speeds = [0.25, 0.5, 1, 2, 4, 8];
    this.toggle = button("Play", () => this.play(!this.playing), { class: "mt-primary mt-toggle", title: "Space" });
    this.slider = h("input", {
      type: "range", min: 0, max: count - 1, value: 0, "aria-label": "Step",
      oninput: () => this.seek(this.slider.valueAsNumber),
    });
    const speed = menu(speeds.map((s) => `${s}×`), 2, (index) => (this.speed = speeds[index]));
    this.el = h("div", { class: "mt-bar mt-scrubber" },
      this.toggle,
      button("‹", () => this.seek(this.index - 1), { "aria-label": "Back", title: "Left arrow" }),
      button("›", () => this.seek(this.index + 1), { "aria-label": "Forward", title: "Right arrow" }),
      this.slider,
      setAttributes(speed, { "aria-label": "Speed" }));
  }

  /** Pause, and go to a frame. */
  seek(index) {
    this.play(false);
    this.go(index, Math.abs(index - this.index) === 1 ? 150 : 0);
  }

  go(index, glide = 0) {
    this.slider.value = this.index = Math.max(0, Math.min(this.count - 1, index));
    this.show(this.index, glide);
  }

  play(on) {
    this.playing = on;
    this.toggle.textContent = on ? "Pause" : "Play";
    cancelAnimationFrame(this.request);
    if (!on) return;
    if (this.index === this.count - 1) this.go(0);
    let [position, before] = [this.index, performance.now()];
    const tick = (now) => {
      const rate = this.framesPerSecond * this.speed;
      position += (Math.max(0, Math.min(now - before, 250)) / 1000) * rate;
      before = now;
      if (Math.floor(position) > this.index) this.go(Math.floor(position), rate > 30 ? 0 : Math.min(250, 1000 / rate));
      if (this.index === this.count - 1) this.play(false);
      else this.request = requestAnimationFrame(tick);
    };
    this.request = requestAnimationFrame(tick);
  }

  /** Give this to `Shell.onKey`. */
  key = (key) => {
    const to = { ArrowLeft: this.index - 1, ArrowRight: this.index + 1, Home: 0, End: this.count - 1 }[key];
    if (key === " ") this.play(!this.playing);
    else if (to !== undefined) this.seek(to);
    return key === " " || to !== undefined;
  };
}
