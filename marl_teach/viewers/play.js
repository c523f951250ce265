// The page's half of play.py.

import { allows, Controls, drawnInFull, takeTypedNumbers } from "./controls.js";
import { button, checkbox, div, field, fill, h, menu, number, pointIn, prose, quiet } from "./elements.js";
import { colorOfAgent, Stage, swatch } from "./scene.js";
import { playButton, speedMenu } from "./scrubber.js";
import { widget } from "./shell.js";

// Playing in real time, for a game with an idle action. A key press is played at once, in place of
// the clock's next step. The clock plays an arrow key that is held down, or else the idle action.
// In a game that `steers`, the pointer stands for the arrow that leads the player's shape to it.

const DIRECTIONS = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"];
const SPEEDS = [0.25, 0.5, 1, 2];
const BRISK = 7; // steps a second. The speed that is chosen at first is no faster.
const HOP = 110; // milliseconds for a move by key, so that it ends before the next one

class Clock {
  /** `send(action)` plays one step. */
  constructor(shell, stage, send) {
    const { root, view } = shell;
    Object.assign(this, { shell, stage, view, send, held: [], pointer: null, ticks: 0 });
    this.speed = SPEEDS.findLast((speed) => speed <= 1 && speed * view.fps <= BRISK) ?? SPEEDS[0];
    this.mode = menu(["A step at a time", "In real time"], Number(view.realTime), () => {
      this.run(false);
      shell.focus();
    });
    this.toggle = playButton(() => this.run(!this.running), "P");
    this.bar = div("mt-bar", this.toggle, speedMenu(SPEEDS, this.speed, (speed) => {
      this.speed = speed;
      this.run(this.running);
    }));
    this.el = div("mt-stack", field("Pace", this.mode), this.bar);

    root.addEventListener("keyup", ({ key }) => (this.held = this.held.filter((each) => each !== key)));
    // We would never hear of a key let go elsewhere, and nobody wants to be caught while away.
    root.addEventListener("focusout", (event) => this.running && !root.contains(event.relatedTarget) && this.run(false));
    stage.canvas.addEventListener("pointerdown", (event) => this.press(event));
    stage.canvas.addEventListener("pointermove", (event) => (this.pointer &&= event));
    for (const name of ["pointerup", "pointercancel"]) stage.canvas.addEventListener(name, () => (this.pointer = null));
  }

  get realTime() {
    return this.view.idle !== null && this.mode.selectedIndex === 1;
  }

  /** How long the picture takes to change. Whatever is steered keeps moving until the next step. */
  get glide() {
    if (this.view.steers) return this.running ? Math.max(HOP, this.due - performance.now()) : undefined;
    return this.view.idle === null ? undefined : HOP;
  }

  /** Take note of the latest view. The clock stops at the end of an episode, and at an error. */
  update(view) {
    this.view = view;
    this.el.hidden = view.idle === null;
    this.stage.canvas.classList.toggle("mt-steerable", view.steers);
    this.bar.hidden = !this.realTime;
    if (this.running && (view.over || failed(view))) this.run(false);
    this.toggle.disabled = view.over;
    this.report();
  }

  /** Write the status line. In real time it leaves out each step's news, which would be a blur. */
  report() {
    const { over, status, steers, seats, seat } = this.view;
    if (!this.realTime || over || failed(this.view)) return this.shell.say(...status);
    const how = steers ? "Hold an arrow key or the pointer to steer." : "The clock is running.";
    const advice = this.running ? `${how} P pauses.` : "Press Play, or make a move, when you are ready.";
    this.shell.say(`You are ${seats[seat]}. ${advice}`, "");
  }

  run(on) {
    clearTimeout(this.timer);
    this.running = Boolean(on) && !this.view.over;
    this.due = 0;
    if (this.running) {
      this.shell.focus();
      this.postpone();
    } else Object.assign(this, { held: [], pointer: null });
    this.toggle.textContent = this.running ? "Pause" : "Play";
    this.bar.hidden = !this.realTime;
    if (!this.shell.unheard) this.report();
  }

