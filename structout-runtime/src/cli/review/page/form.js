// The form of one record. It is a tree of parts like its schema, and each part keeps its own evidence, so
// that this stays with a row when another is removed.

import { byId, element } from "./dom.js";

/** @typedef {import("./api.js").Field} Field */
/** @typedef {Scalar | Group | List} Part */
/**
 * What the parts of one form share. The maps are by the paths in the model's value.
 * @typedef {object} Context
 * @property {Map<string, import("./api.js").Span>} places
 * @property {Map<string, string[]>} reasons
 * @property {Record<string, number>} confidence
 * @property {(scalar: Scalar) => void} onFocus
 * @property {() => void} onEdit
 */
/** @typedef {{value: any, extracted: any, path: string, list?: List}} Start */

let controlCount = 0;

/** @type {(path: string, name: string) => string} */
const join = (path, name) => (path ? `${path}.${name}` : name);
/** @type {(field: Field) => string} */
const labelOf = (field) => field.name.replaceAll("_", " ");

/** @type {(field: Field, start: Start, context: Context) => Part} */
function partOf(field, start, context) {
  if (field.shape === "scalar") return new Scalar(field, start, context);
  return field.shape === "record" ? new Group(field, start, context) : new List(field, start, context);
}

/**
 * @param {import("./api.js").ScalarField} field
 * @returns {HTMLElement & {value: string}}
 */
function controlOf({ kind, options }) {
  const choices = kind === "boolean" ? ["true", "false"] : options;
  /** @type {Node[]} */
  const items = ["", ...choices].map((value) => new Option(value, value));
  if (choices.length) return element("select", {}, ...items);
  if (kind === "json") return element("textarea", { rows: 3, spellcheck: false });
  const placeholder = { date: "YYYY-MM-DD", date_time: "YYYY-MM-DDThh:mm:ssZ", text: "", number: "", boolean: "" }[kind];
  return element("input", { placeholder, autocomplete: "off", spellcheck: false, dir: "auto" });
}

export class Scalar {
  note = element("div", { className: "note" });

  /**
   * @param {import("./api.js").ScalarField} field
   * @param {Start} start
   * @param {Context} context
   */
  constructor(field, { value = null, extracted = null, path, list }, context) {
    this.field = field;
    this.list = list;
    this.context = context;
    this.extracted = extracted;
    this.current = value;
    const place = value === extracted ? context.places.get(path) : undefined;
    this.ranges = place ? [place] : [];
    this.reasons = context.reasons.get(path) ?? [];
    this.confidence = context.confidence[path];

    // A line of an input would lose a text's line breaks.
    const hasLines = field.kind === "text" && String(value).includes("\n");
    /** @type {HTMLElement & {value: string}} */
    this.control = hasLines ? element("textarea", { rows: 3 }) : controlOf(field);
    Object.assign(this.control, { id: `control-${controlCount++}`, ariaLabel: labelOf(field), value: value ?? "" });
    this.control.className = `control ${field.kind}`;
    this.control.onfocus = () => context.onFocus(this);
    this.control.oninput = () => this.set(this.control.value, []);
  }

  /**
   * Returns false, and changes nothing, if the text is none of the field's options.
   * @type {(text: string, ranges: import("./api.js").Span[]) => boolean}
   */
  set(text, ranges) {
    const options = this.control instanceof HTMLSelectElement ? [...this.control.options].map(({ value }) => value) : [text];
    const option = options.find((own) => own === text) ?? options.find((own) => own.toLowerCase() === text.toLowerCase());
    if (option === undefined) return false;

    if (this.control.value !== option) this.control.value = option;
    const typed = this.control.value;
    this.current = typed.trim() === "" ? null : this.field.kind === "boolean" ? typed === "true" : typed;
    this.ranges = ranges;
    this.context.onEdit();
    return true;
  }

  value() {
    return this.current;
  }

  /** @type {(path: string, into: Map<string, Scalar>) => void} */
  collect(path, into) {
    into.set(path, this);
  }

