// Opens records, keeps their drafts, saves decisions, and gives each action its key.

import { CONFLICT, INVALID, check, getJob, getRecord, readSelection, request } from "./api.js";
import { byId, countFromOne, element, say } from "./dom.js";
import { Form } from "./form.js";
import { LABELS, Queue } from "./queue.js";
import { Viewer } from "./viewer.js";

/** @typedef {import("./api.js").JobRecord} JobRecord */

const REFRESH_MS = 3000;
const CHECK_DELAY_MS = 120;
/** On a Mac, Option with a letter types a character. */
const IS_MAC = navigator.platform.startsWith("Mac");

window.onunhandledrejection = (event) => say(event.reason.message, true);

const job = await getJob();
const queue = new Queue(open);
const viewer = new Viewer(takeSelection);

/** @type {{record: JobRecord, form: Form} | undefined} */
let shown;
/** @type {{id: number, revision: number}[]} The decisions of this tab, for undoing them. */
const decisions = [];
let openings = 0;
let checks = 0;
let isBusy = false;

/** @type {(record: JobRecord) => string} */
const draftKey = (record) => `draft ${record.hash}`;

/** @param {number | undefined} id */
async function open(id) {
  const own = ++openings;
  const record = id === undefined ? undefined : await getRecord(id);
  if (own === openings) show(record);
}

/**
 * Shows a record, with the edits that this tab has made to it and not confirmed.
 * @param {JobRecord | undefined} record
 */
function show(record) {
  queue.select(record?.id);
  viewer.show(record, "There is nothing left to check here.");
  byId("name").textContent = record?.names.join(", ") ?? "";
  for (const id of ["confirm", "reject"]) byId(id).disabled = !record;
  for (const id of ["form", "problems", "verdict"]) byId(id).replaceChildren();
  byId("verdict").className = record?.status ?? "";
  byId("override").hidden = true;
  shown = undefined;
  if (!record) return;

  const kept = JSON.parse(sessionStorage.getItem(draftKey(record)) ?? "null");
  const isCurrent = kept?.revision === record.revision;
  showVerdict(record, isCurrent ? undefined : kept);
  /** @type {Form} */
  const form = new Form(job.root, record, isCurrent ? kept.draft : record.draft, {
    onFocus: (scalar) => {
      if (scalar.ranges.length) return viewer.highlight(scalar.ranges);
      const found = scalar.list ? [] : viewer.find(scalar.control.value);
      return viewer.highlight(found.length ? found : form.placeNear(scalar), true);
    },
    onEdit: () => {
      keepDraft(record, form.root.value());
      const own = ++checks;
      setTimeout(() => own === checks && runChecks(), CHECK_DELAY_MS);
    },
  });
  shown = { record, form };

  if (document.activeElement !== byId("filter") && !form.moveToFlagged()) form.move(1);
  runChecks();
}

/** @type {(record: JobRecord, draft: unknown) => void} */
function keepDraft(record, draft) {
  sessionStorage.setItem(draftKey(record), JSON.stringify({ revision: record.revision, draft }));
}

/**
 * Shows why a record is held, or who has decided on it.
 * @param {JobRecord} record
 * @param {{draft: unknown} | undefined} older Edits that were made before the record last changed.
 */
function showVerdict(record, older) {
  const { decision, status, reasons, notes } = record;
  const by = decision ? ` by ${decision.reviewer}, ${new Date(1000 * decision.at).toLocaleString()}` : "";
  const items = [...(decision ? [] : reasons.map(describe)), ...notes].map((text) => element("li", {}, text));
  byId("verdict").append(element("strong", {}, LABELS[status] + by), element("ul", {}, ...items));
  if (!older) return;

  const restore = () => {
    keepDraft(record, older.draft);
    show(record);
  };
  byId("verdict").append(element("button", { id: "restore", onclick: restore }, "Put back my edits"));
}

/**
 * Returns a reason with its field's name.
 * @param {import("./api.js").Reason} reason
 */
function describe({ path, message }) {
  const name = countFromOne(path).replaceAll(".", ", ").replaceAll("_", " ");
  return name ? `${name.trim()}: ${message}` : message;
}

async function runChecks() {
  const own = ++checks;
  const checked = shown && (await check(shown.form.root.value()));
  if (checked && own === checks) showChecked(checked);
}

/** @param {import("./api.js").Checked} checked */
function showChecked(checked) {
  const others = shown?.form.show(checked) ?? [];
  byId("problems").replaceChildren(...others.map((problem) => element("li", {}, describe(problem))));
  byId("override").hidden = checked.errors.length > 0 || checked.broken_rules.length === 0;
}

/** @param {import("./api.js").Span[]} ranges */
async function takeSelection(ranges) {
  const scalar = shown?.form.active;
  if (!shown || !scalar) return;
  scalar.control.focus();
  if (!ranges.length) return;

  await alone(async (id) => {
    const { text, problem } = await readSelection(id, scalar.field.kind, ranges);
    const isTaken = text !== undefined && scalar.set(text, ranges);
    say(isTaken ? "" : `The selection ${problem ?? "is none of this field's options"}.`, true);
    await viewer.highlight(ranges);
  });
}

/**
 * Does something with the record that is shown, unless something else is under way. A second press of a
 * key must not decide on a record that the person has not seen yet.
 * @param {(id: number) => Promise<void>} work
 */
async function alone(work) {
  if (isBusy) return;
  isBusy = true;
  await work(shown?.record.id ?? 0).finally(() => (isBusy = false));
}

