// The page's half of report.py.

import { button, div, fill, h, prose, quiet } from "./elements.js";
import { widget } from "./shell.js";

export default widget("mt-report", (shell) => {
  const { verdict, tone, cards, traits, coverage } = shell.view;

  async function open(index) {
    if (shell.busy || !(await shell.ask("open", { index }))) return;
    shell.say(verdict, tone);
    shell.root.parentElement?.parentElement?.lastElementChild.scrollIntoView({ block: "nearest" });
  }

  const card = ({ kind, certain, summary, details, step }, index) =>
    h("section", { class: "mt-finding", "data-kind": kind, "data-certain": String(certain) },
      div("mt-bar",
        h("span", { class: "mt-badge" }, certain ? "Fault" : "Suspicion"),
        h("code", {}, kind),
        step !== null && button(step ? `Open at step ${step}` : "Open at the reset", () => open(index))),
      h("p", {}, prose(summary)),
      h("dl", {}, details.map(([heading, text]) =>
        [h("dt", {}, heading), h("dd", { "data-heading": heading }, heading === "Code" ? text : prose(text))])));

  fill(shell.root, shell.status, cards.map(card), traits ? quiet(prose(traits)) : null, quiet(prose(coverage)));
  shell.say(verdict, tone);
});
