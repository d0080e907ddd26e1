// Colours source text. A pattern's named groups are the classes of code.css. None of them backtracks.

import { element } from "./dom.js";

const QUOTED = String.raw`"(?:[^"\\\n]|\\.)*"?`;
const CLASS = String.raw`\[(?:[^\]\\\n]|\\.)*\]?`;
const COUNT = String.raw`\{[\d,]{1,24}\}`;

const PATTERNS = {
  json_schema: [
    `(?<string>${QUOTED})`,
    String.raw`(?<constant>-?\d[\d.eE+-]*|true|false|null)`,
    String.raw`(?<punctuation>[{}[\]:,]+)`,
  ],
  regex: [String.raw`(?<string>${CLASS}|\\.)`, `(?<constant>${COUNT}|[*+?])`, "(?<punctuation>[()|^$])"],
  grammar: [
    "(?<comment>#.*)",
    `(?<string>${QUOTED}|${CLASS})`,
    `(?<constant>${COUNT}|[*+?])`,
    String.raw`(?<name>[\w-]+)`,
    "(?<punctuation>::=|[()|])",
  ],
};

// Past this many characters, text is left plain so that typing stays quick.
export const LONGEST_COLOURED = 30_000;

/** Nodes that spell `text`. Any other `kind` than a constraint's leaves it plain. */
export function highlight(kind, text) {
  if (!(kind in PATTERNS) || text.length > LONGEST_COLOURED) return [text];
  const nodes = [];
  let done = 0;
  for (const match of text.matchAll(new RegExp(PATTERNS[kind].join("|"), "gu"))) {
    const end = match.index + match[0].length;
    const group = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    const isKey = kind === "json_schema" && group === "string" && text[end] === ":";
    nodes.push(text.slice(done, match.index), element("span", { className: isKey ? "name" : group }, match[0]));
    done = end;
  }
  return [...nodes, text.slice(done)];
}
