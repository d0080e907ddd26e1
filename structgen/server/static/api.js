// Talks to the server that served the page. Paths are relative, so the page works under a proxy's prefix too.

import { byId } from "./dom.js";

/** The server's refusal, with the members of its `error` object. */
class Refusal extends Error {
  constructor(error) {
    super(error.message);
    Object.assign(this, error);
  }
}

/** A request's field for a constraint. The server would take an empty grammar for none, and write free text. */
export const fieldOf = ({ kind, text }) => ({ [kind]: kind === "grammar" ? text || "\n" : text });

export class Api {
  // The key is kept in no storage, so it goes when the page does.
  #key = "";

  /** `onKey` is called when the user has entered an API key. */
  constructor(onKey) {
    byId("key-form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#key = byId("key").value.trim();
      byId("key").value = "";
      byId("key-form").hidden = true;
      byId("source").focus();
      onKey();
    });
  }

  /** GETs `path`, or POSTs `body` to it. */
  async json(path, body, signal) {
    return (await this.#send(path, body, signal)).json();
  }

  /** Yields the data of each server-sent event. An error event, or a stream that breaks off, throws. */
  async *events(path, body, signal) {
    const response = await this.#send(path, body, signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    const read = () => reader.read().catch(() => ({ done: true }));
    let rest = "";
    for (let part = await read(); !part.done; part = await read()) {
      const lines = (rest + part.value).split("\n");
      rest = lines.pop();
      for (const line of lines.filter((line) => line.startsWith("data:"))) {
        const data = line.slice("data:".length).trim();
        if (data === "[DONE]") return;
        const event = JSON.parse(data);
        if (event.error) throw new Refusal(event.error);
        yield event;
      }
    }
    throw new Error("The connection was lost before the output was complete.");
  }

  async #send(path, body, signal) {
    const key = this.#key;
    const response = await fetch(path, {
      method: body ? "POST" : "GET",
      headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${asBytes(key)}` }) },
      body: body && JSON.stringify(body),
      signal,
    }).catch(() => {
      throw new Error("The server does not answer. Is it still running?");
    });
    if (response.ok) return response;
    if (response.status === 401) {
      if (key === this.#key) this.#askForKey();
      throw new Error("Enter the server’s API key, at the top of the page.");
    }
    // A proxy's refusal need not be JSON.
    const { error } = await response.json().catch(() => ({}));
    throw error?.message ? new Refusal(error) : new Error(`The server answered with status ${response.status}.`);
  }

  #askForKey() {
    if (!byId("key-form").hidden) return;
    byId("key-form").hidden = false;
    byId("key-note").textContent = this.#key ? "That key was refused." : "";
    byId("key").focus();
  }
}

/** `fetch` takes a header as one character for each byte. */
const asBytes = (text) => Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
