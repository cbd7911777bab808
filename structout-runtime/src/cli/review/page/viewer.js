// Shows a record's pages or its text, marks values on them, and lets a person select words.

import { getWords } from "./api.js";
import { byId, element } from "./dom.js";

/** @typedef {import("./api.js").Span} Span */
/** @typedef {import("./api.js").Box} Box */

/** A word is one character in a script without spaces. */
const WORDS = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[^\s\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]+/gu;
const SELECTING = "Type to find a word, or move with the arrows. Shift extends, Tab finds the next, Enter takes it, Esc goes back.";

/** @type {(a: Span, b: Span) => boolean} */
const overlap = (a, b) => a[0] < b[1] && b[0] < a[1];
/** @type {(a: Box, b: Box) => boolean} */
const touch = (a, b) => a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3];
/** @type {(text: string) => number} */
const countChars = (text) => [...text].length;

export class Viewer {
  #root = byId("viewer");
  /** @type {import("./api.js").JobRecord | undefined} */
  #record;
  /** @type {Promise<import("./api.js").Word[]>[]} */
  #words = [];
  /** @type {Span[]} */
  #others = [];
  /** @type {Span[]} */
  #current = [];
  #showsText = false;
  #zoom = 1;
  #drawings = 0;

  /** @param {(ranges: Span[]) => void} onSelect This is given no ranges if the person has given up. */
  constructor(onSelect) {
    this.onSelect = onSelect;
    byId("toggle-text").onclick = () => this.toggleText();
    byId("zoom-in").onclick = () => this.#zoomBy(1.25);
    byId("zoom-out").onclick = () => this.#zoomBy(0.8);
  }

  /**
   * @param {import("./api.js").JobRecord | undefined} record
   * @param {string} [message] What to show if there is no record.
   */
  show(record, message = "") {
    this.#record = record;
    this.#words = [];
    this.#others = (record?.evidence ?? []).filter(({ source }) => source === "input").map(({ chars }) => chars);
    this.#current = [];
    this.#layOut(message);
    this.#root.scrollTo(0, 0);
  }

  toggleText() {
    this.#showsText = !this.#showsText;
    byId("toggle-text").ariaPressed = String(this.#showsText);
    if (this.#record) this.#layOut("");
  }

  /** @param {number} direction */
  scroll(direction) {
    this.#root.scrollBy(0, 0.8 * direction * this.#root.clientHeight);
  }

  /**
   * Marks the place of the field that is being edited, and scrolls to it.
   * @param {Span[]} ranges
   * @param {boolean} isGuess True if the field has no evidence, so that this is only where to look.
   */
  highlight(ranges, isGuess = false) {
    this.#root.classList.toggle("guess", isGuess);
    this.#current = ranges;
    return this.#draw();
  }

  /**
   * Returns the first place of a text, for a value that has no evidence.
   * @param {string} text
   * @returns {Span[]}
   */
  find(text) {
    const all = this.#record?.text ?? "";
    const index = text.length > 2 ? all.indexOf(text) : -1;
    return index < 0 ? [] : [[countChars(all.slice(0, index)), countChars(all.slice(0, index + text.length))]];
  }

  /** @param {number} factor */
  #zoomBy(factor) {
    this.#zoom = Math.min(4, Math.max(0.5, this.#zoom * factor));
    this.#root.style.setProperty("--zoom", String(this.#zoom));
    return this.#draw();
  }

  /** Returns true if the pages are shown, which they are not for a value that stands on none of them. */
  #hasPages() {
    const pages = this.#record?.pages ?? [];
    const isOnPage = (/** @type {Span} */ range) => pages.some((page) => overlap(page.chars, range));
    return !this.#showsText && pages.length > 0 && this.#current.every(isOnPage);
  }

  /** @param {string} message */
  #layOut(message) {
    const record = this.#record;
    if (!record?.text) {
      this.#root.replaceChildren(element("p", {}, record ? "There is no text to show." : message));
      return;
    }
    const pages = element("div", {}, ...record.pages.map((page, index) => this.#page(record.id, page, index)));
    this.#root.replaceChildren(pages, element("pre", { hidden: true, onmouseup: () => this.#takeTextSelection() }));
    this.#draw();
  }

  /** @type {(id: number, page: import("./api.js").Page, index: number) => HTMLElement} */
  #page(id, { size }, index) {
    const image = element("img", { loading: "lazy", alt: `Page ${index + 1}`, src: `api/records/${id}/pages/${index}/image` });
    image.onerror = () => (image.alt = "This page cannot be drawn. Give the server its --password, or show the text.");
    const sheet = element("div", { className: "page" }, image, element("div", { className: "marks" }));
    sheet.style.aspectRatio = `${size[0]} / ${size[1]}`;
    sheet.onmousedown = (event) => this.#drag(event, sheet, index, size);
    return sheet;
  }

