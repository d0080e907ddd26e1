// Reads an entry of `logprobs`.

/** "forced", "sampled", or "overruled" if the model's first choice is not among the best that the mask allowed. */
export function kindOf({ forced, unmasked, top_logprobs: allowed }) {
  if (forced) return "forced";
  return allowed.some(({ id }) => id === unmasked.id) ? "sampled" : "overruled";
}

export function percent(logprob) {
  const share = 100 * Math.exp(logprob);
  if (share < 0.1) return "<0.1%";
  return share > 99.9 && share < 100 ? ">99.9%" : `${share.toFixed(1).replace(/\.0$/, "")}%`;
}

const VISIBLE = { " ": "␣", "\n": "↵", "\t": "⇥" };

/** A token on its own, with nothing invisible in it. Part of a character is spelled in hexadecimal. */
export function spell({ bytes }) {
  const hex = (code) => code.toString(16).toUpperCase().padStart(2, "0");
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(Uint8Array.from(bytes));
  } catch {
    text = bytes.map((byte) => (byte < 0x80 ? String.fromCharCode(byte) : `\\x${hex(byte)}`)).join("");
  }
  return text.replace(/[\p{C}\p{Z}]/gu, (char) => VISIBLE[char] ?? `\\u{${hex(char.codePointAt(0))}}`);
}
