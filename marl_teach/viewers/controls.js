// Controls made from an action space (see controls.py), for the viewers in which a person acts.

import { button, div, field, fill, h, menu, number, quiet } from "./elements.js";

export const allows = (controls, action) => Boolean(controls) && (controls.legal?.includes(action) ?? true);

export class Controls {
  /** `choose(action)` is called with the choice. */
  constructor(shell, choose) {
    Object.assign(this, { shell, choose, el: div("mt-stack") });
  }

  /** `controls` is null while nobody may act. `notes` is as for `Stage.draw`. */
  show(controls, notes = {}) {
    for (const input of this.el.querySelectorAll("button")) input.disabled = !controls || input.classList.contains("mt-illegal");
    // While nothing changes, sliders keep what the person has set, and a button can finish its click.
    const signature = JSON.stringify([controls, notes]);
    if (!controls || signature === this.signature) return;
    this.signature = signature;
    fill(this.el, this[controls.kind](controls, notes));
  }

  buttons({ options, legal }, notes) {
    return div("mt-bar", options.map(([action, label]) => {
      const allowed = legal.includes(action);
      const text = notes[action] ? `${label} (${[notes[action].text, notes[action].prior].filter(Boolean).join(", ")})` : label;
      return button(text, () => this.choose(action), {
        "aria-label": `play ${text}`,
        ...(allowed ? { role: "button", "data-action": String(action) } : { class: "mt-illegal", disabled: true }),
      });
    }));
  }

  menu({ options }) {
    const list = menu(options.map(([, label]) => label));
    return [field("Action", list), this.submit(() => options[list.selectedIndex][0])];
  }

  sliders({ low, high, whole }) {
    const inputs = low.map((min, i) => h("input", {
      type: "range", min, max: high[i], step: whole ? 1 : (high[i] - min) / 100, value: (min + high[i]) / 2,
    }));
    const rows = inputs.map((input, i) => {
      const row = field("", input);
      const update = () => (row.firstChild.textContent = `[${i}] ${number(input.valueAsNumber)}`);
      input.addEventListener("input", update);
      update();
      return row;
    });
    return [rows, this.submit(() => inputs.map((input) => input.valueAsNumber))];
  }

  parts({ parts }) {
    const lists = parts.map((options) => menu(options));
    const rows = div("mt-bar", lists.map((list, i) => h("label", {}, `[${i}] `, list)));
    return [rows, this.submit(() => lists.map((list, i) => parts[i][list.selectedIndex]))];
  }

  text({ space, example }) {
    const input = h("input", { type: "text", value: JSON.stringify(example) });
    return [quiet(space), field("Action", input), this.submit(() => JSON.parse(input.value))];
  }

  submit(read) {
    return button("Take this action", () => {
      try {
        this.choose(read());
      } catch {
        this.shell.show('Write the action as JSON, like [1, 0.5] or {"move": 2}.', "error");
      }
    }, { class: "mt-primary" });
  }
}

const PAUSE = 1200; // milliseconds after a digit, when another could follow it

/**
 * Let an action be typed as its number. It is played once no digit could follow, on Enter, or after
 * a pause. `controls()` gives those of the moment, and `choose(action)` is called with a legal one.
 */
export function takeTypedNumbers(shell, controls, choose) {
  let digits = "";
  let timer;

  function play() {
    const action = Number(digits);
    type("");
    if (allows(controls(), action)) choose(action);
    else shell.show(`${action} is not a legal action now.`, "error");
  }

  function type(text) {
    clearTimeout(timer);
    digits = text;
    if (!digits) return shell.restore();
    if (Number(digits) === 0 || 10 * Number(digits) > controls().greatest) return play();
    shell.show(`Action ${digits}… Type the next digit, or press Enter.`);
    timer = setTimeout(play, PAUSE);
  }

  shell.model.on("change:view", () => digits && type("")); // they were meant for another position
  shell.onKey((key) => {
    if (/^\d$/.test(key) && controls()?.legal) type(digits + key);
    else if (digits && key === "Backspace") type(digits.slice(0, -1));
    else if (digits && key === "Escape") type("");
    else return false;
    return true;
  });
  // While digits wait, Enter is theirs, and not the focused button's or shape's.
  shell.root.addEventListener("keydown", (event) => {
    if (!digits || event.key !== "Enter" || event.shiftKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    play();
  }, { capture: true });
}

/** Whether every legal action has a shape, or the name of one that has, so that buttons would only repeat them. */
export function drawnInFull(picture, controls) {
  const drawn = new Set((picture.shapes ?? []).map((shape) => shape.action));
  const names = new Map(controls.options);
  const drawnNames = new Set([...drawn].map((action) => names.get(action)));
  return controls.legal?.every((action) => drawnNames.has(names.get(action))) ?? false;
}
