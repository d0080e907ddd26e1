// Runs the prompt through the route that any OpenAI client uses, and shows the answer as it arrives.

import { fieldOf } from "./api.js";
import { byId, count, message } from "./dom.js";
import { inspect } from "./inspector.js";
import { Tokens } from "./tokens.js";

const ALTERNATIVES = 5;

const ENDINGS = {
  stop: ["good", "Complete, and valid."],
  length: ["warning", "Valid, but closed early to stay within the token limit."],
};

export class Runner {
  #api;
  #tokens = new Tokens(inspect);
  #running = null;

  constructor(api) {
    this.#api = api;
  }

  get isRunning() {
    return this.#running !== null;
  }

  /** `note` is shown until the end. A run in progress is dropped. */
  async run(example, note) {
    this.clear();
    const { signal } = this.#setRunning(new AbortController());
    report("plain", note);
    const request = {
      model: "playground",
      messages: [{ role: "user", content: example.prompt }],
      ...fieldOf(example),
      temperature: byId("temperature").valueAsNumber,
      max_tokens: byId("max-tokens").valueAsNumber,
      logprobs: true,
      top_logprobs: ALTERNATIVES,
      stream: true,
      stream_options: { include_usage: true },
    };
    const started = performance.now();
    let ending = ["fault", "The stream ended before the output was complete."];
    try {
      for await (const { choices, usage } of this.#api.events("v1/chat/completions", request, signal)) {
        if (signal.aborted) return;
        for (const { delta, logprobs, finish_reason: reason } of choices) {
          if (delta.reasoning_content) think(delta.reasoning_content);
          this.#tokens.add(logprobs?.content ?? []);
          ending = ENDINGS[reason] ?? ending;
        }
        if (usage) byId("usage").textContent = describe(usage, performance.now() - started);
      }
    } catch (error) {
      ending = ["fault", error.reason ?? error.message];
    }
    if (!signal.aborted) this.#end(...ending);
  }

  /** Hanging up is what makes the server free the sequence. */
  stop() {
    if (this.isRunning) this.#end("plain", "Stopped. The output is not complete.");
  }

  clear() {
    this.#setRunning(null);
    this.#tokens.clear();
    for (const id of ["reasoning", "usage", "outcome"]) byId(id).replaceChildren();
  }

  #end(tone, text) {
    this.#setRunning(null);
    this.#tokens.suggest();
    report(tone, text);
  }

  #setRunning(controller) {
    this.#running?.abort();
    this.#running = controller;
    byId("run").textContent = controller ? "Stop" : "Run";
    byId("run").classList.toggle("running", this.isRunning);
    byId("tokens").ariaBusy = this.isRunning;
    return controller;
  }
}

const report = (tone, text) => byId("outcome").replaceChildren(message(tone, text));

const think = (text) => byId("reasoning").append(text);

function describe({ prompt_tokens: read, completion_tokens: written }, milliseconds) {
  const seconds = (milliseconds / 1000).toFixed(1);
  return `Read ${count(read, "token")}, wrote ${written.toLocaleString("en")}, in ${seconds} s`;
}
