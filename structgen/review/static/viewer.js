// Shows a record's document, as its text or as a picture of a page, with marks at spans.

import { address, get } from "./api.js";
import { byId, element, figure, shape } from "./dom.js";
import { DocumentText } from "./text.js";

const WINDOW = 60_000; // Of a longer text, only so many characters around the mark are laid out.
const ZOOMS = [0.6, 0.8, 1, 1.4, 2, 3];

const [viewer, textView, sheet, boxes] = ["viewer", "text", "sheet", "boxes"].map(byId);

let shown = { pages: [] };
let marks = [];
let prefersText = false;
let zoom = ZOOMS.indexOf(1);

/** Gives the document's text, and whether its file is missing. */
export async function open(key) {
  if (key !== shown.key) {
    const { text, pages, isFileMissing } = await get("document", { key });
    shown = { key, text: new DocumentText(text), pages, isFileMissing, page: 0, start: 0, words: [] };
    viewer.scrollTo(0, 0);
  }
  return shown;
}

/** Each mark has a `span`, a `kind` and perhaps a `digit`. The last is brought into view if it is `current` or a `selection`. */
export function mark(wanted) {
  marks = wanted.filter(({ span }) => span);
  const focus = marks.findLast(({ kind }) => kind === "current" || kind === "selection")?.span;
  const page = focus ? shown.pages.findIndex(({ start, end }) => start <= focus[0] && focus[0] < end) : shown.page;
  shown.isOffPage = page < 0; // As a form's value is, which no page draws.
  shown.page = page < 0 ? shown.page : page;
  if (focus && (focus[0] < shown.start || focus[1] > shown.start + WINDOW)) shown.start = Math.max(0, focus[0] - WINDOW / 2);
  draw();
}

export function toggle() {
  prefersText = isPicture();
  draw();
}

/** To another page, or to another part of a long text. */
export function turn(step) {
  if (isPicture()) shown.page = Math.max(0, Math.min(shown.page + step, shown.pages.length - 1));
  else if (shown.start + step * WINDOW < shown.text.length) shown.start = Math.max(0, shown.start + step * WINDOW);
  viewer.scrollTo(0, 0);
  draw();
}

export const firstShown = () => (isPicture() ? shown.pages[shown.page].start : shown.start);

export const scroll = (step) => viewer.scrollBy(0, step * 0.8 * viewer.clientHeight);

export function magnify(step) {
  zoom = Math.max(0, Math.min(zoom + step, ZOOMS.length - 1));
  sheet.style.setProperty("--zoom", ZOOMS[zoom]);
  reveal();
}

const isPicture = () => shown.pages.length > 0 && !prefersText && !shown.isOffPage;

function draw() {
  [textView.hidden, sheet.hidden] = [isPicture(), !isPicture()];
  document.querySelector("[data-command=toggle]").hidden = !shown.pages.length;
  byId("other-view").textContent = isPicture() ? "Text" : "Page";
  byId("paging").hidden = isPicture() ? shown.pages.length < 2 : shown.text.length <= WINDOW;
  byId("page-number").textContent = isPicture() ? `${shown.page + 1} of ${shown.pages.length}` : "Part";
  if (isPicture()) drawPage();
  else drawText();
  if (!dragged) reveal();
}

