// A document's text. The server's spans count characters, and JavaScript's strings count UTF-16 units.

const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const LETTERS = String.raw`(?:(?![${UNSPACED}])[\p{L}\p{N}\p{M}])+`;
const WORD = new RegExp(String.raw`${LETTERS}(?:(?:['’@]|(?<=\d)[.,:/-](?=\d))${LETTERS})*|\S\p{M}*`, "gu");

/** The index of the first item that `isPast`, in a list where all after it are too. */
export function firstWhere(items, isPast) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(items[middle], middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Every offset that its methods take or give counts characters. */
export class DocumentText {
  #string;
  #wide;
  #words;

  constructor(string) {
    this.#string = string;
    this.#wide = Array.from(string.matchAll(/[\u{10000}-\u{10ffff}]/gu), (found) => found.index);
    this.length = string.length - this.#wide.length;
  }

  slice(start, end) {
    return this.#string.slice(this.#units(start), this.#units(end));
  }

  /** Each word's span. A sign is a word of its own, so that a selection can leave it out. */
  get words() {
    return (this.#words ??= this.#spans(WORD));
  }

  /** The first place of `wanted` from `start` on, going round at the end. Case and spacing need not match. */
  find(wanted, start) {
    const parts = wanted.trim().split(/\s+/).map((part) => part.replace(/[$()*+./?[\\\]^{|}]/g, "\\$&"));
    const spans = wanted.trim() ? this.#spans(new RegExp(parts.join("\\s+"), "giu")) : [];
    return spans.find(([first]) => first >= start) ?? spans[0];
  }

  /** The offset in the same column of the nearest line above or below that has any words. */
  across(offset, step) {
    const string = this.#string;
    const lineOf = (at) => {
      const end = string.indexOf("\n", at);
      return [at ? string.lastIndexOf("\n", at - 1) + 1 : 0, end < 0 ? string.length : end];
    };
    let [start, end] = lineOf(this.#units(offset));
    const column = this.#units(offset) - start;
    while (step < 0 ? start > 0 : end < string.length) {
      [start, end] = lineOf(step < 0 ? start - 1 : end + 1);
      const length = string.slice(start, end).trimEnd().length;
      if (length) return this.#characters(start + Math.min(column, length - 1));
    }
    return offset;
  }

  #spans(pattern) {
    const ends = (found) => [found.index, found.index + found[0].length].map((at) => this.#characters(at));
    return Array.from(this.#string.matchAll(pattern), ends);
  }

  #units(offset) {
    return offset + firstWhere(this.#wide, (at, before) => at - before >= offset);
  }

  #characters(units) {
    return units - firstWhere(this.#wide, (at) => at >= units);
  }
}

/** Words that the arrow keys move over. `span` may also be set to any characters, as by the mouse. */
export class WordSelection {
  #text;
  #isBackward = false;

  constructor(text, span) {
    this.#text = text;
    this.span = span;
  }

  /** `step` is 1 or -1, and counts words or, if `isVertical`, lines. */
  move(step, { isVertical, isExtending }) {
    const words = this.#text.words;
    const limited = (index) => Math.max(0, Math.min(index, words.length - 1));
    const at = (offset) => limited(firstWhere(words, ([, end]) => end > offset));
    const ends = [at(this.span[0]), at(this.span[1] - 1)];
    const [anchor, focus] = (isExtending ? this.#isBackward : step < 0) ? ends.reverse() : ends;
    const moved = isVertical ? at(this.#text.across(words[focus][0], step)) : limited(focus + step);
    const other = isExtending ? anchor : moved;
    this.#isBackward = moved < other;
    this.span = [words[Math.min(moved, other)][0], words[Math.max(moved, other)][1]];
  }
}
