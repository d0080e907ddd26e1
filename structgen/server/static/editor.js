// A plain textarea over a painted copy of its text, so that undo, selection and screen readers work as they always do.
// Tab is left alone, and moves the focus on.

import { byId, element, replaceAll } from "./dom.js";
import { LONGEST_COLOURED, highlight } from "./highlight.js";
import { KINDS } from "./presets.js";

export class Editor {
  #source = byId("source");
  #painted = byId("painted");
  #kind;

  constructor(onEdit) {
    this.#source.addEventListener("input", () => {
      this.mark([]);
      onEdit(this.#source.value);
    });
  }

  open({ kind, text }) {
    this.#kind = kind;
    this.#source.value = text;
    this.#source.ariaLabel = KINDS[kind];
    this.mark([]);
  }

  /** Paints the text with `marks`: spans, each with a `tone`. A mark ends with its first line. */
  mark(marks) {
    const text = this.#source.value;
    const kind = text.length > LONGEST_COLOURED ? null : this.#kind;
    let start = 0;
    const lines = text.split("\n").map((line) => {
      const painted = element("div", { className: "line" }, ...highlight(kind, line));
      for (const mark of marks) {
        if (start <= mark.start && mark.start <= start + line.length) {
          wrap(painted, mark.start - start, Math.min(mark.end - start, line.length), mark.tone);
        }
      }
      start += line.length + 1;
      return painted;
    });
    replaceAll(this.#painted, lines);
    this.#source.ariaInvalid = marks.some((mark) => mark.tone === "fault");
  }

  select({ start, end }) {
    this.#source.focus({ preventScroll: true });
    this.#source.setSelectionRange(start, end);
    const line = this.#source.value.slice(0, start).split("\n").length - 1;
    this.#painted.children[line].scrollIntoView({ block: "nearest" });
  }
}

/** Puts a `mark` element around the characters of `line` from `start` to `end`. */
function wrap(line, start, end, className) {
  const range = new Range();
  range.setStart(...boundary(line, start));
  range.setEnd(...boundary(line, end));
  const mark = element("mark", { className }, range.toString());
  range.deleteContents();
  range.insertNode(mark);
}

function boundary(line, offset) {
  const texts = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
  while (texts.nextNode() && offset > texts.currentNode.length) offset -= texts.currentNode.length;
  return [texts.currentNode, offset];
}
