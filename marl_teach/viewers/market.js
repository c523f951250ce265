// The page's half of market.py.

import {
  button, checkbox, div, field, fill, h, heading, menu, named, number, numberField, pointIn, readNumber, setAttributes, svg,
} from "./elements.js";
import { colorOf, legend, legendEntry, Stage, swatch } from "./scene.js";
import { Scrubber } from "./scrubber.js";
import { unpack, widget } from "./shell.js";

// The market viewer's charts. Each curve is one path, so a thousand rounds cost no more than ten.

const MOST_DOTS = 1200; // single trades are drawn only while they can be told apart

const stroke = (color, width = 2, more = {}) =>
  ({ fill: "none", stroke: colorOf(color), "stroke-width": width, "stroke-linejoin": "round", ...more });
const DASHED = { "stroke-dasharray": "5 4" };
const percent = (share) => `${Math.round(100 * share)}%`;
const eraOf = (results, round) => results.eras.findLast((era) => era.start <= round);

/** Axes in an SVG of `width` by `height`, and ways to draw on them in the data's own units. */
class Plot {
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
  /** A null leaves a gap, and a value with no neighbour is a dot. */
  curve(values, style) {
    const points = [...values.entries()].filter(([, value]) => value !== null);
    const d = points.map((p) => (values[p[0] - 1] == null ? "M" : "L") + this.at(p)).join("");
    this.el.append(svg("path", { d, "stroke-linecap": "round", ...style }));
    this.dots(points.filter(([n]) => (values[n - 1] ?? values[n + 1]) == null), { ...style, "stroke-width": 5 });
  }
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
function drawSupplyAndDemand(plot, results, round) {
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

function drawPrices(plot, results, rounds) {
  plot.axes(rounds - 1, PRICE_TICKS, { xLabel: "round" });
  plot.curve(results.before, stroke("muted", 1.5, { opacity: 0.6 }));
  const trades = results.trades.flatMap((list, round) => list.map(([, , price]) => [round, price]));
  if (rounds <= 150 && trades.length <= MOST_DOTS) plot.dots(trades, stroke("green", 3, { opacity: 0.35 }));
  plot.curve(results.prices, stroke("green"));
  const eras = results.eras ?? [];
  const steps = eras.flatMap(({ start, price }, n) => [[start, price], [eras[n + 1]?.start ?? rounds - 1, price]]);
  plot.line(steps, stroke("ink", 1, DASHED));
}

function drawEfficiency(plot, results, rounds) {
  const lowest = Math.floor(Math.min(0, ...results.efficiencies));
  plot.axes(rounds - 1, lowest ? [lowest, 0, 1] : [0, 0.5, 1], { format: percent });
  plot.curve(results.efficiencies, stroke("purple", 1.5));
}

function drawRefusals(plot, results, rounds) {
  const top = 10 * Math.ceil(Math.max(1, ...results.refusals) / 10);
  plot.axes(rounds - 1, [0, top / 2, top]);
  plot.curve(results.refusals, stroke("red", 1.5));
}

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const panel = (title, body, ...entries) => div("mt-column mt-panel", heading(title), body, legend(entries));

/** The switches and sliders. `change(settings)` is called when one has moved. */
function settingsPanel(view, change) {
  const now = view.settings;
  function slider(name, label, [min, max, step], words, also = () => ({})) {
    const shown = h("span", { class: "mt-quiet" }, words(now[name]));
    const input = h("input", {
      type: "range", min: Math.min(min, now[name]), max: Math.max(max, now[name]), step, value: now[name],
      oninput: () => (shown.textContent = words(input.valueAsNumber)),
      onchange: () => change({ [name]: input.valueAsNumber, ...also() }),
      "aria-label": typeof label === "string" ? label : "Size of the cap",
    });
    return div("mt-dial", h("span", {}, label), input, shown);
  }
  const cap = checkbox(now.cap_on, (on) => change({ cap_on: on }));
  const others = now.rules_on.map((on) => checkbox(on, () => change({ rules_on: others.map((box) => box.checked) })));
  return div("mt-dials",
    slider("cap", h("label", {}, cap, "Price cap"), [0, 50, 1], (n) => `+${n}%`, () => ({ cap_on: (cap.checked = true) })),
    slider("mix", view.traders, [0, 100, 5], (n) => (n === 100 ? "all" : `${n}%, rest random`)),
    slider("opening", "Opening price", [1, 200, 1], String),
    slider("quotes", "Quotes a round", [10, 1000, 10], String),
    slider("shock", "Cost shock", [-60, 60, 5], (n) => (n ? `${number(n, true)} at half-way` : "none")),
    others.length > 0 && div("mt-bar", others.map((box, n) => h("label", {}, box, view.rules[n]))));
}

/** The learner's own position, as rows of a title and its sentences. */
function positionInWords({ buys, limit, profit, position }, rounds) {
  const { round, cash, stock, highest, otherRules, standing, history } = position;
  const gain = (price) => number(buys ? limit - price : price - limit, true);
  const result = ([when, price, earned]) =>
    `Round ${when}: ${price === null ? "no trade" : `${buys ? "bought" : "sold"} at ${price}, ${number(earned, true)}`}`;
  return [
    ["You are", `A ${buys ? "buyer" : "seller"}, who can ${buys ? "buy" : "sell"} one unit a round. Rounds left, with this one: ${rounds - round}.`],
    ["You hold", `${cash} in cash, and ${stock ? "one unit" : "no unit"}. A unit ${buys ? "is worth" : "costs you"} ${limit}${buys ? " to you" : ""}.`],
    ["You may quote", `1 to ${highest}, or pass. A price ${buys ? "above" : "below"} ${limit} is a loss.`,
      otherRules.length > 0 && `A quote can be refused by ${otherRules.join(", ")}.`,
      standing && standing <= highest ? `${buys ? "Bid" : "Ask"} ${standing} to trade now, for ${gain(standing)}.`
        : `There is no ${buys ? "ask" : "bid"} to meet, so your quote would wait.`],
    ["You have earned", `${number(profit)} in all.`, ...history.map(result)],
  ];
}

/** Where the learner quotes from: the trading floor as their seat sees it, and a box for a price. */
class Desk {
  constructor(shell, quote) {
    this.stage = new Stage(quote);
    this.price = numberField({
      placeholder: "price", "aria-label": "Your quote", onkeydown: (event) => event.key === "Enter" && send(),
    });
    const send = () => {
      const price = readNumber(this.price.value);
      if (Number.isInteger(price) && price >= 1 && price <= 200) quote(price);
      else shell.show("A quote is a whole number from 1 to 200.", "error");
    };
    this.send = button("Quote", (event) => this.stage.isDoubleClick(event) || send(), { class: "mt-primary" });
    this.position = h("dl", { class: "mt-position" });
    this.side = panel("YOUR SEAT", this.position);
    this.el = panel("THE FLOOR: CLICK A PRICE, OR TYPE ONE", [this.stage.el,
      div("mt-bar", this.price, this.send, button("Leave the seat", () => shell.ask("leave")))]);
  }

  show(desk, seat, rounds) {
    fill(this.position, positionInWords(desk, rounds).map(([title, ...lines]) =>
      [h("dt", {}, title), h("dd", {}, lines.filter(Boolean).map((line) => h("div", {}, line)))]));
    this.stage.draw(desk.picture, { canPlay: () => desk.myTurn });
    this.send.textContent = desk.buys ? "Bid" : "Ask";
    this.send.disabled = !desk.myTurn;
    if (this.seat !== seat) this.price.value = "";
    this.seat = seat;
  }
}

function summary(view, results) {
  const { desk, rounds } = view;
  const done = results.prices.length;
  if (view.problem) return [view.problem, "error"];
  if (desk?.open) {
    const turn = desk.myTurn ? `Your turn, ${view.settings.seat}: your ${desk.buys ? "value" : "cost"} is ${desk.limit}.` : "The others are quoting.";
    return [`${desk.news} ${turn} Profit so far: ${number(desk.profit)}.`.trim(), desk.news.startsWith("Refused") && "bad"];
  }
  if (view.running) return [`Trading: round ${done} of ${rounds}…`];
  const last = Math.min(100, Math.ceil(done / 2));
  const prices = results.prices.slice(-last).filter((price) => price !== null);
  const traded = prices.length > 0;
  const text = [
    desk && `${desk.news} Your profit: ${number(desk.profit)}.`,
    `Over the last ${last} of ${done} rounds:`,
    traded ? `price ${mean(prices).toFixed(1)}` : "no trade at all",
    `(equilibrium ${eraOf(results, done - 1).price}), efficiency ${percent(mean(results.efficiencies.slice(-last)))}.`,
    `Quotes refused in the whole run: ${results.refusals.reduce((sum, n) => sum + n, 0)}.`,
    view.recorded && "\nThis is the run that you played. Moving a control starts a new one, with the traders chosen above.",
  ];
  return [text.filter(Boolean).join(" ").trim(), !traded && "bad"];
}

function describeRound(results, round) {
  if (round >= results.prices.length) return "No round has finished yet.";
  const paid = results.trades[round].map(([, , price]) => price);
  const trades = paid.length ? `trades at ${paid.slice(0, 12).join(", ")}${paid.length > 12 ? "…" : ""}` : "no trade";
  return `Round ${round}: ${trades} · efficiency ${percent(results.efficiencies[round])} · ${results.refusals[round]} refused`;
}

export default widget("mt-market", (shell) => {
  let view = shell.view;
  let results, cursors;

  // One request for more rounds at a time, so that a control waits behind one slice at most.
  let advancing = false;
  async function keepTrading() {
    if (advancing) return;
    advancing = true;
    while (!shell.life.signal.aborted && shell.view.running && (await shell.ask("advance")) !== undefined);
    advancing = false;
  }
  const change = (settings) => shell.ask("change", settings);
  const quote = (price) => shell.busy || shell.ask("quote", { price, revision: view.revision });
  const desk = new Desk(shell, quote);

  const curves = new Plot("Supply and demand", 400, 230);
  const timeline = [
    [new Plot("Prices by round", 400, 230), drawPrices],
    [new Plot("Efficiency by round", 400, 76), drawEfficiency],
    [new Plot("Refused quotes by round", 400, 76), drawRefusals],
  ];
  const [prices, efficiency, refusals] = timeline.map(([plot]) => plot.el);
  const before = legendEntry("muted", "the run before");
  const equilibrium = legendEntry("ink", "equilibrium", "dashed");
  const theory = panel("SUPPLY AND DEMAND", curves.el,
    legendEntry("blue", "buyers' values"), legendEntry("orange", "sellers' costs"), legendEntry("ink", "equilibrium", "dashed"),
    h("span", {}, swatch(colorOf("green")), "this round's prices"), h("span", {}, "green area: the most surplus"));
  const caption = div("mt-round");
  const progress = h("progress", { max: view.rounds, "aria-label": "Rounds played" });

  const scrubber = new Scrubber(1, (round) => {
    if (!results) return;
    if (results.eras) drawSupplyAndDemand(curves, results, round);
    for (const move of cursors) move(round);
    caption.textContent = describeRound(results, round);
  }, Math.max(4, view.rounds / 30));
  named("Round", scrubber.slider);
  for (const [plot] of timeline)
    plot.el.addEventListener("click", (event) => scrubber.seek(Math.round(plot.invert(pointIn(plot.el, event).x))));

  const seats = [null, ...view.agents];
  const seat = menu(["nobody: just watch", ...view.agents], 0, (index) => change({ seat: seats[index] }));
  const pricePanel = panel("PRICE", prices, legendEntry("green", "mean of the trades"), equilibrium, before);
  const smallPanels = h("div", { class: "mt-columns", style: "flex:1 1 300px" }, panel("EFFICIENCY", efficiency), panel("REFUSED QUOTES", refusals));
  fill(shell.root, settingsPanel(view, change), shell.status, progress,
    div("mt-columns", theory, desk.el, desk.side, pricePanel, smallPanels),
    caption, scrubber.el,
    div("mt-bar", field("You play", seat),
      shell.shortcut("N", button("New run", () => change({ seed: view.settings.seed + 1 })))));
  shell.onKey(scrubber.key);

  shell.onView(async (latest) => {
    const unpacked = await unpack(latest.results);
    if (latest.revision < view.revision) return; // a later one was quicker to unpack
    const sameRun = JSON.stringify(latest.settings) === JSON.stringify(view.settings);
    [view, results] = [latest, unpacked];
    const seated = Boolean(view.desk?.open);
    theory.hidden = equilibrium.hidden = seated;
    desk.el.hidden = desk.side.hidden = !seated;
    // A person's first round takes a while, and until it ends there is nothing to chart.
    for (const node of [pricePanel, smallPanels, caption, scrubber.el]) node.hidden = seated && !results.prices.length;
    if (seated) desk.show(view.desk, view.settings.seat, view.rounds);
    before.hidden = !results.before.length;
    seat.selectedIndex = seats.indexOf(view.settings.seat);
    progress.value = results.prices.length;
    progress.style.visibility = view.running ? "" : "hidden";
    for (const [plot, draw] of timeline) draw(plot, results, view.rounds);
    cursors = timeline.map(([plot]) => plot.cursor());
    const following = scrubber.index === scrubber.count - 1 || !sameRun; // or the learner is looking back
    scrubber.resize(Math.max(1, results.prices.length));
    if (following) scrubber.seek(scrubber.count - 1);
    else scrubber.go(scrubber.index);
    shell.say(...summary(view, results));
    keepTrading();
  });
});
