// Joins the parts of the page.

import { Api } from "./api.js";
import { byId } from "./dom.js";
import { Drafts } from "./drafts.js";
import { Editor } from "./editor.js";
import { Preview } from "./preview.js";
import { Runner } from "./run.js";

const api = new Api(() => {
  nameModel();
  preview.show(drafts.current);
});
const editor = new Editor((text) => {
  drafts.edit({ text });
  preview.show(drafts.current, { isTyping: true });
});
const drafts = new Drafts((draft) => {
  editor.open(draft);
  byId("prompt").value = draft.prompt;
  preview.show(draft);
  runner.clear();
});
const preview = new Preview(api, editor);
const runner = new Runner(api);

byId("prompt").addEventListener("input", ({ target }) => drafts.edit({ prompt: target.value }));

byId("request").addEventListener("submit", (event) => {
  event.preventDefault();
  const note = preview.isValidatedLate ? "Writing. Tokens may be held back until the value is valid." : "Writing…";
  runner.run(drafts.current, note);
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
drafts.start();
nameModel();
