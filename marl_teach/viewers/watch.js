// The page's half of watch.py. A recording is described in arena/frames.py.

import { button, div, field, fill, h, menu, number, svg } from "./elements.js";
import { colorOf, colorOfAgent, Stage, swatch } from "./scene.js";
import { Scrubber } from "./scrubber.js";
import { Shell, unpack, widget } from "./shell.js";

/** Return a function that gives the picture of a frame, in the usual form, by the frame's index. */
function projector(frames) {
  const looks = frames.flatMap((frame) => frame.picture.looks ?? []);
  return (index) => {
    const { view, uses, places } = frames[index].picture;
    if (!uses) return frames[index].picture;
    let read = 0;
    const shapes = uses.map((number) => {
      const shape = { ...looks[number] };
      for (const name of shape.kind === "line" ? ["x", "y", "x2", "y2"] : ["x", "y"]) shape[name] = places[read++] / 10_000;
      return shape;
    });
    return { view, shapes };
  };
}

// Picking an agent in a replay, to see its observation as labelled arrows and numbers.
// It needs a recording with "parts" (see arena/frames.py). An agent's shape is the one keyed by its name.

class Picker {
  /** `redraw()` is called when the choice changes. */
  constructor(recording, redraw) {
    Object.assign(this, { recording, redraw, seat: null });
    this.table = h("div", { class: "mt-observation", role: "group" });
    const seats = recording.agents.map((_, seat) => seat).filter((seat) => recording.parts[seat]);
    this.seats = [null, ...seats];
    const names = ["pick an agent", ...seats.map((seat) => recording.agents[seat])];
    this.menu = menu(names, 0, (index) => this.pick(this.seats[index]));
    this.el = div("mt-picker", field("Observation", this.menu), this.table);
  }

  /** Pick a seat. Picking it again, or null, lets go. */
  pick(seat) {
    this.seat = seat === this.seat ? null : seat;
    this.menu.selectedIndex = this.seats.indexOf(this.seat);
    let start = 0;
    this.rows = (this.recording.parts[this.seat] ?? []).map(([name, size, arrow]) => {
      const row = { name, arrow, start, stop: (start += size), cell: h("code") };
      const indices = h("span", { class: "mt-quiet" }, `[${row.start}:${row.stop}]`);
      return { ...row, el: h("div", { class: size > 3 && "mt-wide" }, indices, h("span", {}, name), row.cell) };
    });
    fill(this.table, this.rows.map((row) => row.el));
    this.redraw();
  }

  /** Write a frame's numbers, and return its picture with arrows, and with agents to click. */
  show(picture, observations) {
    const seen = observations?.[this.seat];
    for (const { cell, start, stop } of this.rows ?? [])
      cell.textContent = seen ? seen.slice(start, stop).map(stop - start > 3 ? (v) => number(v) : aligned).join(" ") : "not its turn";
    if (!picture.shapes) return picture;

    const side = picture.view[2] - picture.view[0];
    const [shapes, targets] = [[...picture.shapes], []];
    for (const seat of this.seats.slice(1)) {
      const name = this.recording.agents[seat];
      const me = picture.shapes.find((shape) => shape.key === name);
      if (!me) continue;
      const circle = { kind: "circle", x: me.x, y: me.y, radius: (me.radius ?? 0) + 0.02 * side };
      targets.push({ ...circle, color: "none", key: `pick ${name}`, action: { pick: seat }, label: `what ${name} observes` });
      if (seat !== this.seat) continue;
      shapes.push({ ...circle, stroke: 0.005 * side, key: "picked" });
      const arrows = this.rows.filter((row) => row.arrow && seen).map(({ name, start }) => (
        { name, x: me.x, y: me.y, x2: me.x + seen[start], y2: me.y - seen[start + 1] } // an observation's y points up
      )).filter(({ x, y, x2, y2 }) => Math.hypot(x2 - x, y2 - y) > 0.02 * side);
      shapes.push(...arrows.flatMap((arrow) => arrowLines(arrow, side)), ...arrowLabels(arrows, picture, side));
    }
    return { ...picture, shapes: [...shapes, ...targets] };
  }
}

const aligned = (value) => (typeof value === "number" ? `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}` : value);