  /** @type {(id: number, page: number) => Promise<import("./api.js").Word[]>} */
  #wordsOf(id, page) {
    return (this.#words[page] ??= getWords(id, page));
  }

  async #draw() {
    const own = ++this.#drawings;
    const record = this.#record;
    const [pages, text] = /** @type {HTMLElement[]} */ ([...this.#root.children]);
    if (!record || !text) return;

    text.hidden = this.#hasPages();
    pages.hidden = !text.hidden;
    if (!text.hidden) this.#drawText(text, record.text);
    for (const [index, page] of text.hidden ? record.pages.entries() : []) {
      const marks = pages.children[index].children[1];
      const isCurrent = this.#current.some((range) => overlap(range, page.chars));
      // The words of a long document's other pages are not fetched.
      const words = isCurrent || index < 3 ? await this.#wordsOf(record.id, index) : [];
      if (own !== this.#drawings) return;

      const boxes = (/** @type {Span[]} */ ranges, /** @type {string} */ className) =>
        ranges.flatMap((range) => lines(words, range)).map((box) => place(element("div", { className }), box, page.size));
      marks.replaceChildren(...boxes(this.#others, "box"), ...boxes(this.#current, "box current"));
    }
    (text.hidden ? pages : text).querySelector(".current")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** @type {(target: HTMLElement, text: string) => void} */
  #drawText(target, text) {
    const chars = [...text];
    const others = this.#others.filter((range) => !this.#current.some((own) => overlap(own, range)));
    target.replaceChildren();
    let end = 0;
    for (const range of [...others, ...this.#current].sort((a, b) => a[0] - b[0])) {
      if (range[0] < end) continue;
      const className = this.#current.includes(range) ? "current" : "";
      target.append(chars.slice(end, range[0]).join(""), element("mark", { className }, chars.slice(...range).join("")));
      end = range[1];
    }
    target.append(chars.slice(end).join(""));
  }

  #takeTextSelection() {
    const selection = getSelection();
    if (!selection?.toString().trim()) return;
    const selected = selection.getRangeAt(0);
    const before = new Range();
    before.setStart(this.#root.children[1], 0);
    before.setEnd(selected.startContainer, selected.startOffset);
    const start = countChars(before.toString());
    this.onSelect([[start, start + countChars(selected.toString())]]);
  }

  /**
   * Selects the word that is clicked, or those that the mouse is dragged over.
   * @type {(down: MouseEvent, sheet: HTMLElement, index: number, size: [number, number]) => void}
   */
  #drag(down, sheet, index, size) {
    if (down.button !== 0 || !this.#record) return;
    // The field keeps the focus.
    down.preventDefault();
    const words = this.#wordsOf(this.#record.id, index);
    const point = (/** @type {MouseEvent} */ event) => {
      const { left, top, width } = sheet.getBoundingClientRect();
      return [event.clientX - left, event.clientY - top].map((pixels) => (pixels * size[0]) / width);
    };
    const [startX, startY] = point(down);
    /** @type {(event: MouseEvent) => Box} */
    const area = (event) => {
      const [x, y] = point(event);
      return [Math.min(startX, x), Math.min(startY, y), Math.max(startX, x), Math.max(startY, y)];
    };

    const frame = sheet.appendChild(element("div", { className: "drag" }));
    window.onmousemove = (event) => place(frame, area(event), size);
    window.onmouseup = async (event) => {
      window.onmousemove = window.onmouseup = null;
      frame.remove();
      const dragged = area(event);
      const touched = (await words).filter(([, , box]) => touch(box, dragged));
      // A frame that grazes the next line does not select it.
      const crossed = touched.filter(([, , box]) => dragged[1] <= (box[1] + box[3]) / 2 && (box[1] + box[3]) / 2 <= dragged[3]);
      const chosen = crossed.length ? crossed : touched.filter(([, , box]) => box[1] === touched[0][2][1]);
      if (chosen.length) this.onSelect(joined(chosen.map(([start, end]) => [start, end])));
    };
  }

  /** Lets the person move over the words with the keyboard, from the current field's place on. */
  selectWithKeys() {
    const words = splitWords(this.#record?.text ?? "");
    if (!words.length) return;
    let anchor = Math.max(0, words.findIndex(({ range }) => range[1] > (this.#current[0]?.[0] ?? 0)));
    let cursor = anchor;
    let typed = "";

    /** @type {() => Span[]} */
    const selected = () => [[words[Math.min(anchor, cursor)].range[0], words[Math.max(anchor, cursor)].range[1]]];
    const update = () => {
      Object.assign(byId("hint"), { hidden: false, textContent: typed ? `Finding “${typed}”. ${SELECTING}` : SELECTING });
      return this.highlight(selected());
    };
    const findFrom = (/** @type {number} */ start) => {
      const has = (/** @type {number} */ index) => words[index % words.length].text.toLowerCase().includes(typed.toLowerCase());
      const step = words.findIndex((_, step) => has(start + step));
      if (step >= 0) anchor = cursor = (start + step) % words.length;
    };

    this.#root.onkeydown = (event) => {
      if (event.key !== "Shift" && !event.metaKey && event.ctrlKey === event.altKey) event.preventDefault();
      if (event.key === "Enter" || event.key === "Escape") {
        event.stopPropagation();
        return this.onSelect(event.key === "Enter" ? selected() : []);
      } else if (event.key.startsWith("Arrow")) {
        cursor = moved(words, cursor, event.key);
        anchor = event.shiftKey ? anchor : cursor;
        typed = "";
      } else if (event.key === "Tab") {
        findFrom(cursor + 1);
      } else if (event.key === "Backspace" || (event.defaultPrevented && event.key.length === 1)) {
        typed = event.key === "Backspace" ? typed.slice(0, -1) : typed + event.key;
        findFrom(cursor);
      }
      return update();
    };
    this.#root.onblur = () => {
      this.#root.onkeydown = null;
      this.#root.classList.remove("selecting");
      byId("hint").hidden = true;
    };
    this.#root.classList.add("selecting");
    this.#root.focus();
    update();
  }
}

/** @typedef {{text: string, range: Span, line: number, column: number}} TextWord */

/** @type {(text: string) => TextWord[]} */
function splitWords(text) {
  const words = [];
  let start = 0;
  for (const [line, content] of text.split("\n").entries()) {
    let [units, column] = [0, 0];
    for (const { 0: word, index } of content.matchAll(WORDS)) {
      column += countChars(content.slice(units, index));
      units = index;
      words.push({ text: word, range: /** @type {Span} */ ([start + column, start + column + countChars(word)]), line, column });
    }
    start += countChars(content) + 1;
  }
  return words;
}

/**
 * Returns the index of the word to which an arrow key leads.
 * @type {(words: TextWord[], from: number, key: string) => number}
 */
function moved(words, from, key) {
  const step = key === "ArrowRight" || key === "ArrowDown" ? 1 : -1;
  if (key === "ArrowRight" || key === "ArrowLeft") return words[from + step] ? from + step : from;

  let best = from;
  while (words[best + step] && words[best].line === words[from].line) best += step;
  const distance = (/** @type {number} */ index) => Math.abs(words[index].column - words[from].column);
  while (words[best + step]?.line === words[best].line && distance(best + step) < distance(best)) best += step;
  return best;
}

/**
 * Joins the ranges that have nothing between them, as the characters of a Chinese word.
 * @type {(ranges: Span[]) => Span[]}
 */
function joined(ranges) {
  /** @type {Span[]} */
  const all = [];
  for (const range of ranges) {
    const last = all.at(-1);
    if (last?.[1] === range[0]) last[1] = range[1];
    else all.push(range);
  }
  return all;
}

/**
 * Returns a box around each line of the words in a range.
 * @type {(words: import("./api.js").Word[], range: Span) => Box[]}
 */
function lines(words, range) {
  /** @type {Box[]} */
  const boxes = [];
  for (const [, , box] of words.filter(([start, end]) => overlap([start, end], range))) {
    const last = boxes.at(-1);
    if (last && Math.abs(last[3] - box[3]) < (box[3] - box[1]) / 2) {
      boxes[boxes.length - 1] = [Math.min(last[0], box[0]), Math.min(last[1], box[1]), Math.max(last[2], box[2]), Math.max(last[3], box[3])];
    } else {
      boxes.push(box);
    }
  }
  return boxes;
}

/** @type {(target: HTMLElement, box: Box, size: [number, number]) => HTMLElement} */
function place(target, [left, top, right, bottom], [width, height]) {
  const share = (/** @type {number} */ part, /** @type {number} */ whole) => `${(100 * part) / whole}%`;
  Object.assign(target.style, {
    left: share(left, width),
    top: share(top, height),
    width: share(right - left, width),
    height: share(bottom - top, height),
  });
  return target;
}
