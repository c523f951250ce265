// Picking an agent in a replay, to see its observation as labelled arrows and numbers.
// It needs a film with "parts" (see arena/film.py). An agent's shape is the one keyed by its name.

class Picker {
  /** `redraw()` is called when the choice changes. */
  constructor(film, redraw) {
    Object.assign(this, { film, redraw, seat: null });
    this.table = h("div", { class: "mt-observation", role: "group" });
    const seats = film.agents.map((_, seat) => seat).filter((seat) => film.parts[seat]);
    this.seats = [null, ...seats];
    const names = ["pick an agent", ...seats.map((seat) => film.agents[seat])];
    this.menu = menu(names, 0, (index) => this.pick(this.seats[index]));
    this.el = h("div", { class: "mt-picker" }, field("Observation", this.menu), this.table);
  }

  /** Pick a seat. Picking it again, or null, lets go. */
  pick(seat) {
    this.seat = seat === this.seat ? null : seat;
    this.menu.selectedIndex = this.seats.indexOf(this.seat);
    let start = 0;
    this.rows = (this.film.parts[this.seat] ?? []).map(([name, size, arrow]) => {
      const row = { name, arrow, start, stop: (start += size), cell: h("code") };
      const indices = h("span", { class: "mt-quiet" }, `[${row.start}:${row.stop}]`);
      return { ...row, el: h("div", { class: size > 3 && "mt-wide" }, indices, h("span", {}, name), row.cell) };
    });
    fill(this.table, this.rows.map((row) => row.el));
    this.redraw();
  }

  /** Write a frame's numbers, and return its picture with arrows, and with agents to click. */
  show({ picture, observations }) {
    const seen = observations?.[this.seat];
    for (const { cell, start, stop } of this.rows ?? [])
      cell.textContent = seen ? seen.slice(start, stop).map(stop - start > 3 ? (v) => number(v) : aligned).join(" ") : "not its turn";
    if (!picture.shapes) return picture;

    const side = picture.view[2] - picture.view[0];
    const [shapes, targets] = [[...picture.shapes], []];
    for (const seat of this.seats.slice(1)) {
      const name = this.film.agents[seat];
      const me = picture.shapes.find((shape) => shape.key === name);
      if (!me) continue;
      const circle = { kind: "circle", x: me.x, y: me.y, radius: (me.radius ?? 0) + 0.02 * side };
      targets.push({ ...circle, color: "none", key: `pick ${name}`, action: { pick: seat }, label: `what ${name} observes` });
      if (seat !== this.seat) continue;
      shapes.push({ ...circle, stroke: 0.005 * side, key: "picked" });
      const arrows = this.rows.flatMap((row) => (row.arrow && seen ? arrowShapes(me, seen.slice(row.start, row.stop), row.name, side) : []));
      targets.unshift(...arrows.filter((shape) => !shape.text), ...keepApart(arrows.filter((shape) => shape.text)));
    }
    return { ...picture, shapes: [...shapes, ...targets] };
  }
}

const aligned = (value) => (typeof value === "number" ? `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}` : value);

/** From the top down, push each label below any that it would cover. */
function keepApart(labels) {
  const placed = [];
  for (const label of [...labels].sort((a, b) => a.y - b.y)) {
    for (const other of [...placed].sort((a, b) => a.y - b.y)) {
      const beside = Math.abs(label.x - other.x) > 0.29 * label.size * (label.text.length + other.text.length);
      if (!beside && Math.abs(label.y - other.y) < 1.15 * label.size) label.y = other.y + 1.16 * label.size;
    }
    placed.push(label);
  }
  return labels;
}

/** A labelled arrow. An observation's y points up, and a picture's down. */
function arrowShapes({ x, y }, [right, up], name, side) {
  const length = Math.hypot(right, up);
  if (!(length > 0.02 * side)) return [];
  const [x2, y2, angle] = [x + right, y - up, Math.atan2(-up, right)];
  const line = { kind: "line", stroke: 0.004 * side };
  const barbs = [-0.4, 0.4].map((turn) => ({
    ...line, x: x2, y: y2, key: `${name} barb ${turn}`,
    x2: x2 - 0.028 * side * Math.cos(angle + turn), y2: y2 - 0.028 * side * Math.sin(angle + turn),
  }));
  // Arrows fan out from one point, so their labels are furthest apart near the tips.
  const along = length > 0.3 * side ? 1 - (0.14 * side) / length : 1 + (0.06 * side) / length;
  const label = { kind: "text", x: x + along * right, y: y - along * up, text: name, size: 0.03 * side, note: true };
  return [{ ...line, x, y, x2, y2, key: `${name} shaft` }, ...barbs, { ...label, key: `${name} label` }];
}
