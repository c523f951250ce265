// The page's half of matrix.py: a payoff table to edit, and maps of strategies with paths on them.

import {
  button, div, field, fill, h, menu, named, number, numberField, pointIn, quiet, readNumber, setAttributes, setOptions, svg, wantsStillness,
} from "./elements.js";
import { agentColor, colorOf, dot } from "./scene.js";
import { Scrubber } from "./scrubber.js";
import { widget } from "./shell.js";

const OLD_PATHS = 8; // earlier runs that stay on the map, faintly
const percent = (p) => `${Number((100 * p).toFixed(1))}%`;
const grouped = (count) => count.toLocaleString("en");
const tinted = (seat, ...children) => h("span", { style: `color:${agentColor(seat)}` }, children);

/** A strategy in words: "stag", or "75% stag, 25% hare". */
function mixInWords(mix, labels) {
  const used = labels.map((label, action) => [label, mix[action]]).filter(([, p]) => p > 0);
  return used.length === 1 ? used[0][0] : used.map(([label, p]) => `${percent(p)} ${label}`).join(", ");
}

/** The table. Its fields are made afresh only for new actions, so that typing is not disturbed. */
class PayoffTable {
  constructor(onEdit) {
    this.onEdit = onEdit;
    this.el = div("mt-payoffs");
  }

  build([rows, columns]) {
    const input = (seat, row, column) =>
      numberField({
        style: `color:${agentColor(seat)}`,
        "aria-label": `player_${seat}'s payoff for ${rows[row]}, ${columns[column]}`,
        onchange: ({ target }) => this.onEdit({ seat, row, column, value: readNumber(target.value) }, target),
      });
    this.cells = rows.map((_, r) => columns.map((_, c) =>
      h("td", {}, h("div", {}, input(0, r, c), input(1, r, c)), div("mt-tags"))));
    fill(this.el, h("table", {},
      h("tr", {}, h("th"), columns.map((label) => h("th", { scope: "col" }, tinted(1, label)))),
      rows.map((label, r) => h("tr", {}, h("th", { scope: "row" }, tinted(0, label)), this.cells[r]))));
  }

  draw({ labels, payoffs, best, pareto }) {
    if (this.labels !== JSON.stringify(labels)) this.build(labels);
    this.labels = JSON.stringify(labels);
    this.cells.forEach((cells, row) => cells.forEach((cell, column) => {
      const isBest = [best[0][column].includes(row), best[1][row].includes(column)];
      cell.querySelectorAll("input").forEach((input, seat) => {
        const payoff = payoffs[seat][row][column];
        if (payoff !== input.payoff && payoff !== readNumber(input.value)) input.value = payoff; // 1/3 stays as typed
        input.payoff = payoff;
        input.style.minWidth = `${Math.min(input.value.length, 14) + 1}ch`;
        input.classList.toggle("mt-best", isBest[seat]);
      });
      const nash = isBest[0] && isBest[1];
      const efficient = pareto.some(([r, c]) => r === row && c === column);
      cell.classList.toggle("mt-nash", nash);
      fill(cell.lastChild, nash && h("b", {}, "★ Nash"), efficient && h("span", {}, "◆ Pareto"));
    }));
  }
}

/** One square or triangle. Python's points have y upwards and lie in the unit square. */
class StrategyMap {
  constructor({ seat, corners, stars }, labels, onPick) {
    const text = (x, y, words, player, more = {}) =>
      svg("text", { x, y, fill: player == null ? colorOf("muted") : agentColor(player), ...more }, words.slice(0, 22));
    const upright = (y) => ({ transform: `rotate(-90 -7 ${y})` });
    const captions = seat === null
      ? [
          text(0, 108, labels[0][1], 0, { "text-anchor": "start" }), text(100, 108, labels[0][0], 0, { "text-anchor": "end" }),
          text(-7, 100, labels[1][1], 1, { "text-anchor": "start", ...upright(100) }),
          text(-7, 0, labels[1][0], 1, { "text-anchor": "end", ...upright(0) }),
        ]
      : corners.map(([x, y], n) => text(100 * x, 100 - 100 * y + (y > 0.5 ? -8 : 9), labels[seat][n], seat, {
          "text-anchor": x === 0 ? "start" : x === 1 ? "end" : "middle", class: "mt-corner",
        }));
    this.old = svg("g", { class: "mt-old" });
    this.line = svg("polyline", { class: "mt-path", stroke: seat === null ? colorOf("purple") : agentColor(seat) });
    this.start = svg("circle", { class: "mt-start", r: 1.8, visibility: "hidden" });
    this.head = svg("circle", { class: "mt-head", r: 2.2, visibility: "hidden" });
    const label = seat === null ? "Both players' strategies" : `player_${seat}'s strategies`;
    const viewBox = seat === null ? "-13 -6 119 120" : "-5 -2 110 118";
    this.el = svg("svg", { class: "mt-map", viewBox, role: "img", "aria-label": label },
      svg("polygon", { class: "mt-ground", points: this.points(corners) }), captions, this.old, this.line,
      stars.map(([x, y]) => svg("text", { class: "mt-star", x: 100 * x, y: 100 - 100 * y }, "★")),
      this.start, this.head);
    if (!onPick) return;
    this.el.classList.add("mt-clickable");
    this.el.addEventListener("click", (event) => {
      const at = pointIn(this.el, event);
      onPick(at.x / 100, 1 - at.y / 100);
    });
  }

  points(path) {
    return path.map(([x, y]) => `${(100 * x).toFixed(1)},${(100 - 100 * y).toFixed(1)}`).join(" ");
  }