/** @type {(id: number, revision: number, verdict: object) => Promise<JobRecord | undefined>} */
async function save(id, revision, verdict) {
  const { status, body } = await request(`records/${id}/decision`, { revision, ...verdict });
  if (status === INVALID) {
    showChecked(body);
    shown?.form.move(1, ({ control }) => control.ariaInvalid === "true");
    say(body.errors.length ? "Not saved: a field is not valid." : "Not saved: a rule is broken. Correct it, or confirm anyway.", true);
  } else if (status === CONFLICT) {
    show(body);
    say("Not saved: this record has changed in another tab or run. It is now shown as it is.", true);
  } else {
    return body;
  }
  return undefined;
}

/** @param {{action: "confirm" | "reject", despite_rules?: boolean}} verdict */
async function decide(verdict) {
  if (!shown) return;
  const { record, form } = shown;
  const saved = await save(record.id, record.revision, { ...verdict, draft: form.root.value() });
  if (!saved) return;

  // A rejection does not store the edits, and undoing it brings them back.
  if (verdict.action === "confirm") sessionStorage.removeItem(draftKey(record));
  decisions.push({ id: saved.id, revision: saved.revision });
  say(`${LABELS[saved.status]}: ${saved.names[0] ?? ""}`);
  await open(await queue.afterDecision());
}

async function undo() {
  const target = shown?.record.decision ? shown.record : decisions.at(-1);
  if (!target) return say("There is no decision to undo.");
  const index = decisions.map(({ id }) => id).lastIndexOf(target.id);
  const before = await getRecord(target.id);
  const saved = await save(target.id, target.revision, { action: "undo" });
  if (index >= 0) decisions.splice(index, 1);
  if (!saved) return;

  // The person's edits come back as a draft, so that undoing loses no typing.
  const edits = before.status === "confirmed" ? before : JSON.parse(sessionStorage.getItem(draftKey(saved)) ?? "null");
  if (edits && !saved.decision) keepDraft(saved, edits.draft);
  decisions.filter(({ id }) => id === saved.id).forEach((earlier) => (earlier.revision = saved.revision));
  await queue.refresh();
  show(saved);
  say(`Undone: ${saved.names[0] ?? ""}`);
}

function discardEdits() {
  if (!shown) return;
  sessionStorage.removeItem(draftKey(shown.record));
  show(shown.record);
}

/** @param {number} step */
async function go(step) {
  const id = await queue.neighbour(step);
  if (id !== undefined) await open(id);
}

const confirmRecord = (despite_rules = false) => alone(() => decide({ action: "confirm", despite_rules }));
/** @type {Record<string, () => unknown>} The actions of the letters, which are pressed with Alt. */
const ACTIONS = {
  a: () => shown?.form.addItem(),
  h: () => /** @type {HTMLDialogElement} */ (document.querySelector("dialog")).showModal(),
  j: () => go(1),
  k: () => go(-1),
  n: () => shown?.form.moveToFlagged(),
  q: () => byId("filter").focus(),
  r: () => alone(() => decide({ action: "reject" })),
  s: () => viewer.selectWithKeys(),
  t: () => viewer.toggleText(),
  u: discardEdits,
  x: () => shown?.form.removeItem(),
  z: () => alone(undo),
};

/** @type {(event: KeyboardEvent) => (() => unknown) | undefined} */
function actionOf({ key, code, altKey, ctrlKey, metaKey, shiftKey, repeat, target }) {
  if (key === "Enter" && (ctrlKey || metaKey)) return () => repeat || confirmRecord(shiftKey);
  if (IS_MAC ? ctrlKey : altKey && !ctrlKey) {
    // A layout without Latin letters is known by the key's place.
    const letter = (/^[a-z]$/i.test(key) ? key : code.replace("Key", "")).toLowerCase();
    return repeat && "rzx".includes(letter) ? () => {} : ACTIONS[letter];
  }
  if (key === "PageDown" || key === "PageUp") return () => viewer.scroll(key === "PageDown" ? 1 : -1);
  if (key === "Enter" && target === byId("filter")) return () => shown?.form.move(1);

  if (!(target instanceof HTMLElement && target.matches(".control:not(textarea)"))) return undefined;
  if (key === "Enter") return () => shown?.form.move(shiftKey ? -1 : 1);
  const isArrow = (key === "ArrowDown" || key === "ArrowUp") && target instanceof HTMLInputElement;
  return isArrow ? () => shown?.form.moveInColumn(key === "ArrowDown" ? 1 : -1) : undefined;
}

window.onkeydown = (event) => {
  const action = event.isComposing || document.querySelector("dialog[open]") ? undefined : actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
};
byId("confirm").onclick = () => confirmRecord();
byId("override").onclick = () => confirmRecord(true);
byId("reject").onclick = ACTIONS.r;
byId("undo").onclick = ACTIONS.z;
byId("show-keys").onclick = ACTIONS.h;
for (const key of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-key]"))) {
  key.textContent = `${IS_MAC ? "Ctrl" : "Alt"} ${key.dataset.key?.toUpperCase()}`;
}
byId("job").textContent = job.name;
byId("reviewer").textContent = job.reviewer;
document.title = `Review ${job.name}`;

await queue.refresh();
await open(queue.entries[0]?.id);
// `extract` may still be adding records.
setInterval(async () => {
  if (document.hidden || isBusy) return;
  await queue.refresh();
  const first = queue.entries.find(({ status }) => status === "needs_review");
  if (!shown && first) await open(first.id);
}, REFRESH_MS);
