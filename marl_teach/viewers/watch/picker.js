// Picking an agent in a replay, to see its observation as labelled arrows and numbers.
// It needs a recording with "parts" (see arena/frames.py). An agent's shape is the one keyed by its name.

import { field, fill, h, menu, number } from "../shared/elements.js";

export class Picker {
  /** `redraw()` is called when the choice changes. */
  constructor(recording, redraw) {
    Object.assign(this, { recording, redraw, seat: null });
    this.table = h("div", { class: "mt-observation", role: "group" });
    const seats = recording.agents.map((_, seat) => seat).filter((seat) => recording.parts[seat]);
    this.seats = [null, ...seats];
    const names = ["pick an agent", ...seats.map((seat) => recording.agents[seat])];
    this.menu = menu(names, 0, (index) => this.pick(this.seats[index]));
    this.el = h("div", { class: "mt-picker" }, field("Observation", this.menu), this.table);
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
