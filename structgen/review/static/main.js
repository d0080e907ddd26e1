// The page's state, and the commands that change it.

import { Refusal, get, post } from "./api.js";
import { byId, count, element, figure } from "./dom.js";
import { inTurn, listen } from "./keys.js";
import { drawChosen, drawProblem, drawRows, drawStatus } from "./lists.js";
import { WordSelection } from "./text.js";
import * as viewer from "./viewer.js";

const POLL_MS = 1500;
const PLAIN = ["value", "item", "list"];

let status, record, text;
let index = 0;
let selection = null;
let question = null;
let lastFound = "";

const row = () => record.rows[index];
const mode = () => (question ? "asking" : selection ? "selecting" : "checking");
const isWithin = (pointer, outer) => pointer === outer || pointer.startsWith(`${outer}/`);
const titleOf = ({ pointer }) => pointer.slice(1).replace(/(?<=^|\/)\d+(?=\/|$)/g, (at) => Number(at) + 1) || "the value";

/** The list that the chosen row is in, or the object that it stands for if that is absent. */
const container = () =>
  record.rows.findLast(({ kind, pointer, isUnit }) =>
    isWithin(row().pointer, pointer) && (kind === "list" || kind === "table" || (kind === "object" && isUnit)));

const doubtOf = ({ isNeeded, confidence }) => (isNeeded ? -1 : (confidence ?? 1));
const unchecked = () =>
  record.rows.filter(({ isUnit, isChecked }) => isUnit && !isChecked).sort((one, other) => doubtOf(one) - doubtOf(other));
const isDoubtful = (each) => doubtOf(each) < status.threshold || Boolean(record.error);

function say(message, isRefusal = false) {
  Object.assign(byId("message"), { textContent: message, className: isRefusal ? "refused" : "" });
}

/** Shows a record, at the row with this pointer or else at its most doubtful one. */
async function show(shown, pointer) {
  const opened = await viewer.open(shown.key);
  [record, text, selection, question] = [shown, opened.text, null, null];
  const at = (wanted) => record.rows.findIndex((each) => each.pointer === wanted);
  index = Math.max(0, at(pointer) < 0 ? at(unchecked()[0]?.pointer) : at(pointer));
  status = await get("status", { key: record.key });
  byId("source").textContent = record.source;
  byId("about").textContent = [
    record.copies > 1 && `and ${count(record.copies - 1, "record")} with the same text`,
    opened.isFileMissing && "The file has moved or changed, so this is its text.",
  ].filter(Boolean).join(" · ");
  byId("position").textContent = `${figure(record.position + 1)} of ${figure(status.total)}`;
  showStatus();
  drawRows(record, status.threshold, (chosen) => attempt(() => choose(chosen)));
  draw();
}

function showStatus() {
  drawStatus(status, record.key, (key) => attempt(async () => show(await get("record", { key }))));
  drawProblem(status.problem);
}

function draw() {
  for (const each of ["checking", "selecting", "asking"]) byId(each).hidden = each !== mode();
  const chosen = row();
  const button = (command) => document.querySelector(`[data-command=${command}]`);
  button("select").disabled = button("type").disabled = !PLAIN.includes(chosen.kind);
  button("add").disabled = !container();
  byId("remove").textContent = chosen.isInList ? "Remove" : "Absent";
  byId("selected-title").textContent = `Words for ${chosen.kind === "list" ? "a new item of " : ""}${titleOf(chosen)}`;
  byId("selected").textContent = selection ? text.slice(...selection.span) : "";
  drawChosen(index, chosen, (at) => attempt(() => commands.pick(at + 1)));
  const [own, others] = [true, false].map((is) => record.rows.filter((it) => isWithin(it.pointer, chosen.pointer) === is));
  viewer.mark([
    ...others.map(({ span }) => ({ span, kind: "other" })),
    ...(selection ? [] : chosen.candidates).map(({ span }, at) => ({ span, kind: "candidate", digit: at + 1 })),
    ...own.reverse().map(({ span }) => ({ span, kind: selection ? "other" : "current" })),
    { span: selection?.span, kind: "selection" },
  ]);
  byId(question ? "answer" : "rows").focus({ preventScroll: true });
}

function choose(wanted) {
  [index, selection, question] = [Math.max(0, Math.min(wanted, record.rows.length - 1)), null, null];
  draw();
}

function ask(label, { value = "", choices = [], answered, changed }) {
  question = { answered, changed };
  byId("question").textContent = label;
  byId("choices").replaceChildren(...choices.map((choice) => element("option", { value: choice })));
  byId("answer").value = value;
  draw();
  byId("answer").select();
}

/** A change never leads to another record, nor out of a list: the user should see it, and more may be wrong there. */
async function edit(action, details = {}, target = row()) {
  const stamp = action === "accept_record" ? record.stamp : target.stamp;
  const pointer = action === "accept_record" ? "" : target.pointer;
  const edited = await post("edit", { key: record.key, stamp, edit: { action, pointer, ...details } });
  const first = edited.rows.find((each) => each.isUnit && isWithin(each.pointer, edited.pointer));
  const stay = action === "add" ? first.pointer : edited.pointer;
  await show(edited, stay);
  const done = { accept: "Accepted", accept_record: "Accepted", add: "Added to", remove: "Removed" }[action] ?? "Saved";
  say(`${done} ${action === "accept_record" ? record.source : titleOf(target)}.`);
  const [next] = unchecked();
  if (action.startsWith("accept")) await advance();
  else if (target.kind === "value" && next && isDoubtful(next)) choose(record.rows.indexOf(next));
  else if (row().isChecked) byId("message").append(" Press Enter to go on.");
}

