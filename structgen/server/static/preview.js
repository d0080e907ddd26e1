// Keeps the status line, the samples and the GBNF in step with the editor.

import { fieldOf } from "./api.js";
import { byId, count, element, fragmentOf, message } from "./dom.js";
import { highlight } from "./highlight.js";
import { lineAndColumn, spanOfOffset, spanOfPointer } from "./places.js";

const PAUSE_MS = 250;
const SAMPLES = 4;
const MOST_WARNINGS = 20;

const placeholder = (tag, text) => element(tag, { className: "placeholder" }, text);

export class Preview {
  #api;
  #editor;
  #constraint;
  #timer;
  #compiling = new AbortController();
  #drawing = new AbortController();
  /** Whether the constraint has keywords that only validation checks. */
  isValidatedLate = false;

  constructor(api, editor) {
    this.#api = api;
    this.#editor = editor;
    byId("redraw").addEventListener("click", () => this.#draw());
    byId("copy").addEventListener("click", copyGbnf);
  }

  /** Shows a constraint, at once or when the user stops typing. Answers about an earlier text are dropped. */
  show({ kind, text }, { isTyping = false } = {}) {
    this.#constraint = { kind, text };
    this.#compiling.abort();
    this.#drawing.abort();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#compile(), isTyping ? PAUSE_MS : 0);
    byId("redraw").disabled = byId("copy").disabled = true;
    byId("status").ariaBusy = byId("samples").ariaBusy = true;
  }

  async #compile() {
    const { signal } = (this.#compiling = new AbortController());
    try {
      const compiled = await this.#api.json("playground/gbnf", fieldOf(this.#constraint), signal);
      if (signal.aborted) return;
      this.#accept(compiled);
      this.#draw();
    } catch (error) {
      if (signal.aborted) return;
      this.#refuse(error);
    }
    byId("status").ariaBusy = false;
  }

  #accept({ gbnf, no_gbnf: noGbnf, unenforced }) {
    this.isValidatedLate = unenforced.length > 0;
    const notes = unenforced.slice(0, MOST_WARNINGS).map(({ pointer, reason }) => ({
      pointer,
      reason: `${reason}. It is checked on the finished value instead.`,
    }));
    const more = unenforced.length - notes.length;
    this.#report("warning", notes);
    if (more) byId("status").append(message("warning", `And ${count(more, "more keyword")}.`));
    if (!notes.length) byId("status").append(message("good", "Compiles. The mask enforces all of it."));
    byId("gbnf").replaceChildren(gbnf === null ? placeholder("span", noGbnf) : fragmentOf(highlight("grammar", gbnf)));
    byId("gbnf").classList.remove("outdated");
    byId("copy").disabled = gbnf === null;
    byId("redraw").disabled = false;
  }

  #refuse(error) {
    const { offset, pointer, reason } = error;
    this.#report("fault", [{ offset, pointer, reason: reason ?? error.message }]);
    if (error.type !== "invalid_request_error") {
      // The text is not at fault, so it may well pass another time.
      const onclick = () => this.show(this.#constraint);
      byId("status").lastChild.append(" ", element("button", { className: "quiet", onclick }, "Try again"));
    }
    for (const pane of [byId("gbnf"), byId("samples")]) pane.classList.add("outdated");
    byId("samples").ariaBusy = false;
  }

  /** Lists `notes` under the editor, and marks in it those that name a place. */
  #report(tone, notes) {
    const { text } = this.#constraint;
    const marks = [];
    const lines = notes.map(({ offset, pointer, reason }) => {
      const span = offset != null ? spanOfOffset(text, offset) : pointer != null && spanOfPointer(text, pointer);
      if (!span) return message(tone, reason);
      marks.push({ ...span, tone });
      const onclick = () => this.#editor.select(span);
      const place = element("button", { className: "quiet", onclick }, lineAndColumn(text, span.start));
      return message(tone, place, `: ${reason}`);
    });
    byId("status").replaceChildren(...lines);
    this.#editor.mark(marks);
  }

  async #draw() {
    const list = byId("samples");
    this.#drawing.abort();
    const { signal } = (this.#drawing = new AbortController());
    list.ariaBusy = true;
    const colours = this.#constraint.kind === "json_schema" ? "json_schema" : null;
    const request = { ...fieldOf(this.#constraint), n: SAMPLES };
    const items = await this.#api.json("playground/samples", request, signal).then(
      ({ samples }) => samples.map((sample) => element("li", {}, ...highlight(colours, sample))),
      (error) => [placeholder("li", error.reason ?? error.message)],
    );
    if (signal.aborted) return;
    list.replaceChildren(...items);
    list.classList.remove("outdated");
    list.ariaBusy = false;
  }
}

async function copyGbnf() {
  const button = byId("copy");
  try {
    await navigator.clipboard.writeText(byId("gbnf").textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from a page that came over plain HTTP from another machine.
    getSelection().selectAllChildren(byId("gbnf"));
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}