  drawOld(paths) {
    fill(this.old, paths.map((path) => svg("polyline", { points: this.points(path) })));
  }

  draw(path, index) {
    setAttributes(this.line, { points: this.points(path.slice(0, index + 1)) });
    for (const [node, [x, y]] of [[this.start, path[0]], [this.head, path[index]]])
      setAttributes(node, { cx: 100 * x, cy: 100 - 100 * y, visibility: null });
  }
}

function equilibriaInWords({ equilibria, endless }) {
  const pure = equilibria.filter(({ strategies }) => strategies.every((mix) => mix.includes(1))).length;
  if (endless) return `Ties make endlessly many Nash equilibria. The ${equilibria.length} extreme ones are listed.`;
  if (equilibria.length === 1) return `One Nash equilibrium, and it is ${pure ? "pure" : "mixed"}.`;
  return `${equilibria.length} Nash equilibria: ${pure} pure and ${equilibria.length - pure} mixed.`;
}

/** The learners' half of the viewer: its menus, and their paths on `maps()`. Returns its two parts. */
function learning(shell, maps) {
  let runs = []; // those that can be compared, the latest last
  let epoch;
  const kind = () => ["now", "average"][showing.selectedIndex];
  const readout = div("mt-readout");
  const scrubber = new Scrubber(1, (index) => {
    const { run, steps, labels } = shell.view;
    const { strategies, points } = run[kind()];
    maps().forEach((map, n) => map.draw(points[n], index));
    fill(readout,
      quiet(`Step ${grouped(run.steps[index])} of ${grouped(steps)}`),
      strategies.map((path, seat) => h("div", {}, dot(seat),
        labels[seat].map((label, action) => `${Math.round(100 * path[index][action])}% ${label}`).join(", "))));
  }, 240);
  function showRuns(index) {
    maps().forEach((map, n) => map.drawOld(runs.slice(0, -1).map((run) => run[kind()].points[n])));
    scrubber.go(index);
  }

  const { learners, step_choices: lengths } = shell.view;
  const change = () => shell.ask("learners", {
    chosen: [first.selectedIndex, second.selectedIndex ? second.selectedIndex - 1 : first.selectedIndex],
    steps: lengths[length.selectedIndex],
  });
  const first = named("player_0's learner", menu(learners, 0, change));
  const second = named("player_1's learner", menu(["the same", ...learners], 0, change));
  const length = named("Steps", menu(lengths.map(grouped), 0, change));
  const showing = named("Show", menu(["the strategy now", "the average so far"], 0, () => showRuns(scrubber.index)));
  const newRun = shell.shortcut("N", button("New run", () => shell.ask("start"))); // from a random start
  const hint = quiet();

  shell.onKey(scrubber.key);
  shell.onView((view) => {
    const isRerun = runs.length > 0;
    runs = [...(epoch === view.epoch ? runs.slice(-OLD_PATHS) : []), view.run];
    epoch = view.epoch;
    first.selectedIndex = view.chosen[0];
    second.selectedIndex = view.chosen[1] === view.chosen[0] ? 0 : view.chosen[1] + 1;
    length.selectedIndex = lengths.indexOf(view.steps);
    hint.textContent = view.panels.length ? "Or click the map, to start there." : "A map needs two or three actions each.";
    scrubber.resize(view.run.steps.length);
    showRuns(scrubber.count - 1);
    scrubber.play(isRerun && !wantsStillness());
  });
  return {
    settings: div("mt-settings",
      field([dot(0), "learns by"], first), field([dot(1), "learns by"], second), field("Steps", length), field("Show", showing)),
    player: [readout, scrubber.el, div("mt-bar", newRun, hint)],
  };
}

export default widget("mt-matrix", (shell) => {
  const titles = shell.view.games;
  const games = named("Game", menu(titles, 0, (index) => index < titles.length && shell.ask("game", { title: titles[index] })));
  const [list, mapsBox] = [div("mt-equilibria"), div("mt-maps")];
  let maps;

  const table = new PayoffTable(async (edit, input) => {
    if (Number.isNaN(edit.value))
      shell.show(`A payoff is a number, such as 3, -0.5 or 1/2, and “${input.value}” is not. The old one is back.`, "error");
    else if ((await shell.ask("edit", edit)) !== undefined) return;
    input.value = input.payoff;
    if (input === document.activeElement) input.select();
  });

  shell.onView((view) => {
    const offered = view.title ? titles : [...titles, "Edited"];
    setOptions(games, offered, offered.indexOf(view.title ?? "Edited"));
    table.draw(view);
    fill(list, view.equilibria.map(({ strategies, values }) => h("div", {}, h("b", {}, "★ "),
      tinted(0, mixInWords(strategies[0], view.labels[0])), " against ", tinted(1, mixInWords(strategies[1], view.labels[1])),
      " ", h("span", { class: "mt-quiet" }, `pays ${values.map((value) => number(value)).join(" and ")}`))));
    maps = view.panels.map((panel, n) =>
      new StrategyMap(panel, view.labels, view.run && ((x, y) => shell.busy || shell.ask("start", { panel: n, x, y }))));
    fill(mapsBox, maps.map((map) => map.el));
    shell.say(equilibriaInWords(view));
  });

  const { settings, player } = shell.view.run ? learning(shell, () => maps) : {};
  const key = quiet("Type to change a payoff. ", h("u", {}, "Underlined"),
    ": a best response to the other's action. ", tinted(0, "player_0"), " picks the row, ", tinted(1, "player_1"), " the column.");
  fill(shell.root, shell.status, div("mt-columns",
    div("mt-column", div("mt-bar", field("Game", games)), table.el, key, list, settings),
    div("mt-column", mapsBox, player)));
});
