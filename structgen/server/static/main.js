// Joins the parts of the page.

import { Api } from "./api.js";
import { byId } from "./dom.js";
import { Examples } from "./examples.js";
import { Editor } from "./editor.js";
import { Preview } from "./preview.js";
import { Runner } from "./run.js";

const api = new Api(() => {
  nameModel();
  preview.show(examples.current);
});
const editor = new Editor((text) => {
  examples.edit({ text });
  preview.show(examples.current, { isTyping: true });
});
const examples = new Examples((example) => {
  editor.open(example);
  byId("prompt").value = example.prompt;
  preview.show(example);
  runner.clear();
});
const preview = new Preview(api, editor);
const runner = new Runner(api);

byId("prompt").addEventListener("input", ({ target }) => examples.edit({ prompt: target.value }));

byId("request").addEventListener("submit", (event) => {
  event.preventDefault();
  const note = preview.isValidatedLate ? "Writing. Tokens may be held back until the value is valid." : "Writing…";
  runner.run(examples.current, note);
  byId("output").scrollIntoView({ block: "nearest" });
});

byId("run").addEventListener("click", (event) => {
  if (!runner.isRunning) return;
  event.preventDefault();
  runner.stop();
});

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.key === "Escape") runner.stop();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    if (!event.repeat) byId("request").requestSubmit();
  }
});

async function nameModel() {
  // The status line already says why the server cannot be reached.
  const models = await api.json("v1/models").catch(() => null);
  byId("model").textContent = models?.data[0].id ?? "";
}

if (/Mac|iPhone|iPad/.test(navigator.userAgent)) byId("shortcut").firstElementChild.textContent = "⌘";
examples.start();
nameModel();