  /** @type {(problems: string[], reading: string | undefined) => void} */
  annotate(problems, reading) {
    const isEdited = this.current !== this.extracted;
    const reasons = isEdited ? [] : this.reasons;
    this.control.classList.toggle("edited", isEdited);
    this.control.classList.toggle("doubtful", reasons.length > 0);
    this.control.ariaInvalid = String(problems.length > 0);
    this.control.title = this.control.value;
    this.note.className = `note ${problems.length ? "wrong" : reading ? "reading" : ""}`;
    const problem = this.current === null && !this.field.is_optional ? "is needed" : problems.join("; ");
    this.note.textContent = problems.length ? problem : reading ? `read as ${reading}` : reasons.join("; ");
  }

  /** @returns {HTMLElement} */
  render() {
    if (!this.field.name) return element("div", {}, this.control, this.note);
    const label = element("label", { htmlFor: this.control.id, title: this.field.description }, labelOf(this.field));
    const percent = this.confidence === undefined ? "" : `${Math.floor(100 * this.confidence)}%`;
    const confidence = element("span", { className: "confidence", title: "The model's confidence" }, percent);
    return element("div", { className: "field" }, label, this.control, confidence, this.note);
  }
}

class Group {
  /**
   * @param {import("./api.js").RecordField} field
   * @param {Start} start
   * @param {Context} context
   */
  constructor(field, { value, extracted, path, list }, context) {
    this.field = field;
    this.original = value;
    /** @type {Part[]} */
    this.parts = field.fields.map((own) => {
      const member = (/** @type {any} */ record) => (record && Object.hasOwn(record, own.name) ? record[own.name] : null);
      return partOf(own, { value: member(value), extracted: member(extracted), path: join(path, own.name), list }, context);
    });
  }

  /** @returns {unknown} */
  value() {
    // A property that the model has left out stays out, so that a record with no edit is saved as it was.
    const staysOut = (/** @type {any[]} */ [name, value]) => value === null && this.original != null && !Object.hasOwn(this.original, name);
    const members = this.parts.map((part) => [part.field.name, part.value()]).filter((member) => !staysOut(member));
    const isBlank = (/** @type {any} */ value) => value === null || (typeof value === "object" && Object.values(value).every(isBlank));
    const record = { ...this.original, ...Object.fromEntries(members) };
    // A record that has been emptied stands for null, unless it was there and empty at the start.
    const wasBlank = this.original != null && isBlank(this.original);
    return this.field.is_optional && isBlank(record) && !wasBlank ? null : record;
  }

  /** @type {(path: string, into: Map<string, Scalar>) => void} */
  collect(path, into) {
    this.parts.forEach((part) => part.collect(join(path, part.field.name), into));
  }

  /** @returns {HTMLElement} */
  render() {
    const parts = this.parts.map((part) => part.render());
    return this.field.name ? element("fieldset", {}, element("legend", {}, labelOf(this.field)), ...parts) : element("div", {}, ...parts);
  }
}

class List {
  /** @type {{part: Part, view: HTMLElement}[]} */
  rows = [];
  legend = element("legend");
  totals = element("tr");

  /**
   * @param {import("./api.js").ListField} field
   * @param {Start} start
   * @param {Context} context
   */
  constructor(field, { value, extracted, path }, context) {
    this.field = field;
    this.context = context;
    this.wasNull = value == null;
    const { item } = field;
    /** The fields of the items, if these are shown as a table's rows. */
    this.columns = item.shape === "record" && item.fields.every((own) => own.shape === "scalar") ? item.fields : undefined;
    this.body = element(this.columns ? "tbody" : "div");
    this.addButton = element("button", { className: "add", onclick: () => this.add(this.rows.length) }, "Add an item");

    for (const [index, own] of (Array.isArray(value) ? value : []).entries()) {
      this.#insert(index, { value: own, extracted: extracted?.[index], path: `${path}[${index}]` });
    }
  }

