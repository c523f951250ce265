// The page's half of tournament_page.py.

import { button, field, fill, h, menu } from "../../../viewers/shared/elements.js";
import { dot, Stage } from "../../../viewers/shared/scene.js";
import { Scrubber } from "../../../viewers/shared/scrubber.js";
import { Shell, unpack } from "../../../viewers/shared/shell.js";

/** The board after `count` steps. The mark of the last move is the only shape that does not stay. */
function boardAfter({ board, steps }, game, count) {
  const added = game.steps.slice(0, count).flatMap((step, turn) =>
    steps[step].filter((shape) => turn === count - 1 || !shape.key.startsWith("last")));
  return { ...board, shapes: [...board.shapes, ...added] };
}

function verdict({ names }, game) {
  const [winner, loser] = game.score ? [game.first, game.second] : [game.second, game.first];
  if (game.score === 0.5) return "It is a draw.";
  return `${names[winner]} wins${game.forfeit ? ` by forfeit: ${names[loser]} ${game.forfeit}` : "."}`;
}

export async function start(packed) {
  const data = await unpack(packed);
  const { names, order } = data;
  const between = new Map();
  for (const game of data.games)
    for (const pair of [`${game.first} ${game.second}`, `${game.second} ${game.first}`])
      between.set(pair, [...(between.get(pair) ?? []), game]);

  const shell = new Shell(null, document.getElementById("replay"), "");
  let scrubber;
  shell.onKey((key) => scrubber.key(key));

  function watch(games, chosen) {
    const game = games[chosen];
    const seats = [game.first, game.second];
    const stage = new Stage();
    scrubber?.play(false);
    scrubber = new Scrubber(game.moves.length + 1, (count, glide) => {
      stage.draw(boardAfter(data, game, count), { glide });
      const move = count ? `Move ${count}: ${names[seats[(count - 1) % 2]]} plays ${game.moves[count - 1]}.` : "The start.";
      shell.say(count < game.moves.length ? move : verdict(data, game), count === game.moves.length && game.forfeit && "bad");
    });
    const titles = games.map((each, index) => `${index + 1}. ${names[each.first]} first (${each.score === 0.5 ? "draw" : each.score ? "wins" : "loses"})`);
    shell.keepingFocus(() => fill(shell.root,
      field("Game", menu(titles, chosen, (index) => watch(games, index))),
      h("div", { class: "mt-bar", style: "gap:2px 14px" }, seats.map((player, seat) => h("span", {}, dot(seat), names[player]))),
      stage.el, scrubber.el, shell.status));
    scrubber.go(game.moves.length);
  }

  let pressed;
  function press(cell, games) {
    pressed?.setAttribute("aria-pressed", "false");
    (pressed = cell).setAttribute("aria-pressed", "true");
    watch(games, 0);
  }

  function cell(row, column) {
    const games = between.get(`${row} ${column}`);
    if (!games) return h("td");
    const points = games.reduce((sum, game) => sum + (game.first === row ? game.score : 1 - game.score), 0);
    const label = `${names[row]} against ${names[column]}: ${points} of ${games.length}`;
    const text = String(points).replace(/^0\.5|\.5/, "½");
    const choose = () => {
      press(node, games);
      shell.root.scrollIntoView({ block: "nearest", behavior: "smooth" });
    };
    const node = button(text, choose, {
      title: label, "aria-label": label,
      class: 2 * points > games.length ? "ahead" : 2 * points < games.length && "behind",
    });
    if (!pressed) press(node, games);
    return h("td", {}, node);
  }

  fill(document.getElementById("cross"), h("table", { class: "cross" },
    h("tr", {}, h("th"), order.map((player, place) => h("th", { title: names[player] }, String(place + 1)))),
    order.map((row, place) => h("tr", {}, h("th", { title: names[row] }, `${place + 1}. ${names[row]}`), order.map((column) => cell(row, column))))));
}
