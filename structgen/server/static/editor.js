// A plain textarea over a painted copy of its text, so that undo, selection and screen readers work as they always do.
// Tab is left alone, and moves the focus on.

import { byId, element, fragmentOf } from "./dom.js";
import { LONGEST_COLOURED, highlight } from "./highlight.js";
import { KINDS } from "./presets.js";

export class Editor {
  #source = byId("source");
  #painted = byId("painted");
  #kind;
  #lines = [];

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
      const own = marks
        .filter((mark) => start <= mark.start && mark.start <= start + line.length)
        .map((mark) => [mark.start - start, Math.min(mark.end - start, line.length), mark.tone]);
      start += line.length + 1;
      return JSON.stringify([kind, line, own]);
    });
    this.#repaint(lines);
    this.#source.ariaInvalid = marks.some((mark) => mark.tone === "fault");
  }

  select({ start, end }) {
    this.#source.focus({ preventScroll: true });
    this.#source.setSelectionRange(start, end);
    const line = this.#source.value.slice(0, start).split("\n").length - 1;
    this.#painted.children[line].scrollIntoView({ block: "nearest" });
  }

  /** Replaces only the stretch of lines that differs, so that a key costs little in a long text. */
  #repaint(lines) {
    const [old, shared] = [this.#lines, Math.min(this.#lines.length, lines.length)];
    let [head, tail] = [0, 0];
    while (head < shared && old[head] === lines[head]) head++;
    while (head + tail < shared && old.at(-1 - tail) === lines.at(-1 - tail)) tail++;
    const stretch = new Range();
    stretch.setStart(this.#painted, head);
    stretch.setEnd(this.#painted, old.length - tail);
    stretch.deleteContents();
    stretch.insertNode(fragmentOf(lines.slice(head, lines.length - tail).map((line) => paint(...JSON.parse(line)))));
    this.#lines = lines;
  }
}

function paint(kind, text, marks) {
  const line = element("div", { className: "line" }, ...highlight(kind, text));
  for (const mark of marks) wrap(line, ...mark);
  return line;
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
