// The page's half of search_tree.py. A wide tree scrolls sideways before its boards get too small.

import { fill, h } from "./elements.js";
import { Stage } from "./scene.js";
import { widget } from "./shell.js";

export default widget("mt-tree", (shell) => {
  const { picture, leaves } = shell.view;
  const stage = new Stage();
  stage.draw(picture);
  stage.el.style.minWidth = `${leaves * 40}px`;
  fill(shell.root, h("div", { style: "overflow-x:auto" }, stage.el));
});
