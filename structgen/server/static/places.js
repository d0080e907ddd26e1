// Finds in the editor's text the places that the server names. A span is `{start, end}`, in UTF-16 units.

const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|[{}[\]:,]|[^\s"{}[\]:,]+/g;

/** The word or the character at `offset`, which counts code points, as Python does. */
export function spanOfOffset(text, offset) {
  const start = Array.from(text).slice(0, offset).join("").length;
  const [found = ""] = text.slice(start).match(/^(?:\w[\w-]*|.)/u) ?? [];
  return { start, end: start + found.length };
}

/** The key and, if it is short, the value that a JSON Pointer leads to; or else those of its closest parent. */
export function spanOfPointer(text, pointer) {
  const tokens = [...text.matchAll(JSON_TOKEN)];
  let [first, value] = [0, 0];
  for (const step of pointer.split("/").slice(1)) {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
    // Of two equal keys, the last counts.
    const member = members(tokens, value).findLast((member) => member.key === key);
    if (!member) break;
    ({ first, value } = member);
  }
  const start = tokens[first]?.index ?? 0;
  const endOf = (token) => (token ? token.index + token[0].length : start);
  const end = endOf(tokens[after(tokens, value) - 1]);
  return { start, end: text.slice(start, end).includes("\n") ? endOf(tokens[first]) : end };
}

export function lineAndColumn(text, start) {
  const lines = text.slice(0, start).split("\n");
  return `Line ${lines.length}, column ${Array.from(lines.at(-1)).length + 1}`;
}

/** For each member of the object or array at token `open`: its key, its first token and its value's first token. */
function members(tokens, open) {
  const bracket = tokens[open]?.[0];
  if (bracket !== "{" && bracket !== "[") return [];
  const found = [];
  for (let first = open + 1; first < tokens.length && !"]}".includes(tokens[first][0]); ) {
    const [key, value] = bracket === "{" ? [JSON.parse(tokens[first][0]), first + 2] : [`${found.length}`, first];
    found.push({ key, first, value });
    first = after(tokens, value);
    if (tokens[first]?.[0] === ",") first++;
  }
  return found;
}

/** The index of the token after the value that begins at token `at`. */
function after(tokens, at) {
  for (let depth = 0; at < tokens.length; ) {
    const [token] = tokens[at++];
    depth += "[{".includes(token) - "]}".includes(token);
    if (depth <= 0) break;
  }
  return at;
}
