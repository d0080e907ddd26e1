// The output, as a list of tokens to choose from. It is one stop for Tab, and the arrow keys move within it.

import { byId, element } from "./dom.js";
import { kindOf, spell } from "./pieces.js";

export class Tokens {
  #list = byId("tokens");
  #next = byId("next-overruled");
  #onSelect;
  #entries;
  #counts;
  #decoder;
  #selected;

  /** `onSelect` gets an entry and its index, or nothing when the list is cleared. */
  constructor(onSelect) {
    this.#onSelect = onSelect;
    this.#list.addEventListener("click", ({ target }) => {
      const token = target.closest(".token");
      if (token) this.#select([...this.#list.children].indexOf(token));
    });
    this.#list.addEventListener("keydown", (event) => this.#move(event));
    this.#next.addEventListener("click", () => this.#select(this.#overruledAfter(this.#selected), true));
    this.clear();
  }

  clear() {
    this.#entries = [];
    this.#counts = { sampled: 0, forced: 0, overruled: 0 };
    this.#decoder = new TextDecoder("utf-8", { ignoreBOM: true });
    this.#selected = -1;
    this.#list.replaceChildren();
    this.#list.removeAttribute("aria-activedescendant");
    this.#count();
    this.#onSelect();
  }

  add(entries) {
    const pane = this.#list.parentElement;
    const isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 24;
    for (const entry of entries) {
      this.#list.append(this.#draw(entry, this.#entries.length));
      this.#entries.push(entry);
      this.#counts[kindOf(entry)]++;
    }
    this.#count();
    if (isAtEnd) pane.scrollTop = pane.scrollHeight;
  }

  /** Unless the user has chosen a token, chooses the one that the model was least sure of, overruled ones first. */
  suggest() {
    if (this.#selected >= 0 || !this.#entries.length) return;
    const interest = this.#entries.map((entry) => (kindOf(entry) === "overruled") + 1 - Math.exp(entry.logprob));
    this.#select(interest.reduce((best, value, at) => (value > interest[best] ? at : best), 0));
  }

  #draw(entry, index) {
    // A character that spans tokens is written in the last of them.
    const text = this.#decoder.decode(Uint8Array.from(entry.bytes), { stream: true });
    const marked = (part) => (part === "\n" ? element("span", { className: "newline" }, part) : part);
    const parts = text.split(/(\n)/).map(marked);
    const kind = kindOf(entry);
    const token = element("span", { id: `token-${index}`, className: `token ${kind}` }, ...parts);
    Object.assign(token, { role: "option", ariaLabel: `${spell(entry)}, ${kind}`, ariaSelected: false });
    token.classList.toggle("fragment", !text);
    token.classList.toggle("ends-line", text.endsWith("\n"));
    token.style.setProperty("--probability", Math.exp(entry.logprob));
    return token;
  }

  #count() {
    const isEmpty = !this.#entries.length;
    for (const [kind, count] of Object.entries(this.#counts)) byId(`count-${kind}`).textContent = isEmpty ? "" : count;
    this.#list.hidden = isEmpty;
    byId("placeholder").hidden = !isEmpty;
    this.#next.disabled = !this.#counts.overruled;
  }

  #move(event) {
    const [at, last] = [this.#selected, this.#entries.length - 1];
    const moves = { ArrowLeft: at - 1, ArrowUp: at - 1, ArrowRight: at + 1, ArrowDown: at + 1, Home: 0, End: last };
    const to = moves[event.key];
    if (to === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.#select(Math.max(0, Math.min(to, last)), true);
  }

  #overruledAfter(index) {
    const overruled = this.#entries.flatMap((entry, at) => (kindOf(entry) === "overruled" ? [at] : []));
    return overruled.find((at) => at > index) ?? overruled[0];
  }

  #select(index, reveal = false) {
    const tokens = this.#list.children;
    if (this.#selected >= 0) tokens[this.#selected].ariaSelected = false;
    this.#selected = index;
    tokens[index].ariaSelected = true;
    this.#list.setAttribute("aria-activedescendant", tokens[index].id);
    if (reveal) tokens[index].scrollIntoView({ block: "nearest" });
    this.#onSelect(this.#entries[index], index);
  }
}
