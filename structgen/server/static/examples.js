// The choice of an example. Each keeps the edits made to it, so neither looking at another nor a reload loses any.

import { byId, element } from "./dom.js";
import { KINDS, PRESETS } from "./presets.js";

const STORE = "structgen-playground-v1";

export class Examples {
  #examples;
  #latestOfKind = new Map();
  #onOpen;
  /** The open example: its `kind`, and its `text` and `prompt` as edited. */
  current;

  constructor(onOpen) {
    this.#onOpen = onOpen;
    byId("reset").addEventListener("click", () => {
      this.#open(Object.assign(this.current, this.current.preset));
      byId("source").focus();
    });
  }

  start() {
    const { open, edits } = load();
    this.#examples = PRESETS.map((preset) => ({ ...preset, ...edits?.[preset.name], preset }));
    const first = this.#examples.find((example) => example.name === open) ?? this.#examples[0];
    for (const [kind, label] of Object.entries(KINDS)) {
      byId("kinds").append(radio("kind", label, kind === first.kind, () => this.#list(kind)));
    }
    this.#latestOfKind.set(first.kind, first);
    this.#list(first.kind);
  }

  edit(changes) {
    byId("reset").hidden = !isEdited(Object.assign(this.current, changes));
    const edits = this.#examples.filter(isEdited).map(({ name, text, prompt }) => [name, { text, prompt }]);
    save({ open: this.current.name, edits: Object.fromEntries(edits) });
  }

  #list(kind) {
    const examples = this.#examples.filter((example) => example.kind === kind);
    const chosen = this.#latestOfKind.get(kind) ?? examples[0];
    const chips = examples.map((example) => radio("preset", example.name, example === chosen, () => this.#open(example)));
    byId("presets").replaceChildren(...chips);
    this.#open(chosen);
  }

  #open(example) {
    this.current = example;
    this.#latestOfKind.set(example.kind, example);
    this.edit({});
    this.#onOpen(example);
  }
}

const isEdited = ({ text, prompt, preset }) => text !== preset.text || prompt !== preset.prompt;

function radio(name, label, checked, onchange) {
  return element("label", {}, element("input", { type: "radio", name, checked, onchange }), label);
}

function load() {
  try {
    return JSON.parse(sessionStorage.getItem(STORE)) ?? {};
  } catch {
    return {};
  }
}

function save(state) {
  try {
    sessionStorage.setItem(STORE, JSON.stringify(state));
  } catch {
    // Storage is full or turned off, so the edits last only as long as the page.
  }
}