  /** Make the clock's next step one period later, but never more than two periods from now. */
  postpone() {
    const [now, period] = [performance.now(), 1000 / (this.view.fps * this.speed)];
    this.due = Math.min(Math.max(this.due, now) + period, now + 2 * period);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.tick(), this.due - now);
  }

  /** One step, unless Python is still on the last: a slow machine slows the game. */
  tick() {
    if (!this.shell.root.isConnected || this.shell.unheard) return this.run(false);
    this.postpone();
    if (this.shell.busy) return;
    // Whoever steers goes diagonally by two keys, which take turns. Otherwise the latest counts.
    const held = this.held.at(this.view.steers ? this.ticks++ % this.held.length : -1);
    const key = held ?? (this.pointer && this.towards(this.pointer));
    this.send(key ? this.view.keys[key] : this.view.idle);
  }

  /** Play the person's own choice, which was made with `key` if there is one. */
  choose(action, key) {
    if (this.realTime && !this.running) this.run(true);
    if (this.running) {
      this.postpone();
      if (DIRECTIONS.includes(key) && !this.held.includes(key)) this.held.push(key);
    }
    this.send(action);
  }

  press(event) {
    if (!this.view.steers || event.button || event.target.closest("[data-action]")) return;
    this.choose(this.view.keys[this.towards(event)]);
    if (!this.running) return;
    this.pointer = event;
    this.stage.canvas.setPointerCapture(event.pointerId);
  }

  /** The key that pushes the player most nearly towards the pointer. */
  towards(pointer) {
    const { picture, seats, seat } = this.view;
    const me = picture.shapes.find((shape) => shape.key === seats[seat]);
    if (!me) return " ";
    const at = pointIn(this.stage.canvas, pointer);
    const [dx, dy] = [at.x / this.stage.scale - me.x, at.y / this.stage.scale - me.y];
    if (Math.hypot(dx, dy) < (me.radius ?? 0)) return " ";
    return DIRECTIONS[Math.abs(dx) > Math.abs(dy) ? Number(dx > 0) : 2 + Number(dy > 0)];
  }
}

const failed = (view) => view.status[1] === "error";
const KEY_CAPS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space" };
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

function keyHelp({ keys, steers, whyNoUndo }, controls) {
  const entry = (key, words) => h("span", {}, h("kbd", {}, KEY_CAPS[key] ?? (key.length > 1 ? key : key.toUpperCase())), words);
  const own = Object.entries(keys).map(([key, action]) => {
    const name = controls?.options?.find(([each]) => each === action)?.[1];
    return entry(key, name !== String(action) && name);
  });
  return [
    steers ? "The arrows steer, and Space waits. You can also press the picture where you want to go."
      : own.length ? own : controls?.legal && "Type an action's number, or use the arrows and Enter.",
    div("mt-keys", !whyNoUndo && entry("u", "undo"), entry("n", "new game")),
    div("mt-unfocused", "Click the game before you use the keys."),
  ];
}

/** What the notes on the board are, as far as they show it. */
function notesInWords(notes) {
  const are = (test) => notes.length > 0 && notes.every(({ value }) => test(value));
  const what = are(Number.isFinite) ? "value of" : are((value) => /^\d+%$/.test(value)) ? "probability for" : "opinion of";
  return `${what} each move${notes.some((note) => note.prior) ? ", with its prior below" : ""}`;
}

/** A move's value. A lone 0 on a board would pass for an O. */
const valueText = (value) => (number(value) === "0" ? "0.0" : number(value, true));

/** The menu of seats, each with what it plays with. */
function seatMenu({ seats, seat, pieces }, onchange) {
  const list = menu(seats.map((name, i) => (pieces[i] ? `${name} (${pieces[i]})` : name)), seat, onchange);
  seats.forEach((name, i) => (list.options[i].value = name));
  return list;
}