/** While any record is doubtful, values that are not are passed over. */
async function advance({ isSkipping = false } = {}) {
  const left = unchecked();
  const later = isSkipping ? left.slice(left.indexOf(row()) + 1) : left;
  if (later.length && (isDoubtful(later[0]) || !status.doubtful)) return choose(record.rows.indexOf(later[0]));
  const next = await get("following", { key: record.key, step: "doubtful" });
  if (next) await show(next);
  else say("Every record is checked. Stop structgen review, and run extract again to learn from them.");
}

async function step(query, failure) {
  const next = await get("following", { key: record.key, ...query });
  if (!next) throw new Refusal(failure);
  await show(next);
}

function select(span) {
  if (!PLAIN.includes(row().kind)) throw new Refusal("Choose a single value first.");
  const onPage = () => text.words.find(([start]) => start >= viewer.firstShown()) ?? text.words[0];
  selection = new WordSelection(text, span ?? row().span ?? row().candidates.find((it) => it.span)?.span ?? onPage());
  question = null;
  draw();
}

function find(wanted, start) {
  const span = text.find((lastFound = wanted), start);
  if (span) selection.span = span;
  say(span || !wanted ? "" : "The document does not have that.", true);
  draw();
}

const commands = {
  accept: () => edit("accept"),
  acceptRecord: () => edit("accept_record"),
  pick: (digit) => row().candidates[digit - 1] && edit("pick", { text: row().candidates[digit - 1].json }),
  remove: () => edit("remove"),
  take: () => edit("select", { span: selection.span }),
  select: () => select(),
  type() {
    const { kind, choices } = row();
    if (!PLAIN.includes(kind)) throw new Refusal("Choose a single value first.");
    const value = selection ? text.slice(...selection.span).replace(/\s+/g, " ") : kind === "list" ? "" : (row().value ?? "");
    const label = `${kind === "list" ? "A new item of" : "The value of"} ${titleOf(row())}`;
    ask(label, { value, choices, answered: (typed) => edit("type", { text: typed }) });
  },
  add() {
    const target = container();
    if (!target) throw new Refusal("This value is in no list.");
    if (target.kind !== "list") return edit("add", {}, target);
    choose(record.rows.indexOf(target));
    commands.type();
  },
  async undo() {
    const undone = await post("undo");
    await show(undone ?? record, undone?.pointer);
    say(undone ? "Undone." : "Undone, in a record that the output no longer has.");
  },
  move(key) {
    const arrow = key.at(-1);
    selection.move("←↑".includes(arrow) ? -1 : 1, { isVertical: "↑↓".includes(arrow), isExtending: key !== arrow });
    draw();
  },
  find() {
    if (!selection) select();
    ask("Find in the document", { changed: (wanted) => find(wanted, 0), answered: commands.cancel });
  },
  findAgain: () => find(lastFound, selection.span[0] + 1),
  answer: () => question.answered(byId("answer").value),
  cancel() {
    if (question) question = null;
    else selection = null;
    draw();
  },
  goTo() {
    const answered = (source) => step({ step: "source", source }, "No record's source has that.");
    ask("Go to the next record whose source has", { answered });
  },
  down: () => choose(index + 1),
  up: () => choose(index - 1),
  after: () => step({ step: "after" }, "This is the last record."),
  before: () => step({ step: "before" }, "This is the first record."),
  skip: () => advance({ isSkipping: true }),
  toggle: viewer.toggle,
  pageBefore: () => viewer.turn(-1),
  pageAfter: () => viewer.turn(1),
  scrollUp: () => viewer.scroll(-1),
  scrollDown: () => viewer.scroll(1),
  zoomIn: () => viewer.magnify(1),
  zoomOut: () => viewer.magnify(-1),
  help: () => byId("help").showModal(),
};

/** Gives whether `task` was done. If it was refused, the page says why. */
async function guarded(task) {
  try {
    await task();
    return true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.status === 409) await guarded(reload);
    if (error.status === 0) drawProblem(error.message);
    say(error.message, true);
    return false;
  }
}

const attempt = (task) => inTurn(() => guarded(task));

async function reload() {
  const same = await get("record", { key: record.key }).catch(() => get("following", { step: "doubtful" }));
  if (same) await show(same, row().pointer);
}

/** Another tab, another review or a new run may have changed what is shown. What is being typed is left alone. */
async function poll() {
  try {
    const [before, latest] = [status, await get("status", { key: record.key })];
    if (before === status) {
      const isChanged = latest.version !== status.version;
      status = { ...latest, version: status.version };
      showStatus();
      if (isChanged && !byId("help").open) attempt(() => mode() === "checking" && reload());
    }
  } catch (error) {
    drawProblem(error.message);
  }
  setTimeout(poll, POLL_MS);
}

attempt(async () => {
  await show((await get("following", { step: "doubtful" })) ?? (await get("following", { step: "after" })));
  setTimeout(poll, POLL_MS);
});
listen(mode, (command, key) => {
  say("");
  return record && guarded(async () => {
    await commands[command](key);
    if (!byId("help").open) byId(question ? "answer" : "rows").focus({ preventScroll: true });
  });
});
byId("answer").addEventListener("input", ({ target }) => question?.changed?.(target.value));
viewer.onSelection((span) => attempt(() => select(span)));