/** An arrow's shaft and two barbs. `side` is the width of the picture. */
function arrowLines({ name, x, y, x2, y2 }, side) {
  const angle = Math.atan2(y2 - y, x2 - x);
  const line = { kind: "line", stroke: 0.004 * side };
  const barbs = [-0.4, 0.4].map((turn) => ({
    ...line, x: x2, y: y2, key: `${name} barb ${turn}`,
    x2: x2 - 0.028 * side * Math.cos(angle + turn), y2: y2 - 0.028 * side * Math.sin(angle + turn),
  }));
  return [{ ...line, x, y, x2, y2, key: `${name} shaft` }, ...barbs];
}

const TURNS = [0, 1, -1, 2, -2, 3, -3, 4].map((eighths) => (eighths * Math.PI) / 4);

/** A label for each arrow, at the spot nearest its tip that hides nothing, or at least no other label. */
function arrowLabels(arrows, { shapes, view: [left, top, right, bottom] }, side) {
  const size = 0.03 * side;
  // A box is a centre (x, y), and how far it reaches each way.
  const textBox = (x, y, text, size) => ({ x, y, across: 0.32 * size * String(text).length, down: 0.62 * size });
  const isClear = (a, boxes) => boxes.every((b) => Math.abs(a.x - b.x) > a.across + b.across || Math.abs(a.y - b.y) > a.down + b.down);
  const isInView = ({ x, y, across, down }) => x - across > left && x + across < right && y - down > top && y + down < bottom;
  const scenery = [
    ...shapes.filter(({ kind }) => kind === "text").map(({ x, y, text, size = 0.3 }) => textBox(x, y, text, size)),
    ...shapes.filter(({ kind, opacity = 1 }) => kind === "circle" && opacity > 0.7)
      .map(({ x, y, radius }) => ({ x, y, across: 0.85 * radius, down: 0.85 * radius })),
    ...arrows.flatMap(({ x, y, x2, y2 }) =>
      Array.from({ length: 13 }, (_, n) => ({ x: x + ((x2 - x) * n) / 12, y: y + ((y2 - y) * n) / 12, across: 0, down: size / 4 }))),
  ];
  const taken = [];

  function findSpot({ name, x, y, x2, y2 }) {
    const atTip = textBox(x2, y2, name, size);
    const { across, down } = atTip;
    const onwards = Math.atan2(y2 - y, x2 - x);
    let secondBest;
    for (const gap of [0.5 * size, 1.3 * size, 2.1 * size, 3.3 * size])
      for (const turn of TURNS) {
        const spot = { x: x2 + Math.cos(onwards + turn) * (across + gap), y: y2 + Math.sin(onwards + turn) * (down + gap), across, down };
        if (!isInView(spot) || !isClear(spot, taken)) continue;
        if (isClear(spot, scenery)) return spot;
        secondBest ??= spot;
      }
    return secondBest ?? atTip;
  }

  return arrows.map((arrow) => {
    const spot = findSpot(arrow);
    taken.push(spot);
    return { kind: "text", x: spot.x, y: spot.y, text: arrow.name, size, note: true, key: `${arrow.name} label` };
  });
}

const MOST_CURVES = 6;

/** One episode: its picture, and each agent's return so far, as numbers and as curves. */
class Screen {
  constructor(recording, frameCount, range) {
    this.recording = recording;
    this.pictureAt = projector(recording.frames);
    this.picker = recording.parts && new Picker(recording, () => this.show(this.index, 0));
    this.stage = new Stage((action) => this.picker.pick(action.pick));
    const first = this.pictureAt(0);
    this.colors = recording.agents.map((agent, seat) => colorOfAgent(first, agent, seat));
    this.agents = recording.agents.slice(0, MOST_CURVES);
    this.isShown = (seat) => recording.returnShown?.[seat] ?? true; // from a seat, a rival's rewards may be secret
    this.numbers = this.agents.map(() => h("strong"));
    this.score = recording.teamWeight != null && h("strong");
    this.el = h("div", { class: this.picker ? "mt-column mt-pickable" : "mt-column" },
      recording.title && h("div", { style: "font-weight:600;text-align:center" }, recording.title),
      this.stage.el,
      // A game that pays only at its end has no curve worth drawing.
      recording.frames.slice(0, -1).some((frame) => frame.rewards.some(Boolean)) && this.curves(frameCount, range),
      h("div", { class: "mt-bar mt-quiet", style: "justify-content:center;gap:2px 12px" },
        this.score && h("span", {}, "Team score: ", this.score),
        "Return so far:",
        this.agents.map((agent, seat) => this.isShown(seat) && h("span", {}, swatch(this.colors[seat]), this.agents.length > 1 && `${agent}: `, this.numbers[seat])),
        recording.agents.length > MOST_CURVES && `and ${recording.agents.length - MOST_CURVES} more`),
      this.picker?.el);
  }

