// The server's requests, and the types of their answers. Ranges of a text count its characters.

/**
 * @typedef {"text" | "number" | "boolean" | "date" | "date_time" | "json"} Kind
 * @typedef {{name: string, description: string, is_optional: boolean}} Named
 * @typedef {Named & {shape: "scalar", kind: Kind, options: string[]}} ScalarField
 * @typedef {Named & {shape: "record", fields: Field[]}} RecordField
 * @typedef {Named & {shape: "list", item: Field}} ListField
 * @typedef {ScalarField | RecordField | ListField} Field
 *
 * @typedef {[number, number]} Span
 * @typedef {[number, number, number, number]} Box
 * @typedef {[start: number, end: number, box: Box]} Word
 * @typedef {{path: string, message: string}} Reason
 * @typedef {{errors: Reason[], broken_rules: Reason[], readings: Reason[]}} Checked
 * @typedef {{size: [number, number], chars: Span}} Page
 * @typedef {{id: number, name: string, status: string, reason: string | null}} Entry
 * @typedef {{drawn: number, checked: number, wrong: number, interval: [number, number] | null}} Sample
 * @typedef {{counts: Record<string, number>, held: number, sample: Sample}} Progress
 *
 * @typedef {object} JobRecord
 * @property {number} id
 * @property {string} hash
 * @property {string[]} names
 * @property {string} status
 * @property {number} revision
 * @property {{reviewer: string, at: number} | null} decision
 * @property {Reason[]} reasons
 * @property {string[]} notes
 * @property {unknown} extracted The model's value, as a draft.
 * @property {unknown} draft
 * @property {{path: string, source: string, chars: Span}[] | null} evidence
 * @property {Record<string, number> | null} confidence
 * @property {string} text
 * @property {Page[]} pages
 */

export const CONFLICT = 409;
export const INVALID = 422;

/**
 * Sends a request, which is a POST if it has a body.
 * @param {string} path
 * @param {unknown} [body]
 * @returns {Promise<{status: number, body: any}>}
 */
export async function request(path, body) {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, body === undefined ? {} : post).catch(() => {
    throw new Error("The server does not answer. Start `structout review` again, and open the address that it prints.");
  });
  if (!response.headers.get("content-type")?.includes("json")) {
    throw new Error(await response.text());
  }
  return { status: response.status, body: await response.json() };
}

/** @type {() => Promise<{name: string, reviewer: string, root: Field}>} */
export const getJob = async () => (await request("job")).body;

/** @type {(id: number) => Promise<JobRecord>} */
export const getRecord = async (id) => (await request(`records/${id}`)).body;

/** @type {(id: number, page: number) => Promise<Word[]>} */
export const getWords = async (id, page) => (await request(`records/${id}/pages/${page}/words`)).body;

/** @type {(filter: string, search: string, count: number) => Promise<{entries: Entry[], progress: Progress}>} */
export const getQueue = async (filter, search, count) =>
  (await request(`queue?${new URLSearchParams({ filter, search, count: String(count) })}`)).body;

/** @type {(draft: unknown) => Promise<Checked>} */
export const check = async (draft) => (await request("check", draft)).body;

/** @type {(id: number, kind: Kind, ranges: Span[]) => Promise<{text?: string, problem?: string}>} */
export const readSelection = async (id, kind, ranges) => (await request(`records/${id}/selection`, { kind, ranges })).body;