  /** @type {(index: number, start: Start) => {part: Part, view: HTMLElement}} */
  #insert(index, start) {
    const part = partOf(this.field.item, { ...start, list: this }, this.context);
    const remove = element("button", { className: "remove", tabIndex: -1, ariaLabel: "Remove this item" }, "×");
    const cell = (/** @type {Part} */ own) => element("td", {}, ...(own instanceof Scalar ? [own.control, own.note] : []));
    const view = this.columns && part instanceof Group
      ? element("tr", {}, element("td", { className: "row" }), ...part.parts.map(cell), element("td", { className: "row" }, remove))
      : element("div", { className: "item" }, part.render(), remove);

    const row = { part, view };
    remove.onclick = () => this.remove(this.rows.indexOf(row));
    this.body.insertBefore(view, this.rows[index]?.view ?? null);
    this.rows.splice(index, 0, row);
    return row;
  }

  /** @param {number} index */
  add(index) {
    // No path of the model's value is like this one, so the new item has no evidence.
    this.#insert(index, { value: null, extracted: null, path: "[]" });
    this.context.onEdit();
    this.#focus(index);
  }

  /** @param {number} index */
  remove(index) {
    this.rows.splice(index, 1)[0].view.remove();
    this.context.onEdit();
    this.#focus(Math.min(index, this.rows.length - 1));
  }

  /** @param {number} index */
  #focus(index) {
    /** @type {HTMLElement} */ (this.rows[index]?.view.querySelector(".control") ?? this.addButton).focus();
  }

  /** @param {Scalar} scalar */
  rowOf(scalar) {
    return this.rows.findIndex(({ view }) => view.contains(scalar.control));
  }

  /** @returns {unknown} */
  value() {
    const isNull = this.wasNull && this.field.is_optional && !this.rows.length;
    return isNull ? null : this.rows.map(({ part }) => part.value());
  }

  /** @type {(path: string, into: Map<string, Scalar>) => void} */
  collect(path, into) {
    this.rows.forEach(({ part }, index) => part.collect(`${path}[${index}]`, into));
    this.legend.textContent = `${labelOf(this.field) || "items"} (${this.rows.length})`;
    if (!this.columns) return;

    this.rows.forEach(({ view }, index) => (view.children[0].textContent = String(index + 1)));
    const total = (/** @type {Field} */ { name }) => sum(this.rows.map((_, index) => into.get(`${path}[${index}].${name}`)?.current));
    const cells = this.columns.map((own) => element("td", { className: "number" }, "kind" in own && own.kind === "number" ? total(own) : ""));
    this.totals.replaceChildren(element("td", { title: "Sum" }, "Σ"), ...cells, element("td"));
    this.totals.hidden = cells.every((cell) => !cell.textContent);
  }

  /** @returns {HTMLElement} */
  render() {
    const heading = (/** @type {Field} */ own) => element("th", { className: "kind" in own ? own.kind : "", title: own.description }, labelOf(own));
    const head = this.columns && element("thead", {}, element("tr", {}, element("th"), ...this.columns.map(heading), element("th")));
    const items = head ? element("table", {}, head, this.body, element("tfoot", {}, this.totals)) : this.body;
    return element("fieldset", {}, this.legend, items, this.addButton);
  }
}

/**
 * Returns the sum of a column, with as many decimals as its numbers have. It is empty if one is being typed.
 * @type {(texts: (string | null | undefined)[]) => string}
 */
function sum(texts) {
  const numbers = texts.filter((text) => text != null);
  const places = numbers.reduce((most, text) => Math.max(most, String(text).split(".")[1]?.length ?? 0), 0);
  const total = numbers.reduce((all, text) => all + Number(text), 0);
  return numbers.length && Number.isFinite(total) ? total.toFixed(Math.min(places, 8)) : "";
}

export class Form {
  /** @type {Scalar | undefined} The field that has the focus, or had it last. */
  active;
  /** @type {Map<string, Scalar>} The fields by their paths as they are now. */
  scalars = new Map();

