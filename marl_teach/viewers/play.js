// The page's half of play.py.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function scoreboard({ seats, tally, games, total, sofar, picture }) {
  if (seats.length === 2 && tally && !isSteerable(picture)) {
    const stakes = total !== tally[0] - tally[2] ? ` · ${number(total, true)} in all` : "";
    return `Won ${tally[0]} · drawn ${tally[1]} · lost ${tally[2]}${stakes}${sofar && !games ? ` · this game ${number(sofar, true)}` : ""}`;
  }
  return `Your return: ${number(sofar)}${games ? ` · mean of ${games} finished: ${number(total / games)}` : ""}`;
}

export default {
  render({ model, el }) {
    const shell = new Shell(model, el, "mt-play");
    let view;

    function move(action, event) {
      if (steering.realTime) return steering.choose(action);
      if (event?.detail > 1 && event.currentTarget === stage.canvas && noteDoubleClick()) return;
      send(action);
    }
    function send(action) {
      if (shell.busy || !allows(view.controls, action)) return;
      doubled = false;
      shell.ask("move", { action, revision: view.revision });
    }

    // The second click of a pair must not play again: the reply may already be on the board.
    let doubled = false;
    function noteDoubleClick() {
      doubled = !isSteerable(view.picture); // whoever steers means every click
      if (!shell.unheard) report();
      return doubled;
    }
    function report() {
      const [text, tone] = steering.status() ?? view.status;
      shell.say(doubled ? `${text}\n(A double click counts as one move.)` : text, tone);
    }
    function command(name, args) {
      doubled = false;
      if (steering.running) steering.run(false);
      shell.ask(name, args);
    }

    const stage = new Stage(move);
    stage.canvas.addEventListener("dblclick", () => shell.said && view.canUndo && noteDoubleClick());
    const steering = new Steering(shell, stage, send, () => shell.unheard || report());
    const controls = new Controls(move, (text) => shell.show(text, "error"));
    const score = h("div", { class: "mt-score" });
    const settings = h("div", { class: "mt-column", style: "flex:none;gap:6px" });
    const undo = button("Undo", () => command("undo"), { title: "U" });
    const values = h("input", { type: "checkbox", onchange: () => command("values", { show: values.checked }) });
    const valuesField = h("label", { class: "mt-bar", style: "flex-wrap:nowrap" }, values, "Show the opponent's value of each move");
    const keys = h("div", { class: "mt-quiet" });
    shell.root.style.maxWidth = "720px";
    fill(shell.root, shell.status,
      h("div", { class: "mt-columns" },
        h("div", { class: "mt-column", style: "flex:3 1 300px" }, stage.el, controls.el),
        h("div", { class: "mt-column" },
          score, settings, steering.el,
          h("div", { class: "mt-bar" }, button("New game", () => command("new_game"), { class: "mt-primary", title: "N" }), undo),
          valuesField, keys)));
    controls.el.style.flex = "none";

    shell.onKey((key, event) => {
      if (steering.key(key, event)) return true;
      const own = view.picture.keys ?? {};
      if (key in own) move(own[key]);
      else if (key in ARROWS) stage.moveFocus(...ARROWS[key]);
      else if (/^\d$/.test(key) && view.controls?.legal) move(Number(key));
      else if (key.toLowerCase() === "u") command("undo");
      else if (key.toLowerCase() === "n") command("new_game");
      else return false;
      return true;
    });

    let settingsShown;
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
      const own = Object.keys(view.picture.keys ?? {}).map((key) => (key === " " ? "Space" : key.replace("Arrow", "")));
      keys.textContent = `Keys: ${own.length ? own.join(", ") : "an action's number, or arrows and Enter"}. U undoes; N starts again.`;
      if (isSteerable(view.picture)) keys.append(" Or press the picture where you want to go.");
      if (settingsShown === (settingsShown = `${view.seat} ${view.opponent}`)) return;
      fill(settings, view.seats.length > 1 && [
        field([swatch(colorOfAgent(view.picture, view.seats[view.seat], view.seat)), "You"], menu(view.seats, view.seat, (seat) => command("new_game", { seat }))),
        field("Opponent", menu(view.opponents, view.opponent, (opponent) => command("new_game", { opponent }))),
      ]);
    }));
  },
};
