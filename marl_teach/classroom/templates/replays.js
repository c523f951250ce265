// The replays in the pages. Each exported function starts the page of its name.

import { button, field, fill, h, menu } from "../../viewers/elements.js";
import { dot, Stage } from "../../viewers/scene.js";
import { Scrubber } from "../../viewers/scrubber.js";
import { Shell, unpack } from "../../viewers/shell.js";

/** The board after `count` steps. The mark of the last move is the only shape that does not stay. */
function boardAfter({ board, steps }, game, count) {
  const added = game.steps.slice(0, count).flatMap((step, turn) =>
    steps[step].filter((shape) => turn === count - 1 || !shape.key.startsWith("last")));
  return { ...board, shapes: [...board.shapes, ...added] };
}

const rounded = (number) => String(Number(number.toPrecision(3)));

function verdict({ names, rated, team }, game) {
  const [winner, loser] = game.score ? [game.first, game.second] : [game.second, game.first];
  if (game.forfeit) return `${team ? "Not finished" : `${names[winner]} wins by forfeit`}: ${names[loser]} ${game.forfeit}`;
  if (team) return `The team scores ${rounded(game.returns[0])}.`;
  const returns = rated ? "" : ` The returns are ${game.returns.map(rounded).join(" and ")}.`;
  return (game.score === 0.5 ? "It is a draw." : `${names[winner]} wins.`) + returns;
}

/** A cell of the cross table: the row's points if the games are rated, or else its mean return. */
function summary({ rated }, games, row) {
  if (rated) {
    const points = games.reduce((sum, game) => sum + (game.first === row ? game.score : 1 - game.score), 0);
    const look = 2 * points > games.length ? "ahead" : 2 * points < games.length && "behind";
    return { text: String(points).replace(/^0\.5|\.5/, "½"), words: `${points} of ${games.length}`, look };
  }
  const returns = games.filter((game) => !game.forfeit).map((game) => game.returns[game.first === row ? 0 : 1]);
  const text = returns.length ? rounded(returns.reduce((sum, each) => sum + each) / returns.length) : "–";
  return { text, words: text };
}

export async function tournament(packed) {
  const data = await unpack(packed);
  const { names, order } = data;
  const between = new Map();
  for (const game of data.games)
    for (const pair of new Set([`${game.first} ${game.second}`, `${game.second} ${game.first}`]))
      between.set(pair, [...(between.get(pair) ?? []), game]);

  const shell = new Shell(null, document.getElementById("replay"), "");
  let scrubber;
  shell.onKey((key) => scrubber.key(key));

  function watch(games, chosen) {
    const game = games[chosen];
    const seats = [game.first, game.second];
    const stage = new Stage();
    scrubber?.play(false);
    const last = game.frames ? Math.max(game.frames.length - 1, 0) : game.moves.length;
    const picture = (count) => game.frames ? game.frames[count]?.picture : boardAfter(data, game, count);
    const move = (count) => game.frames
      ? `Step ${game.frames[count].step}.`
      : `Move ${count}: ${names[seats[(count - 1) % 2]]} plays ${game.moves[count - 1]}.`;
    scrubber = new Scrubber(last + 1, (count, glide) => {
      if (picture(count)) stage.draw(picture(count), { glide });
      const ending = verdict(data, game) + (picture(count) ? "" : " This game has no replay.");
      shell.say(count === last ? ending : count ? move(count) : "The start.", count === last && game.forfeit && "bad");
    });
    const outcome = (each) => data.team ? "" : ` (${each.score === 0.5 ? "draw" : each.score ? "wins" : "loses"})`;
    const titles = games.map((each, index) => `${index + 1}. ${names[each.first]} first${outcome(each)}`);
    fill(shell.root,
      field("Game", menu(titles, chosen, (index) => watch(games, index))),
      h("div", { class: "mt-bar", style: "gap:2px 14px" }, seats.map((player, seat) => h("span", {}, game.frames ? ["First side: ", "Second side: "][seat] : dot(seat), names[player]))),
      stage.el, scrubber.el, shell.status);
    scrubber.go(last);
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
    const { text, words, look } = summary(data, games, row);
    const label = `${names[row]} ${data.team ? "with" : "against"} ${names[column]}: ${words}`;
    const choose = () => {
      press(node, games);
      shell.root.scrollIntoView({ block: "nearest", behavior: "smooth" });
    };
    const node = button(text, choose, {
      title: label, "aria-label": label,
      class: look,
    });
    if (!pressed) press(node, games);
    return h("td", {}, node);
  }

  fill(document.getElementById("cross"), h("table", { class: "cross" },
    h("tr", {}, h("th"), order.map((player, place) => h("th", { title: names[player] }, String(place + 1)))),
    order.map((row, place) => h("tr", {}, h("th", { title: names[row] }, `${place + 1}. ${names[row]}`), order.map((column) => cell(row, column))))));
}

/** Fill each exercise's box with its pictures. One with several frames becomes a replay. */
export async function feedback(packed) {
  const boxes = await unpack(packed);
  for (const box of document.querySelectorAll("[data-pictures]")) {
    for (const [caption, frames] of Object.entries(boxes[box.dataset.pictures])) {
      const shell = new Shell(null, box, "");
      const stage = new Stage();
      const scrubber = new Scrubber(frames.length, (index, glide) => stage.draw(frames[index], { glide }));
      fill(shell.root, stage.el, caption, frames.length > 1 && scrubber.el);
      shell.onKey(scrubber.key);
      scrubber.go(frames.length - 1);
    }
  }
}
