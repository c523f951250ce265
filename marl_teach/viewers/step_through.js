// The page's half of step_through.py.

import { allows, Controls, drawnInFull, takeTypedNumbers } from "./controls.js";
import { button, div, field, fill, h, heading, menu, number, quiet } from "./elements.js";
import { colorOfAgent, Stage, swatch } from "./scene.js";
import { backButton, forwardButton } from "./scrubber.js";
import { widget } from "./shell.js";

const COLUMN_HELP = {
  rewards: "What the latest step paid",
  pending: "All that the agent was paid since it last acted: what last() will report. PettingZoo calls it _cumulative_rewards.",
};

const classes = (...names) => names.filter(Boolean).join(" ");

function listing(code, line, failed) {
  const words = (text) => text.split(/\b(for|in|if|or|else|while|not|None|False)\b/).map((part, i) => (i % 2 ? h("b", {}, part) : part));
  return code.map((text, index) => h("div", {
    "aria-current": index === line && "step",
    class: index === line && failed && "mt-failed",
    style: `--indent:${text.search(/\S/)}ch`, // so that a line that wraps stays under its own start
  }, words(text.trim())));
}

/** The environment's own bookkeeping. Cells that the latest step changed are marked. */
function ledger({ attributes, rows, picture }, columns, before) {
  const cell = (text, column, { seat }) => {
    const old = before?.find((row) => row.seat === seat)?.cells?.[column];
    return h("td", { class: classes(before && old !== text && "mt-fresh", !["0", "False"].includes(text) && "mt-set") }, text);
  };
  return [
    Object.entries(attributes).map(([name, value]) => div("mt-variable", h("span", {}, `env.${name} = `), value)),
    h("div", { style: "overflow-x:auto" }, h("table", {},
      h("tr", {}, h("th"), columns.map((name) => h("th", { title: COLUMN_HELP[name] }, name))),
      rows.map((row) => h("tr", { class: row.acting ? "mt-acting" : !row.cells && "mt-gone" },
        h("td", {}, swatch(colorOfAgent(picture, row.agent, row.seat)), row.agent),
        row.cells?.map((text, column) => cell(text, column, row)) ?? h("td", { colspan: columns.length }, "has left env.agents"))))),
  ];
}

function panel({ name, grids, planes, image, text }) {
  const grid = (rows, plane) => h("div", {},
    div("mt-grid", rows.map((row) => h("div", {}, row.map((value) => h("span", { class: value ? "mt-set" : null }, number(value)))))),
    planes && quiet(`[:, :, ${plane}]`));
  return div("mt-variable", h("span", {}, text === undefined ? name : `${name} = `), text,
    image && h("div", {}, h("img", { src: image, alt: name, width: 110, style: "image-rendering:pixelated" })),
    grids && h("div", { class: "mt-bar", style: "align-items:start" }, grids.map(grid)));
}

/** The loop's own variables. Those that the marked line has just set are marked too. */
function variables({ variables: all, changed }) {
  const entries = Object.entries(all);
  const fresh = (name) => (changed.includes(name) ? "mt-fresh" : "");
  if (!entries.length) return quiet("None yet.");
  return [
    h("div", { class: "mt-bar", style: "gap:2px 6px" }, entries.filter(([, value]) => !Array.isArray(value)).map(([name, value]) =>
      div(`mt-variable ${fresh(name)}`, h("span", {}, `${name} = `), value))),
    entries.filter(([, value]) => Array.isArray(value)).map(([name, value]) =>
      h("div", { class: `mt-bar ${fresh(name)}`, style: "align-items:start" }, value.map(panel))),
  ];
}

/** A button for each step near the present one. `go(moment)` is called when one is pressed. */
function turnButtons({ turns, firstTurn, moment, markedStep, state }, go) {
  const colorAt = (seat) => colorOfAgent(state.picture, state.rows.find((row) => row.seat === seat)?.agent ?? null, seat);
  return turns.map((turn, index) => {
    const step = firstTurn + index + 1;
    return button([turn.seat !== null && swatch(colorAt(turn.seat)), turn.label], () => go(turn.moment), {
      class: classes(step > moment.steps && "mt-ahead", step === markedStep && "mt-marked"),
      "aria-label": `Go to step ${step}: ${turn.label}`,
    });
  });
}

export default widget("mt-steps", (shell) => {
  let seat;
  const choices = () => shell.view.state.controls[seat];

  function branch(action) {
    if (shell.busy || !allows(choices(), action)) return;
    shell.ask("branch", { seat: Number(seat), action, revision: shell.view.revision });
  }
  const stage = new Stage(branch);
  const controls = new Controls(shell, branch);
  const go = {
    Home: () => shell.ask("go", { moment: 0 }),
    ArrowUp: () => shell.ask("turn", { by: -1 }),
    ArrowLeft: () => shell.ask("line", { by: -1 }),
    ArrowRight: () => shell.ask("line", { by: 1 }),
    ArrowDown: () => shell.ask("turn", { by: 1 }),
    End: () => shell.ask("turn", { by: 1e6 }),
  };
  const backwards = [button("To the start", go.Home, { title: "Home" }), backButton(go.ArrowLeft)];
  const forwards = [
    forwardButton(go.ArrowRight, { class: "mt-primary" }),
    button("Next turn", go.ArrowDown, { title: "Down arrow" }),
    button("To the end", go.End, { title: "End" }),
  ];
  const [code, locals, table] = [div("mt-code"), div("mt-section mt-locals"), div("mt-section")];
  const [chooser, turns] = [quiet(), div("mt-bar mt-turns")];
  fill(shell.root, div("mt-bar", backwards, forwards), shell.status,
    div("mt-columns",
      div("mt-column", code, heading("THE LOOP'S VARIABLES"), locals),
      div("mt-column", div("mt-branching", stage.el, div("mt-stack", chooser, controls.el)), heading("INSIDE THE ENVIRONMENT"), table)),
    turns);

  shell.onKey((key) => key in go && go[key]());
  takeTypedNumbers(shell, choices, branch);
  shell.claimKeys();

  function drawChoices(wanted) {
    const { picture, rows, controls: bySeat } = shell.view.state;
    const seats = Object.keys(bySeat);
    const names = seats.map((each) => rows.find((row) => row.seat === Number(each)).agent);
    seat = seats.includes(wanted) ? wanted : seats[0];
    stage.draw(picture, { canPlay: (action) => allows(choices(), action) });
    controls.el.hidden = !choices() || drawnInFull(picture, choices());
    controls.show(controls.el.hidden ? null : choices());
    if (seats.length > 1) fill(chooser, field("Branch for", menu(names, seats.indexOf(seat), (index) => drawChoices(seats[index]))));
    else fill(chooser, seats.length ? `Click an action to play it for ${names[0]} and branch from here.` : shell.view.whyNoBranching);
  }

  shell.onView((view) => {
    const isMarked = view.moment.failed || view.note;
    shell.say([view.note, view.moment.note].filter(Boolean).join("\n"), isMarked && "error");
    fill(code, listing(view.code, view.moment.line, isMarked));
    fill(table, ledger(view.state, view.columns, view.before));
    fill(locals, variables(view.moment));
    fill(turns, view.turns.length > 0 && heading("STEPS"), turnButtons(view, (moment) => shell.ask("go", { moment })));
    drawChoices(seat);
    for (const each of backwards) each.disabled = view.atStart;
    for (const each of forwards) each.disabled = view.atEnd;
  });
});
