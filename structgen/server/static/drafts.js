// The choice of an example. Each keeps the edits made to it, so neither looking at another nor a reload loses any.

import { byId, element } from "./dom.js";
import { KINDS, PRESETS } from "./presets.js";

const STORE = "structgen-playground-v1";

export class Drafts {
  #drafts;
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
    this.#drafts = PRESETS.map((preset) => ({ ...preset, ...edits?.[preset.name], preset }));
    const first = this.#drafts.find((draft) => draft.name === open) ?? this.#drafts[0];
    for (const [kind, label] of Object.entries(KINDS)) {
      byId("kinds").append(radio("kind", label, kind === first.kind, () => this.#list(kind)));
    }
    this.#latestOfKind.set(first.kind, first);
    this.#list(first.kind);
  }

  edit(changes) {
    byId("reset").hidden = !isEdited(Object.assign(this.current, changes));
    const edits = this.#drafts.filter(isEdited).map(({ name, text, prompt }) => [name, { text, prompt }]);
    save({ open: this.current.name, edits: Object.fromEntries(edits) });
  }

  #list(kind) {
    const drafts = this.#drafts.filter((draft) => draft.kind === kind);
    const chosen = this.#latestOfKind.get(kind) ?? drafts[0];
    const chips = drafts.map((draft) => radio("preset", draft.name, draft === chosen, () => this.#open(draft)));
    byId("presets").replaceChildren(...chips);
    this.#open(chosen);
  }

  #open(draft) {
    this.current = draft;
    this.#latestOfKind.set(draft.kind, draft);
    this.edit({});
    this.#onOpen(draft);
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
