// Draws the figures, the records, a record's values and a value's candidates.

import { byId, count, element, figure } from "./dom.js";

/** Rounded down, so that only what the user has checked reads as certain. */
const percent = (confidence) => `${Math.min(99, Math.floor(confidence * 100 + 1e-9))}%`;
const badge = (tone, text) => element("span", { className: `badge ${tone}` }, text);
const spelled = (value) => element("bdi", { className: value ? "value" : "value none" }, value || (value === "" ? "empty" : "absent"));

function standing({ isChecked, fault, confidence }, threshold) {
  if (fault) return badge("failed", fault);
  if (isChecked) return badge("checked", "✓ checked");
  if (confidence === null) return badge("", "");
  return confidence < threshold ? badge("doubtful", `? ${percent(confidence)}`) : badge("", percent(confidence));
}

export function drawStatus(status, key, open) {
  document.title = `${status.name} · structgen review`;
  byId("name").textContent = status.name;
  Object.assign(byId("progress"), { max: status.total || 1, value: status.whole });
  const textless = status.textless ? ` · ${figure(status.textless)} without a text left out` : "";
  byId("figures").textContent =
    `${figure(status.whole)} of ${count(status.total, "record")} checked · ${figure(status.doubtful)} doubtful${textless}`;
  byId("saved").textContent = status.isWritten ? `${status.name} is up to date` : `Saved, and soon in ${status.name}`;
  byId("saved").hidden = Boolean(status.problem);
  document.querySelector("[data-command=undo]").disabled = !status.canUndo;

  const list = byId("records");
  const drawn = JSON.stringify([key, status.records]);
  if (list.drawn === drawn) return; // Drawing it again would take the scroll position from the user.
  list.drawn = drawn;
  list.replaceChildren(...status.records.map((record) => {
    const state = { isChecked: record.isWhole, fault: record.hasError && "error", confidence: record.least };
    const source = element("span", { className: "source" }, element("bdi", {}, record.source));
    const properties = { tabIndex: -1, title: record.source, ariaCurrent: record.key === key, onclick: () => open(record.key) };
    return element("li", {}, element("button", properties, source, standing(state, status.threshold)));
  }));
  const current = list.querySelector("[aria-current=true]");
  if (current) list.scrollTop += current.getBoundingClientRect().top - list.getBoundingClientRect().top - list.clientHeight / 2;
}

export function drawProblem(problem) {
  const banner = byId("problem");
  banner.hidden = !problem;
  if (banner.textContent !== (problem ?? "")) banner.textContent = problem; // A screen reader would say it again.
}

export function drawRows(record, threshold, choose) {
  Object.assign(byId("error"), { hidden: !record.error, textContent: record.error });
  byId("rows").replaceChildren(...record.rows.map((row, index) => {
    const isHeading = row.kind !== "value" && row.kind !== "item";
    const name = element("span", { className: "name" }, row.name);
    name.style.setProperty("--depth", row.depth);
    const summary = row.kind === "object" ? "" : count(row.count, "item");
    const value = isHeading && row.value !== null ? element("span", { className: "value none" }, summary) : spelled(row.value);
    const properties = { id: `row-${index}`, role: "option", ariaSelected: false, className: isHeading ? "heading" : "" };
    const state = standing({ ...row, fault: row.isNeeded && "needed" }, threshold);
    return element("li", { ...properties, onclick: () => choose(index) }, name, value, state);
  }));
}

export function drawChosen(index, row, pick) {
  const [list, chosen] = [byId("rows"), byId(`row-${index}`)];
  list.querySelector("[aria-selected=true]")?.setAttribute("aria-selected", false);
  list.setAttribute("aria-activedescendant", chosen.id);
  chosen.ariaSelected = true;

  const title = row.kind === "list" || row.kind === "table" ? "Items that it may lack" : "Other candidates";
  byId("candidates-title").textContent = row.candidates.length ? title : "No other candidates";
  byId("candidates").replaceChildren(...row.candidates.map(({ value, confidence }, at) => {
    const parts = [element("kbd", {}, at + 1), spelled(value), badge("", confidence ? percent(confidence) : "")];
    return element("button", { onclick: () => pick(at) }, ...parts);
  }));
  chosen.scrollIntoView({ block: "nearest" });
}
