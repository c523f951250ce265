// The controls for moving through time. Every viewer that has one of them makes it here.

import { button, div, h, menu, named } from "./elements.js";

export const playButton = (onclick, keys) => button("Play", onclick, { class: "mt-primary mt-toggle", title: keys });
export const backButton = (onclick) =>
  button(["‹", h("span", {}, " Back")], onclick, { "aria-label": "Back", title: "Left arrow" });
export const forwardButton = (onclick, attributes) =>
  button([h("span", {}, "Forward "), "›"], onclick, { "aria-label": "Forward", title: "Right arrow", ...attributes });

/** `onchange(speed)` gets one of `speeds`. */
export const speedMenu = (speeds, chosen, onchange) =>
  named("Speed", menu(speeds.map((speed) => `${speed}×`), speeds.indexOf(chosen), (index) => onchange(speeds[index])));

/** Play, pause, scrub and speed over `count` frames. It calls `show(index, glideMilliseconds)`. */
export class Scrubber {
  constructor(count, show, framesPerSecond = 2) {
    Object.assign(this, { count, show, framesPerSecond, index: 0, speed: 1, playing: false });
    this.toggle = playButton(() => this.play(!this.playing), "Space or P");
    this.slider = h("input", {
      type: "range", min: 0, max: count - 1, value: 0, "aria-label": "Step",
      oninput: () => this.seek(this.slider.valueAsNumber),
    });
    this.el = div("mt-bar mt-scrubber",
      this.toggle,
      backButton(() => this.seek(this.index - 1)),
      forwardButton(() => this.seek(this.index + 1)),
      this.slider,
      speedMenu([0.25, 0.5, 1, 2, 4, 8], this.speed, (speed) => (this.speed = speed)));
  }

  /** Change the number of frames. */
  resize(count) {
    this.count = count;
    this.slider.max = count - 1;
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
      if (this.index === this.count - 1 || !this.el.isConnected) this.play(false);
      else this.request = requestAnimationFrame(tick);
    };
    this.request = requestAnimationFrame(tick);
  }

  /** Give this to `Shell.onKey`. */
  key = (key) => {
    const to = { ArrowLeft: this.index - 1, ArrowRight: this.index + 1, Home: 0, End: this.count - 1 }[key];
    if (key === " " || key.toLowerCase() === "p") this.play(!this.playing);
    else if (to !== undefined) this.seek(to);
    else return false;
    return true;
  };
}
