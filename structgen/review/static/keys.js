// Which key gives which command. Commands run one at a time, so a key that comes early waits for its turn.

import { byId, element } from "./dom.js";

const DIGITS = [..."123456789"];
const ARROWS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };

// A command, its keys, and what the list of keys says of it.
const VIEWING = [
  ["toggle", ["t"], "Show the text or the page"],
  ["pageBefore", ["["], "The page before"],
  ["pageAfter", ["]"], "The page after"],
  ["scrollUp", ["PageUp"], "Scroll the document up"],
  ["scrollDown", ["PageDown"], "Scroll it down"],
  ["zoomIn", ["+", "="], "Zoom in"],
  ["zoomOut", ["-"], "Zoom out"],
  ["help", ["?"], "Show these keys"],
];
const MODES = {
  checking: [
    ["accept", ["Enter"], "Accept the value, and go to the next doubtful one"],
    ["acceptRecord", ["Shift Enter"], "Accept the whole record"],
    ["pick", DIGITS, "Take that candidate"],
    ["select", ["s"], "Select the value's words"],
    ["find", ["/"], "Find the value's words"],
    ["type", ["e"], "Type the value"],
    ["remove", ["x", "Delete"], "Make the value absent, or remove the item"],
    ["add", ["a"], "Add an item, or an object that is absent"],
    ["undo", ["u", "Ctrl z"], "Undo"],
    ["down", ["↓", "j"], "The next value"],
    ["up", ["↑", "k"], "The value before"],
    ["after", ["→", "n"], "The next record"],
    ["before", ["←", "p"], "The record before"],
    ["skip", ["d"], "Skip to the next doubtful value"],
    ["goTo", ["g"], "Go to a record by its source"],
    ...VIEWING,
  ],
  selecting: [
    ["move", Object.values(ARROWS).flatMap((arrow) => [arrow, `Shift ${arrow}`])],
    ["take", ["Enter"]],
    ["cancel", ["Escape"]],
    ["find", ["/"]],
    ["findAgain", ["n"]],
    ["type", ["e"]],
    ...VIEWING,
  ],
  asking: [["answer", ["Enter"]], ["cancel", ["Escape"]]],
};
// A key that is held down must not check values that nobody has seen.
const ONCE = new Set(["accept", "acceptRecord", "pick", "remove", "add", "take", "answer", "undo"]);

function nameOf({ key = "", shiftKey, ctrlKey, metaKey, altKey }) {
  const isCharacter = [...key].length === 1;
  const name = ARROWS[key] ?? (isCharacter ? key.toLowerCase() : key);
  if ((ctrlKey && !altKey) || metaKey) return `${shiftKey ? "Shift " : ""}Ctrl ${name}`; // AltGr is Ctrl and Alt.
  if (altKey && !isCharacter) return `Alt ${name}`;
  return shiftKey && !isCharacter ? `Shift ${name}` : name;
}

const waiting = [];
let isBusy = false;

/** Runs `task` after those before it. If it gives `false`, the keys that were pressed meanwhile are dropped. */
export async function inTurn(task) {
  waiting.push(task);
  if (isBusy) return;
  document.body.ariaBusy = isBusy = true;
  try {
    while (waiting.length) if ((await waiting.shift()()) === false) waiting.length = 0;
  } finally {
    document.body.ariaBusy = isBusy = false;
  }
}

/** `run` is given a command's name and the key's, and `modeNow` tells which keys apply. */
export function listen(modeNow, run) {
  const commandFor = (event, mode) => MODES[mode].find(([, keys]) => keys.includes(nameOf(event)))?.[0];
  const press = (event) => {
    const command = commandFor(event, modeNow());
    if (command) return event.repeat && ONCE.has(command) ? undefined : run(command, nameOf(event));
    if (modeNow() === "asking") typeLate(nameOf(event), event.key);
  };
  addEventListener("keydown", (event) => {
    const isForButton = event.target.matches("button") && [" ", "Enter"].includes(nameOf(event));
    if (event.isComposing || byId("help").open || isForButton) return;
    const mayApply = () => isTyping(nameOf(event)) || Object.keys(MODES).some((mode) => commandFor(event, mode));
    if (!(isBusy ? mayApply() : commandFor(event, modeNow()))) return;
    event.preventDefault();
    if (!(isBusy && event.repeat)) inTurn(() => press(event));
  });
  addEventListener("click", ({ target }) => {
    const command = target.closest("[data-command]")?.dataset.command;
    if (command) inTurn(() => run(command));
  });
  byId("close-help").onclick = () => byId("help").close();
  for (const [command, keys, meaning] of MODES.checking) {
    const names = command === "pick" ? ["1 to 9"] : keys.map((key) => key.replace(/\b[a-z]$/, (it) => it.toUpperCase()));
    byId("keys").append(element("dt", {}, ...names.map((name) => element("kbd", {}, name))), element("dd", {}, meaning));
  }
}

const isTyping = (name) => [...name].length === 1 || name === "Backspace";

/** What was typed before the field was there to take it. */
function typeLate(name, key) {
  const field = byId("answer");
  const { selectionStart: start, selectionEnd: end } = field;
  if (name === "Backspace") field.setRangeText("", Math.max(0, Math.min(start, end - 1)), end, "end");
  else if ([...key].length === 1 && isTyping(name)) field.setRangeText(key, start, end, "end");
  field.dispatchEvent(new Event("input"));
}