function reveal() {
  const view = isPicture() ? boxes : textView;
  (view.querySelector(".selection") ?? view.querySelector(".current"))?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** Marks may overlap, so the text is cut at every end of any. */
function drawText() {
  const [first, last] = [shown.start, Math.min(shown.start + WINDOW, shown.text.length)];
  const inside = marks.flatMap(({ span }) => span).filter((offset) => first < offset && offset < last);
  const cuts = [...new Set([first, last, ...inside])].sort((one, other) => one - other);
  const pieces = cuts.slice(1).map((end, index) => {
    const start = cuts[index];
    const over = marks.filter(({ span }) => span[0] <= start && end <= span[1]);
    if (!over.length) return shown.text.slice(start, end);
    const piece = element("mark", { className: over.map(({ kind }) => kind).join(" ") }, shown.text.slice(start, end));
    const digits = over.filter(({ span, digit }) => digit && span[0] === start).map(({ digit }) => digit);
    if (digits.length) piece.dataset.digit = digits.join(" ");
    return piece;
  });
  textView.replaceChildren(...pieces);
  for (const [side, left] of [["before", first], ["after", shown.text.length - last]]) {
    if (left) textView.dataset[side] = `${figure(left)} more characters`;
    else delete textView.dataset[side];
  }
}

function drawPage() {
  const { key, page, words } = shown;
  const { width, height } = shown.pages[page];
  const src = address("picture", { key, page: page + 1 });
  if (sheet.querySelector("img")?.getAttribute("src") !== src) {
    // A new element, since the old picture would stay under the new marks until this one had loaded.
    const picture = element("img", { src, alt: `Page ${page + 1}. Press T for its text.`, draggable: false });
    picture.onerror = () => {
      if (key !== shown.key || !picture.isConnected) return;
      picture.remove();
      Object.assign(shown, { pages: [] });
      draw();
    };
    sheet.replaceChildren(picture, boxes);
    sheet.style.aspectRatio = `${width} / ${height}`;
    sheet.style.setProperty("--widest", `${height > 1.8 * width ? 30 : 60}rem`); // A till's receipt is narrow.
    boxes.setAttribute("viewBox", `0 0 ${width} ${height}`);
  }
  if (!words[page]) {
    words[page] = [];
    get("words", { key, page: page + 1 }).then((found) => {
      words[page] = found;
      if (key === shown.key) draw();
    }, () => delete words[page]);
  }
  boxes.replaceChildren(...marks.flatMap((each) => outlined(each, width / 250)));
}

function outlined({ span, kind, digit }, margin) {
  const lines = [];
  for (const [start, end, left, top, right, bottom] of shown.words[shown.page]) {
    if (end <= span[0] || span[1] <= start) continue;
    const line = lines.at(-1);
    if (!line || shown.text.slice(line.end, start).includes("\n")) lines.push({ end, left, top, right, bottom });
    else {
      Object.assign(line, { end, left: Math.min(left, line.left), top: Math.min(top, line.top) });
      Object.assign(line, { right: Math.max(right, line.right), bottom: Math.max(bottom, line.bottom) });
    }
  }
  const drawn = lines.map(({ left, top, right, bottom }) => {
    const size = { width: right - left + 2 * margin, height: bottom - top + 2 * margin };
    return shape("rect", { class: kind, x: left - margin, y: top - margin, rx: margin / 2, ...size });
  });
  if (!digit || !lines.length) return drawn;
  const [x, y, r] = [lines[0].left - 3 * margin, lines[0].top - margin, 3 * margin];
  return [...drawn, shape("circle", { cx: x, cy: y, r }), shape("text", { x, y, "font-size": 1.4 * r }, digit)];
}

let dragged = null;

/** `select` gets the span of what the mouse has been drawn over, in the text or on the page. */
export function onSelection(select) {
  const extend = (word) => select([Math.min(dragged[0], word[0]), Math.max(dragged[1], word[1])]);
  sheet.addEventListener("pointerdown", (event) => {
    if (event.button === 0 && (dragged = wordAt(event))) extend(dragged);
  });
  sheet.addEventListener("pointermove", (event) => {
    const word = dragged && wordAt(event);
    if (word) extend(word);
  });
  addEventListener("pointercancel", () => (dragged = null));
  addEventListener("pointerup", () => {
    dragged = null;
    const chosen = getSelection();
    if (chosen.isCollapsed || !textView.contains(chosen.getRangeAt(0).commonAncestorContainer)) return;
    const before = chosen.getRangeAt(0).cloneRange();
    const length = [...before.toString()].length;
    before.collapse(true);
    before.setStart(textView, 0);
    const start = shown.start + [...before.toString()].length;
    chosen.removeAllRanges();
    if (length) select([start, start + length]);
  });
}

function wordAt({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(boxes.getScreenCTM().inverse());
  return shown.words[shown.page]?.find(([, , left, top, right, bottom]) => {
    const slack = (bottom - top) / 4;
    return left - slack <= x && x <= right + slack && top - slack <= y && y <= bottom + slack;
  });
}