export default widget("mt-play", (shell) => {
  // Python is asked one thing at a time. Whatever comes meanwhile waits here, in order.
  let queue = Promise.resolve();
  function enqueue(ask) {
    queue = queue.then(ask);
    if (" " in shell.view.keys) shell.focus(); // or Space would press the latest button again
  }
  function send(action) {
    const seen = shell.view;
    if (shell.busy && !seen.queues) return; // it was meant for a board that is about to change
    const canPlay = (view) => allows(view.controls, action) && (view === seen || !failed(view));
    enqueue(() => canPlay(shell.view) && shell.ask("move", { action, revision: shell.view.revision }));
  }
  function command(name, args) {
    if (clock.running) clock.run(false);
    enqueue(() => shell.ask(name, args));
  }
  const move = (action) => clock.choose(action);

  const stage = new Stage(move);
  const clock = new Clock(shell, stage, send);
  const controls = new Controls(shell, move);
  const newGame = button("New game", () => command("new_game"), { class: "mt-primary" });
  const undo = button("Undo", () => command("undo"));
  const [values, reveal] = ["values", "reveal"].map((name) => checkbox(false, (show) => command(name, { show })));
  const valuesLabel = h("span");
  const [score, steps, settings, keys, advice] = [div("mt-score"), quiet(), div("mt-stack"), div("mt-quiet mt-keys"), quiet()];
  fill(shell.root, shell.status,
    div("mt-columns",
      div("mt-column", stage.el, controls.el),
      div("mt-column",
        h("div", {}, score, steps), settings, clock.el, div("mt-bar", newGame, undo),
        h("label", { class: "mt-bar" }, values, valuesLabel),
        h("label", { class: "mt-bar" }, reveal,
          "Show the game's own picture. It has the whole table, and may give away what the others hold."),
        keys, advice)));

  const ownKey = (key) => [key, key.toLowerCase()].find((each) => Object.hasOwn(shell.view.keys, each)); // Caps Lock may be on
  shell.onKey((key, { repeat }) => {
    const pressed = ownKey(key);
    // A key that is held down repeats. That is left to the clock, or dropped if it would have to wait.
    if (pressed && repeat && (clock.realTime || shell.busy)) return true;
    if (pressed) clock.choose(shell.view.keys[pressed], pressed);
    else if (key in ARROWS) stage.moveFocus(...ARROWS[key]);
    else if (clock.realTime && key.toLowerCase() === "p") clock.run(!clock.running);
    else return key === " "; // which would scroll the page
    return true;
  });
  takeTypedNumbers(shell, () => shell.view.controls, move);
  shell.shortcut("N", newGame);
  shell.shortcut("U", undo);
  shell.claimKeys(ownKey);

  let settingsShown, latestControls, neededButtons;
  shell.onView((view) => {
    const notes = Object.fromEntries(
      Object.entries(view.notes).map(([action, note]) => [action, { ...note, text: valueText(note.value) }]));
    clock.update(view);
    stage.takesEveryClick = view.queues;
    stage.draw(view.picture, { canPlay: (action) => allows(view.controls, action), notes, glide: clock.glide });
    queueMicrotask(() => stage.keepCursor(shell.root)); // once the shell has taken over any focus that was lost
    if (view.controls) {
      latestControls = view.controls;
      neededButtons ||= !drawnInFull(view.picture, view.controls); // and then they stay, so that the page keeps still
      controls.el.hidden = !neededButtons || (view.steers && Boolean(view.controls.legal)); // sliders can do what keys cannot
    }
    controls.show(controls.el.hidden ? null : view.controls, notes);
    shell.root.classList.toggle("mt-roomy", view.idle !== null && !view.steers);
    shell.status.classList.toggle("mt-two-lines", view.seats.length > 2);
    score.textContent = scoreboard(view);
    steps.textContent = view.queues ? `Step ${view.steps}` : "";
    undo.disabled = !view.canUndo;
    for (const [box, checked] of [[values, view.values], [reveal, view.reveal]]) {
      box.checked = Boolean(checked);
      box.parentElement.hidden = checked === null;
    }
    valuesLabel.textContent = `Show the ${view.role.toLowerCase().replace(/s$/, "")}'s ${notesInWords(Object.values(view.notes))}`;
    fill(advice, prose(`${view.whyNoUndo} ${view.advice}`.trim()));
    fill(keys, keyHelp(view, latestControls));
    const chosen = `${view.seat} ${view.opponent} ${view.seats.length}`;
    if (chosen === settingsShown) return;
    settingsShown = chosen;
    const myColor = colorOfAgent(view.picture, view.seats[view.seat], view.seat);
    fill(settings, view.seats.length > 1 && [
      field([swatch(myColor), "You play"], seatMenu(view, (seat) => command("new_game", { seat }))),
      field(view.role, menu(view.opponents, view.opponent, (opponent) => command("new_game", { opponent }))),
    ]);
  });
});
