// The market viewer's charts. Each curve is one path, so a thousand rounds cost no more than ten.

import { fill, setAttributes, svg } from "../shared/elements.js";
import { colorOf } from "../shared/scene.js";

const MOST_DOTS = 1200; // single trades are drawn only while they can be told apart

const stroke = (color, width = 2, more = {}) =>
  ({ fill: "none", stroke: colorOf(color), "stroke-width": width, "stroke-linejoin": "round", ...more });
const DASHED = { "stroke-dasharray": "5 4" };
export const percent = (share) => `${Math.round(100 * share)}%`;
export const eraOf = (results, round) => results.eras.findLast((era) => era.start <= round);

/** Axes in an SVG of `width` by `height`, and ways to draw on them in the data's own units. */
export class Plot {
  constructor(label, width, height) {
    Object.assign(this, { width, height });
    this.el = svg("svg", { class: "mt-plot", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
  }

  /** Start again with x from 0 to `right`, and y from the first of `ticks` to the last. */
  axes(right, ticks, { format = String, xLabel = "" } = {}) {
    const [low, high] = [ticks[0], ticks.at(-1)];
    const bottom = this.height - (xLabel ? 30 : 8);
    this.x = (value) => 36 + ((this.width - 52) * value) / (right || 1);
    this.y = (value) => bottom - ((bottom - 8) * (value - low)) / (high - low);
    this.invert = (x) => ((x - 36) * right) / (this.width - 52);
    const step = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000].find((each) => right / each <= 6);
    const across = xLabel ? Array.from({ length: Math.floor(right / step) + 1 }, (_, n) => n * step) : [];
    fill(this.el,
      ticks.map((tick) => [
        this.path([[0, tick], [right, tick]], stroke("board", 1)),
        svg("text", { x: 31, y: this.y(tick) + 3.5, "text-anchor": "end" }, format(tick)),
      ]),
      across.map((tick) => svg("text", { x: this.x(tick), y: bottom + 13, "text-anchor": "middle" }, tick)),
      svg("text", { x: this.x(right / 2), y: this.height - 3, "text-anchor": "middle" }, xLabel));
  }

  at = ([x, y]) => `${this.x(x).toFixed(1)} ${this.y(y).toFixed(1)}`;
  path = (points, style) => svg("path", { d: points.map((p, n) => (n ? "L" : "M") + this.at(p)).join(""), ...style });
  line = (points, style) => this.el.appendChild(this.path(points, style));
  curve = (values, style) => values.length === 1
    ? this.dots([[0, values[0]]], { ...style, "stroke-width": 7 })
    : this.line(values.map((value, n) => [n, value]), { "stroke-linecap": "round", ...style });
  dots = (points, style) =>
    this.el.append(svg("path", { d: points.map((p) => `M${this.at(p)}h0`).join(""), "stroke-linecap": "round", ...style }));

  /** Add a veil over the future, and return the function that moves it to a round. */
  cursor() {
    const veil = svg("rect", { width: this.width, height: this.y(0) + 2, fill: colorOf("paper"), opacity: 0.7 });
    const line = svg("line", { y1: 4, y2: this.y(0), ...stroke("muted", 1) });
    this.el.append(veil, line);
    return (round) => {
      const x = this.x(round);
      setAttributes(veil, { x: x + 2 });
      setAttributes(line, { x1: x, x2: x });
    };
  }
}

const PRICE_TICKS = [0, 50, 100, 150, 200];

/** The staircases of values and costs, the surplus between them, and who traded in this round. */
export function drawSupplyAndDemand(plot, results, round) {
  const era = eraOf(results, round);
  const trades = results.trades[round] ?? [];
  const paid = new Map(trades.flatMap(([buyer, seller, price]) => [[buyer, price], [seller, price]]));
  const buyers = results.values.map((limit, seat) => ({ limit, seat })).sort((a, b) => b.limit - a.limit);
  const sellers = era.costs.map((limit, n) => ({ limit, seat: buyers.length + n })).sort((a, b) => a.limit - b.limit);
  const stairs = (side) => side.flatMap(({ limit }, n) => [[n, limit], [n + 1, limit]]);
  const units = Math.max(buyers.length, sellers.length);
  plot.axes(units, PRICE_TICKS, { xLabel: "units" });
  const gain = [...stairs(buyers.slice(0, era.quantity)), ...stairs(sellers.slice(0, era.quantity)).reverse()];
  plot.line(gain, { fill: colorOf("green"), opacity: 0.22 });
  plot.line([[0, era.price], [units, era.price]], stroke("ink", 1, DASHED));
  for (const [side, color] of [[buyers, "blue"], [sellers, "orange"]]) {
    plot.line(stairs(side), stroke(color));
    plot.dots(side.flatMap(({ limit, seat }, n) => (paid.has(seat) ? [[n + 0.5, limit]] : [])), stroke(color, 8));
  }
  plot.dots(trades.map(([, , price], n) => [n + 0.5, price]), stroke("green", 6));
}

export function drawPrices(plot, results, rounds) {
  plot.axes(rounds - 1, PRICE_TICKS, { xLabel: "round" });
  plot.curve(results.before, stroke("muted", 1.5, { opacity: 0.6 }));
  const trades = results.trades.flatMap((list, round) => list.map(([, , price]) => [round, price]));
  if (rounds <= 150 && trades.length <= MOST_DOTS) plot.dots(trades, stroke("green", 3, { opacity: 0.35 }));
  plot.curve(results.prices, stroke("green"));
  const eras = results.eras ?? [];
  const steps = eras.flatMap(({ start, price }, n) => [[start, price], [eras[n + 1]?.start ?? rounds - 1, price]]);
  plot.line(steps, stroke("ink", 1, DASHED));
}

export function drawEfficiency(plot, results, rounds) {
  const lowest = Math.floor(Math.min(0, ...results.efficiencies));
  plot.axes(rounds - 1, lowest ? [lowest, 0, 1] : [0, 0.5, 1], { format: percent });
  plot.curve(results.efficiencies, stroke("purple", 1.5));
}

export function drawRefusals(plot, results, rounds) {
  const top = 10 * Math.ceil(Math.max(1, ...results.refusals) / 10);
  plot.axes(rounds - 1, [0, top / 2, top]);
  plot.curve(results.refusals, stroke("red", 1.5));
}
