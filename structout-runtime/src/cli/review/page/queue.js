// The list of records, its filter, and the job's progress.

import { getQueue, request } from "./api.js";
import { byId, countFromOne, element } from "./dom.js";

const PAGE_SIZE = 100;
const DRAW_SIZE = 20;
/** @type {Record<string, string>} */
export const LABELS = {
  needs_review: "Needs review",
  failed: "Failed",
  sample: "Random sample",
  accepted: "Accepted",
  confirmed: "Confirmed",
  rejected: "Rejected",
  all: "All",
  pending: "Not extracted yet",
};

export class Queue {
  /** @type {import("./api.js").Entry[]} */
  entries = [];
  /** @type {number | undefined} */
  current;
  #count = PAGE_SIZE;
  #requests = 0;
  #shown = "";

  /** @param {(id: number | undefined) => Promise<void>} open */
  constructor(open) {
    this.open = open;
    const restart = async () => {
      this.#count = PAGE_SIZE;
      await this.refresh();
      await open(this.entries[0]?.id);
    };

    const filters = Object.keys(LABELS).filter((filter) => filter !== "pending");
    byId("filter").append(...filters.map((value) => element("option", { value })));
    byId("filter").onchange = restart;
    byId("search").oninput = () => this.refresh();
    byId("search").onkeydown = (event) => event.key === "Enter" && !event.ctrlKey ? restart() : undefined;
    byId("draw").onclick = () => request("sample", DRAW_SIZE).then(restart);
    byId("more").onclick = () => {
      this.#count += PAGE_SIZE;
      return this.refresh();
    };
  }

  async refresh() {
    const own = ++this.#requests;
    const queue = await getQueue(byId("filter").value, byId("search").value, this.#count);
    // An earlier request may be answered after a later one.
    if (own !== this.#requests) return;

    this.entries = queue.entries;
    const shown = JSON.stringify([queue, byId("filter").value]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    showProgress(queue.progress);
    byId("more").hidden = this.entries.length < this.#count;
    byId("queue").replaceChildren(...this.entries.map((entry) => this.#row(entry)));
    this.#markCurrent();
  }

  /** @param {import("./api.js").Entry} entry */
  #row({ id, name, status, reason }) {
    const detail = reason && ["needs_review", "failed"].includes(status) ? countFromOne(reason) : LABELS[status];
    const onclick = () => this.open(id);
    const short = name.slice(name.lastIndexOf("/") + 1) || name;
    return element("li", { onclick, title: `${name}\n${detail}` }, element("bdi", {}, short), element("small", {}, detail));
  }

  #markCurrent() {
    const rows = [...byId("queue").children];
    rows.forEach((row, index) => (row.ariaCurrent = this.entries[index].id === this.current ? "true" : null));
  }

  /** @param {number | undefined} id */
  select(id) {
    this.current = id;
    this.#markCurrent();
    byId("queue").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  /**
   * Returns the id of the record this many places after the current one.
   * @param {number} step
   */
  async neighbour(step) {
    const index = this.entries.findIndex((entry) => entry.id === this.current) + step;
    if (index >= this.#count - 1) {
      this.#count += PAGE_SIZE;
      await this.refresh();
    }
    return this.entries[Math.max(index, 0)]?.id;
  }

  /** Refreshes the list after a decision on the current record, and returns the id of the one to check next. */
  async afterDecision() {
    const later = this.entries.slice(this.entries.findIndex((entry) => entry.id === this.current) + 1);
    await this.refresh();
    const open = this.entries.filter((entry) => !["confirmed", "rejected", "pending"].includes(entry.status));
    return (later.find((entry) => open.some(({ id }) => id === entry.id)) ?? open[0])?.id;
  }
}

/** @param {import("./api.js").Progress} progress */
function showProgress({ counts, held, sample }) {
  const all = Object.values(counts).reduce((sum, count) => sum + count, 0);
  /** @type {Record<string, number>} */
  const sizes = { ...counts, all, sample: sample.drawn };
  for (const option of byId("filter").querySelectorAll("option")) {
    option.text = `${LABELS[option.value]} (${(sizes[option.value] ?? 0).toLocaleString()})`;
  }

  const done = held - (counts.needs_review ?? 0);
  Object.assign(byId("progress"), { max: held || 1, value: held ? done : 1 });
  const pending = counts.pending ? `, and ${counts.pending.toLocaleString()} not extracted yet` : "";
  byId("progress-text").textContent = `${done.toLocaleString()} of ${held.toLocaleString()} held records checked${pending}`;

  const percent = (/** @type {number} */ share) => `${(100 * share).toFixed(1)}%`;
  byId("sample").hidden = byId("filter").value !== "sample";
  byId("sample-text").textContent = sample.interval
    ? `${sample.checked} of ${sample.drawn} checked, ${sample.wrong} wrong. At 95% confidence, ` +
      `${sample.interval.map(percent).join(" to ")} of accepted records are wrong.`
    : "Check a random sample of the accepted records to measure how many of them are wrong.";
}
