// The page's half of play.py.

import { allows, Controls, drawnInFull } from "../shared/controls.js";
import { button, field, fill, h, menu, number, quiet } from "../shared/elements.js";
import { colorOfAgent, DOUBLE_CLICK, Stage, swatch } from "../shared/scene.js";
import { Shell } from "../shared/shell.js";
import { isSteerable, Steering } from "./steering.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function scoreboard({ tally, games, total, sofar, over, picture }) {
  if (!tally || isSteerable(picture)) {
    const past = games === 1 ? `last game: ${number(total)}` : `mean of ${games} games: ${number(total / games)}`;
    return `Your return: ${number(sofar)}${games > Number(over) ? ` · ${past}` : ""}`;
  }
  const [won, drawn, lost] = tally;
  return [
    `Won ${won} · drawn ${drawn} · lost ${lost}`,
    total !== won - lost && `${number(total, true)} in all`,
    !over && sofar && `this game ${number(sofar, true)}`,
  ].filter(Boolean).join(" · ");
}

function keyHelp(picture, isDiscrete) {
  const always = "U undoes; N starts a new game.";
  if (isSteerable(picture)) return `Keys: the arrows push, and Space waits. ${always} You can also press the picture where you want to go.`;
  const own = Object.keys(picture.keys ?? {}).map((key) => (key.length === 1 ? key.toUpperCase().replace(" ", "Space") : key.replace("Arrow", "")));
  if (own.length) return `Keys: ${own.join(", ")}. ${always}`;
  return `Keys: ${isDiscrete ? "an action's number, or arrows and Enter. " : ""}${always}`;
}

export default {
  render({ model, el }) {
    const shell = new Shell(model, el, "mt-play");
    let view;
    let doubled = false; // whether the latest click was dropped, as the second of a pair

    const move = (action) => (steering.realTime ? steering.choose(action) : send(action));
    function send(action) {
      if (shell.busy || !allows(view.controls, action)) return;
      doubled = false;
      shell.ask("move", { action, revision: view.revision });
    }
    function onDoubleClick() {
      doubled = !isSteerable(view.picture); // whoever steers means every click
      if (!shell.unheard) report();
      return doubled;
    }
    function report() {
      const [text, tone] = steering.status() ?? view.status;
      shell.say(doubled ? `${text}\n${DOUBLE_CLICK}` : text, tone);
    }
    function command(name, args) {
      doubled = false;
      if (steering.running) steering.run(false);
      shell.ask(name, args);
    }

    const stage = new Stage(move, onDoubleClick);
    const steering = new Steering(shell, stage, send, () => shell.unheard || report());
    const controls = new Controls(move, (text) => shell.show(text, "error"));
    const score = h("div", { class: "mt-score" });
    const settings = h("div", { class: "mt-stack" });
    const newGame = button("New game", () => command("new_game"), { class: "mt-primary" });
    const undo = button("Undo", () => command("undo"));
    const values = h("input", { type: "checkbox", onchange: () => command("values", { show: values.checked }) });
    const valuesField = h("label", { class: "mt-bar", style: "flex-wrap:nowrap" }, values, "Show the opponent's value of each move");
    const keys = quiet();
    fill(shell.root, shell.status,
      h("div", { class: "mt-columns" },
        h("div", { class: "mt-column", style: "flex:3 1 300px" }, stage.el, controls.el),
        h("div", { class: "mt-column" },
          score, settings, steering.el,
          h("div", { class: "mt-bar" }, newGame, undo),
          valuesField, keys)));

    shell.onKey((key, event) => {
      if (steering.key(key, event)) return true;
      const own = view.picture.keys ?? {};
      const pressed = [key, key.toLowerCase()].find((each) => each in own); // Caps Lock may be on
      if (pressed) move(own[pressed]);
      else if (key in ARROWS) stage.moveFocus(...ARROWS[key]);
      else if (/^\d$/.test(key) && view.controls?.legal) move(Number(key));
      else return false;
      return true;
    });

    shell.shortcut("N", newGame);
    shell.shortcut("U", undo);

    let settingsShown, isDiscrete;
    shell.onView((latest) => shell.keepingFocus(() => {
      view = latest;
      const notes = Object.fromEntries(
        Object.entries(view.notes).map(([action, { value, best }]) => [action, { text: number(value, true), best }]));
      steering.update(view);
      const glide = steering.running ? steering.period : undefined;
      stage.draw(view.picture, { canPlay: (action) => allows(view.controls, action), notes, glide });
      if (view.controls) controls.el.hidden = drawnInFull(view.picture, view.controls) || steering.replaces(view.controls);
      controls.show(controls.el.hidden ? null : view.controls, notes);
      report();
      score.textContent = scoreboard(view);
      undo.disabled = !view.canUndo;
      valuesField.hidden = view.values === null;
      values.checked = Boolean(view.values);
      if (view.controls) isDiscrete = Boolean(view.controls.legal);
      keys.textContent = keyHelp(view.picture, isDiscrete);
      const chosen = `${view.seat} ${view.opponent}`;
      if (chosen === settingsShown) return;
      settingsShown = chosen;
      fill(settings, view.seats.length > 1 && [
        field([swatch(colorOfAgent(view.picture, view.seats[view.seat], view.seat)), "You play"], menu(view.seats, view.seat, (seat) => command("new_game", { seat }))),
        field("Opponent", menu(view.opponents, view.opponent, (opponent) => command("new_game", { opponent }))),
      ]);
    }));
  },
};
