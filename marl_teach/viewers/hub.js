// The page's half of hub.py.

import { button, div, fill, h, heading, named, quiet, setAttributes } from "./elements.js";
import { legend, legendEntry, Stage } from "./scene.js";
import { Scrubber } from "./scrubber.js";
import { unpack, widget } from "./shell.js";

const LOG_LINES = 7;

/** The shared state once `index` events have happened. */
function stateAt(replay, index) {
  const changes = replay.frames.slice(0, index + 1).filter((frame) => frame.change);
  return new Map([...replay.state, ...changes.map((frame) => frame.change)]);
}

const section = (title, ...body) => h("div", {}, heading(title), body);

export default widget("mt-hub", async (shell) => {
  const replay = await unpack(shell.view.replay);
  const { frames } = replay;
  const failures = frames.flatMap((frame, index) => (frame.failed ? [index] : []));
  const stage = new Stage();
  const obstacles = div("mt-obstacles");
  const state = div("mt-state");
  const tokens = h("div");
  const whole = h("div");
  const log = div("mt-log");

  function show(index, glide) {
    const frame = frames[index];
    const shapes = [...replay.boxes.shapes, ...replay.links[frame.links], ...frame.motion];
    // A message should be seen to travel, so it takes longer than a move on a board.
    stage.draw({ view: replay.boxes.view, shapes }, { glide: glide * 1.8 });
    const count = `${replay.cut ? "the latest " : ""}${frames.length - 1}`;
    if (frames.length === 1) shell.say("Nothing has happened on this hub yet. Use it, then run this cell again.");
    else shell.say(`Event ${index} of ${count}. ${frame.text}`, frame.failed && "bad");

    fill(whole, frame.whole && section("THIS EVENT IN FULL", h("div", { class: "mt-whole", tabindex: 0 }, frame.whole)));
    setAttributes(obstacles, { "data-deadlock": frame.deadlock });
    fill(obstacles, frame.obstacles.length
      ? frame.obstacles.map((text) => h("p", {}, text))
      : quiet("The log shows nothing stuck now. (It records a token only if the token is one of this hub's rules.)"));
    fill(tokens, frame.holds.length > 0 &&
      section("TOKENS", frame.holds.map(([token, agent]) => h("div", {}, h("strong", {}, agent), ` holds ${token}`))));

    const rows = [...stateAt(replay, index)].map(([key, value]) =>
      h("tr", { "data-changed": key === frame.change?.[0] }, h("td", {}, key), h("td", {}, h("div", {}, value))));
    fill(state, rows.length ? h("table", {}, rows) : quiet("Empty."));
    const changed = state.querySelector("[data-changed]");
    if (changed) state.scrollTop = changed.offsetTop - state.clientHeight / 2;

    const first = Math.max(1, Math.min(index - (LOG_LINES >> 1), frames.length - LOG_LINES));
    fill(log, frames.slice(first, first + LOG_LINES).map((line, n) =>
      button([h("span", {}, first + n), line.text], () => scrubber.seek(first + n), {
        title: line.text, "data-failed": line.failed, "data-future": first + n > index,
        "aria-current": first + n === index && "step",
      })));
  }

  const scrubber = new Scrubber(frames.length, show, 1.5);
  named("Event", scrubber.slider);
  const nextFailure = () => scrubber.seek(failures.find((index) => index > scrubber.index) ?? failures[0]);
  scrubber.el.append(button(`Next refusal or error (${failures.length})`, nextFailure, { disabled: !failures.length }));
  const lines = legend(legendEntry("grid", "subscribes"), legendEntry("ink", "holds"), legendEntry("red", "waits for", "dashed"));
  fill(shell.root, scrubber.el, shell.status,
    div("mt-columns",
      div("mt-column", stage.el, lines, section("LOG", log), whole),
      div("mt-column",
        section("WHY IS IT STUCK?", obstacles),
        section("RULES NOW IN FORCE", replay.rules.length ? replay.rules.join(", ") : quiet("None.")),
        tokens,
        section("SHARED STATE", state))));
  shell.onKey(scrubber.key);
  scrubber.go(frames.length - 1);
});