  curves(frameCount, [low, high]) {
    const x = (index) => (100 * index) / Math.max(1, frameCount - 1);
    const y = (value) => 38 - (36 * (value - low)) / (high - low || 1);
    const thin = { fill: "none", "vector-effect": "non-scaling-stroke" };
    const lines = this.agents.map((_, seat) => svg("polyline", {
      ...thin, stroke: this.colors[seat], "stroke-width": 2,
      points: this.recording.returns.map((returns, index) => `${x(index)},${y(returns[seat])}`).join(" "),
    })).filter((_, seat) => this.isShown(seat));
    // The future is veiled by a rectangle, which is far cheaper to move than curves are to redraw.
    const veil = div("mt-veil");
    this.moveVeil = (index) => (veil.style.transform = `translateX(${x(index)}%)`);
    const chart = svg("svg", { viewBox: "0 0 100 40", preserveAspectRatio: "none", width: "100%", height: 56, role: "img", "aria-label": "Returns over time" },
      svg("line", { ...thin, x2: 100, y1: y(0), y2: y(0), stroke: colorOf("grid") }), lines);
    return div("mt-curves", chart, veil);
  }

  show(index, glide) {
    this.index = index = Math.min(index, this.recording.frames.length - 1);
    const picture = this.pictureAt(index);
    const marked = this.picker?.show(picture, this.recording.frames[index].observations);
    this.stage.draw(marked ?? picture, { glide, canPlay: (action) => this.picker && action.pick >= 0 });
    this.numbers.forEach((node, seat) => (node.textContent = number(this.recording.returns[index][seat], true)));
    if (this.score) this.score.textContent = number(this.recording.teamWeight * this.recording.returns[index].reduce((a, b) => a + b));
    this.moveVeil?.(index);
  }
}

function runningTotals(recording) {
  let totals = recording.agents.map(() => 0);
  return recording.frames.map((frame) => (totals = totals.map((total, seat) => total + Number(frame.rewards[seat]))));
}

function commentary(recordings, index) {
  const recording = recordings.reduce((a, b) => (b.frames.length > a.frames.length ? b : a));
  const step = `Step ${recording.frames[index].step} of ${recording.frames.at(-1).step}.`;
  return recordings.length > 1 ? step : `${step} ${recording.news[index]}`.trim();
}

/** Fill a viewer's frame with the replays. A saved page calls this too. */
async function showReplays(shell, { recordings: packed, fps, start, note }) {
  const recordings = await unpack(packed);
  const range = [0, 0]; // one scale for all the curves, so that they can be compared
  for (const recording of recordings) {
    recording.returns = runningTotals(recording);
    for (const value of recording.returns.flatMap((returns) => returns.slice(0, MOST_CURVES)).filter(Number.isFinite))
      [range[0], range[1]] = [Math.min(range[0], value), Math.max(range[1], value)];
  }
  const count = Math.max(...recordings.map((recording) => recording.frames.length));
  const screens = recordings.map((recording) => new Screen(recording, count, range));
  const scrubber = new Scrubber(count, (index, glide) => {
    for (const screen of screens) screen.show(index, glide);
    const words = commentary(recordings, index);
    if (note && index === start) shell.say(`${words}\n${note}`, "error");
    else shell.say(words);
  }, fps);
  if (note) scrubber.el.append(button("To the marked step", () => scrubber.seek(start), { class: "mt-to-mark" }));
  if (recordings.length === 4) shell.root.classList.add("mt-two-by-two");
  if (recordings.length === 1) shell.root.style.maxWidth = "560px";
  fill(shell.root, scrubber.el, shell.status, div("mt-columns", screens.map((screen) => screen.el)));
  shell.onKey(scrubber.key);
  scrubber.go(start);
}

export default widget("mt-watch", (shell) => showReplays(shell, shell.view));
