// Explains one token: what the mask left to choose from, and what the model would have said without it.

import { byId, element } from "./dom.js";
import { kindOf, percent, spell } from "./pieces.js";

const INVITATION = "Click a token, or move through them with the arrow keys, to see what else the model considered.";

export function inspect(entry, index) {
  byId("position").textContent = entry ? `Token ${index + 1}, id ${entry.id}` : "";
  if (!entry) return byId("inspector").replaceChildren(element("p", { className: "placeholder" }, INVITATION));
  const verdict = element("p", { id: "verdict", className: "verdict" }, ...explain(entry));
  byId("inspector").replaceChildren(verdict, ...(entry.forced ? [] : [odds(entry)]));
}

const code = (candidate) => element("code", {}, spell(candidate));

function explain(entry) {
  const kind = kindOf(entry);
  const token = element("span", { className: `token ${kind}` }, spell(entry));
  token.style.setProperty("--probability", Math.exp(entry.logprob));
  switch (kind) {
    case "forced":
      return [token, " was forced: it is the only way on, or the shortest way to end at the token limit. "
        + "The model reads it together with the token before, which saves a step."];
    case "overruled":
      return ["The model wanted ", code(entry.unmasked), ", which the mask forbids here. It took ", token, " instead."];
    default:
      return entry.id === entry.unmasked.id
        ? [token, " was the model’s own first choice, and the mask allowed it."]
        : [token, " was drawn by the sampler. The mask also allowed the model’s first choice."];
  }
}

function odds(entry) {
  const { unmasked, top_logprobs: top } = entry;
  const allowed = top.some(({ id }) => id === entry.id) ? top : [...top, entry];
  const fate = ({ id }) => (id === entry.id ? "taken" : "");
  const masked = table("With the mask", allowed.map((candidate) => row(candidate, fate(candidate))));
  const free = table("Without the mask", [row(unmasked, kindOf(entry) === "overruled" ? "forbidden" : fate(unmasked))]);
  const note = element("small", {}, "The model’s first choice, and its odds among all tokens.");
  return element("div", { className: "odds" }, element("div", {}, free, note), masked);
}

function table(caption, rows) {
  return element("table", {}, element("caption", {}, caption), element("tbody", {}, ...rows));
}

function row(candidate, className) {
  const bar = element("div", { className: "bar" });
  bar.style.setProperty("--probability", Math.exp(candidate.logprob));
  const cells = [element("td", {}, bar), element("td", {}, percent(candidate.logprob))];
  return element("tr", { className }, element("th", { scope: "row" }, code(candidate)), ...cells);
}
