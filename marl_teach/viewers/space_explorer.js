// The page's half of space_explorer.py.

import { button, div, fill, h, quiet } from "./elements.js";
import { Stage } from "./scene.js";
import { widget } from "./shell.js";

/** One simple space: its place in the whole, what it holds, and the value drawn in it. */
class SpacePart {
  constructor({ name, kind, words }) {
    this.stage = new Stage();
    this.stage.canvas.setAttribute("aria-label", `The value of ${name || kind}`);
    this.stage.image.alt = `The value of ${name || kind}, as an image`;
    this.verdict = h("span", { class: "mt-verdict" });
    this.el = div("mt-part",
      div("mt-part-words",
        div("mt-bar", name ? h("code", {}, name) : null, h("strong", {}, kind), this.verdict),
        quiet(words)),
      this.stage.el);
  }

  show({ verdict, picture }) {
    this.verdict.textContent = `${verdict === "fits" ? "✔" : "✘"} ${verdict}`;
    this.el.dataset.fits = verdict === "fits";
    this.stage.draw(picture);
  }
}

export default widget("mt-space", (shell) => {
  const parts = shell.view.parts.map((part) => new SpacePart(part));
  const summary = quiet();
  const input = h("textarea", { rows: 2, spellcheck: "false", "aria-label": "A value to test" });
  const ask = async (name, args) => {
    const unreadable = await shell.ask(name, args);
    if (unreadable) shell.say(unreadable, "error");
    else if (unreadable === null) show(shell.view); // the view may not have changed
  };
  const test = () => ask("test", { text: input.value });
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    test();
  });

  function show(view) {
    view.parts.forEach((part, index) => parts[index].show(part));
    summary.textContent = view.summary;
    input.value = view.text;
    shell.say(view.message, view.inside ? "good" : "bad");
  }

  fill(shell.root,
    parts.map((part) => part.el),
    summary,
    div("mt-bar",
      input,
      button("Test", test, { class: "mt-primary", title: "Enter" }),
      shell.shortcut("N", button("Sample", () => ask("sample")))),
    shell.status);
  shell.onView(show);
});