  /**
   * @param {Field} root
   * @param {import("./api.js").JobRecord} record
   * @param {unknown} draft
   * @param {{onFocus: (scalar: Scalar) => void, onEdit: () => void}} listeners
   */
  constructor(root, record, draft, { onFocus, onEdit }) {
    const evidence = (record.evidence ?? []).filter(({ source }) => source === "input");
    /** @type {Context} */
    const context = {
      places: new Map(evidence.map(({ path, chars }) => [path, chars])),
      reasons: new Map(),
      confidence: Object.assign(Object.create(null), record.confidence),
      onFocus: (scalar) => {
        this.active?.control.classList.remove("active");
        this.active = scalar;
        scalar.control.classList.add("active");
        onFocus(scalar);
      },
      onEdit: () => {
        this.#collect();
        onEdit();
      },
    };
    for (const { path, message } of record.decision ? [] : record.reasons) {
      context.reasons.set(path, [...(context.reasons.get(path) ?? []), message]);
    }

    this.root = partOf(root, { value: draft, extracted: record.extracted, path: "" }, context);
    byId("form").replaceChildren(this.root.render());
    byId("form").scrollTo(0, 0);
    this.#collect();
    this.show({ errors: [], broken_rules: [], readings: [] });
  }

  #collect() {
    this.scalars.clear();
    this.root.collect("", this.scalars);
  }

  /**
   * Shows each problem at its field, and returns those that have none.
   * @param {import("./api.js").Checked} checked
   */
  show({ errors, broken_rules, readings }) {
    const problems = [...errors, ...broken_rules];
    for (const [path, scalar] of this.scalars) {
      const own = problems.filter((problem) => problem.path === path).map(({ message }) => message);
      scalar.annotate(own, readings.find((reading) => reading.path === path)?.message);
    }
    return problems.filter(({ path }) => !this.scalars.has(path));
  }

  /**
   * Moves the focus to the next field in a direction that passes a test, and returns true if there is one.
   * @type {(step: number, test?: (scalar: Scalar) => boolean) => boolean}
   */
  move(step, test = () => true) {
    const all = [...this.scalars.values()];
    if (step < 0) all.reverse();
    const start = this.active ? all.indexOf(this.active) + 1 : 0;
    const next = [...all.slice(start), ...all.slice(0, start)].find(test);
    next?.control.focus();
    if (next?.control instanceof HTMLInputElement) next.control.select();
    return Boolean(next);
  }

  /**
   * Returns the place of the nearest field that has one, in the same row of a list if there is such a field.
   * @param {Scalar} scalar
   */
  placeNear(scalar) {
    const all = [...this.scalars.values()];
    const index = all.indexOf(scalar);
    const placed = [...all.slice(0, index).reverse(), ...all.slice(index)].filter(({ ranges }) => ranges.length);
    const row = scalar.list?.rows[scalar.list.rowOf(scalar)]?.view;
    return (placed.find(({ control }) => row?.contains(control)) ?? placed[0])?.ranges ?? [];
  }

  moveToFlagged() {
    return this.move(1, ({ control }) => control.matches(".doubtful, [aria-invalid=true]"));
  }

  /** @param {number} step */
  moveInColumn(step) {
    const { list, field } = this.active ?? {};
    return this.move(step, (scalar) => scalar.list === list && (!list || scalar.field === field));
  }

  /** Adds an item after the one that has the focus, or else to the first list. */
  addItem() {
    if (this.active?.list && this.active.control.isConnected) this.active.list.add(this.active.list.rowOf(this.active) + 1);
    else if (document.activeElement?.matches(".add")) /** @type {HTMLElement} */ (document.activeElement).click();
    else /** @type {HTMLElement | null} */ (byId("form").querySelector(".add"))?.click();
  }

  removeItem() {
    if (this.active?.control.isConnected) this.active.list?.remove(this.active.list.rowOf(this.active));
  }
}
