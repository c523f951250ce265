// The page's half of values.py: one picture a snapshot, on a scrubber.

import { fill } from "./elements.js";
import { Stage } from "./scene.js";
import { Scrubber } from "./scrubber.js";
import { unpack, widget } from "./shell.js";

export default widget("mt-values", async (shell) => {
  const frames = await unpack(shell.view.frames);
  const stage = new Stage();
  const scrubber = new Scrubber(frames.length, (index) => {
    stage.draw(frames[index].picture, { glide: 0 });
    shell.say(frames[index].title);
  }, Math.max(2, frames.length / 12));
  fill(shell.root, frames.length > 1 && [scrubber.el, shell.status], stage.el);
  shell.onKey(scrubber.key);
  scrubber.go(shell.view.start);
});
