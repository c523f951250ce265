// The page's half of play.py.

import { allows, Controls, drawnInFull, TypedNumber } from "../shared/controls.js";
import { button, field, fill, h, menu, number, quiet } from "../shared/elements.js";
import { colorOfAgent, DOUBLE_CLICK, Stage, swatch } from "../shared/scene.js";
import { Shell } from "../shared/shell.js";
import { isSteerable, Steering } from "./steering.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function scoreboard({ tally, team, games, total, sofar, over }) {
  if (!tally) {
    const past = games === 1 ? `last game: ${number(total)}` : `mean of ${games} games: ${number(total / games)}`;
    return `${team ? "Team score" : "Your return"}: ${number(sofar)}${games > Number(over) ? ` · ${past}` : ""}`;
  }
  const [won, drawn, lost] = tally;
  return [
    `Won ${won} · drawn ${drawn} · lost ${lost}`,
    total !== won - lost && `${number(total, true)} in all`,
    !over && sofar && `this game ${number(sofar, true)}`,
  ].filter(Boolean).join(" · ");
}

function keyHelp({ picture, whyNoUndo }, controls) {
  const always = whyNoUndo ? "N starts a new game." : "U undoes; N starts a new game.";
  if (isSteerable(picture)) return `Keys: the arrows steer, and Space waits. ${always} You can also press the picture where you want to go.`;
  const own = Object.entries(picture.keys ?? {}).map(([key, action]) => {
    if (key.length > 1) return key.replace("Arrow", "");
    const name = controls?.options?.find(([each]) => each === action)?.[1];
    return key.toUpperCase().replace(" ", "Space") + (name && name !== String(action) ? ` (${name})` : "");
  });
  if (own.length) return `Keys: ${own.join(", ")}. ${always}`;
  return `Keys: ${controls?.legal ? "an action's number, or arrows and Enter. " : ""}${always}`;
}

/** A move's value. A lone 0 on a board would pass for an O. */
const valueText = (value) => (number(value) === "0" ? "0.0" : number(value, true));

/** The menu of seats, each with what it plays with. */
function seatMenu({ seats, seat, pieces }, onchange) {
  const list = menu(seats.map((name, i) => (pieces[i] ? `${name} (${pieces[i]})` : name)), seat, onchange);
  seats.forEach((name, i) => (list.options[i].value = name));
  return list;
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
    const valuesLabel = h("span");
    const valuesField = h("label", { class: "mt-bar", style: "flex-wrap:nowrap" }, values, valuesLabel);
    const reveal = h("input", { type: "checkbox", onchange: () => command("reveal", { show: reveal.checked }) });
    const revealField = h("label", { class: "mt-bar", style: "flex-wrap:nowrap" }, reveal,
      "Show the game's own picture. It has the whole table, and may give away what the others hold.");
    const typed = new TypedNumber(move, (text, tone) => (text ? shell.show(text, tone) : report()));
    const [keys, advice] = [quiet(), quiet()];
    fill(shell.root, shell.status,
      h("div", { class: "mt-columns" },
        h("div", { class: "mt-column", style: "flex:3 1 300px" }, stage.el, controls.el),
        h("div", { class: "mt-column" },
          score, settings, steering.el,
          h("div", { class: "mt-bar" }, newGame, undo),
          valuesField, revealField, keys, advice)));

    shell.onKey((key, event) => {
      if (steering.key(key, event)) return true;
      const own = view.picture.keys ?? {};
      const pressed = [key, key.toLowerCase()].find((each) => each in own); // Caps Lock may be on
      if (pressed) move(own[pressed]);
      else if (key in ARROWS) stage.moveFocus(...ARROWS[key]);
      else return typed.key(key, view.controls);
      return true;
    });
    typed.takeEnterIn(shell.root, () => view.controls);

    shell.shortcut("N", newGame);
    shell.shortcut("U", undo);

    let settingsShown, latestControls, neededButtons;
    shell.onView((latest) => {
      view = latest;
      typed.clear();
      shell.keepingFocus(redraw);
      stage.keepCursor(shell.root);
    });

    function redraw() {
      const notes = Object.fromEntries(
        Object.entries(view.notes).map(([action, { value, best, prior }]) => [action, { text: valueText(value), best, prior }]));
      steering.update(view);
      const glide = steering.running ? steering.period : undefined;
      stage.draw(view.picture, { canPlay: (action) => allows(view.controls, action), notes, glide });
      if (view.controls) {
        neededButtons ||= !drawnInFull(view.picture, view.controls); // and then they stay, so that the page keeps still
        controls.el.hidden = !neededButtons || steering.replaces(view.controls);
      }
      controls.show(controls.el.hidden ? null : view.controls, notes);
      report();
      score.textContent = scoreboard(view);
      undo.disabled = !view.canUndo;
      valuesField.hidden = view.values === null;
      values.checked = Boolean(view.values);
      valuesLabel.textContent = `Show the ${view.role.toLowerCase().replace(/s$/, "")}'s value of each move`
        + (Object.values(view.notes).some((note) => note.prior) ? ", with its prior below" : "");
      revealField.hidden = view.reveal === null;
      reveal.checked = Boolean(view.reveal);
      advice.textContent = `${view.whyNoUndo} ${view.advice}`.trim();
      latestControls = view.controls ?? latestControls;
      keys.textContent = keyHelp(view, latestControls);
      const chosen = `${view.seat} ${view.opponent} ${view.seats.length}`;
      if (chosen === settingsShown) return;
      settingsShown = chosen;
      fill(settings, view.seats.length > 1 && [
        field([swatch(colorOfAgent(view.picture, view.seats[view.seat], view.seat)), "You play"], seatMenu(view, (seat) => command("new_game", { seat }))),
        field(view.role, menu(view.opponents, view.opponent, (opponent) => command("new_game", { opponent }))),
      ]);
    }
  },
};
