/**
 * @typedef {{type: "text", text: string}
 *   | {type: "tool_started", id: string, name: string}
 *   | {type: "tool", id: string, name: string, status: string}
 *   | {type: "value" | "restart" | "done" | "error"}} ChatEvent
 */

const log = /** @type {HTMLElement} */ (document.querySelector("#log"));
const input = /** @type {HTMLInputElement} */ (document.querySelector("input"));
const button = /** @type {HTMLButtonElement} */ (document.querySelector("button"));

/**
 * Adds a paragraph to the log. Its text is never read as HTML, since a model or a user wrote it.
 * @param {string} kind
 * @param {string} text
 */
function addLine(kind, text) {
  const line = document.createElement("p");
  line.className = kind;
  line.textContent = text;
  return log.appendChild(line);
}

/**
 * Yields the reply's events. `EventSource` cannot POST, and would send the message again if the
 * connection broke.
 * @param {string} message
 * @returns {AsyncGenerator<ChatEvent>}
 */
async function* events(message) {
  const headers = { "content-type": "application/json" };
  const response = await fetch("messages", { method: "POST", headers, body: JSON.stringify(message) });
  if (!response.ok || !response.body) {
    return;
  }

  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const blocks = (unread + piece.value).split("\n\n");
    unread = blocks.pop() ?? "";
    yield* blocks.map((block) => JSON.parse(block.slice("data:".length)));
  }
}

/**
 * Shows the reply as it comes, and returns true if it has passed its checks.
 * @param {string} message
 * @param {HTMLElement} reply
 */
async function show(message, reply) {
  /** @type {Map<string, HTMLElement>} */
  const tools = new Map();
  for await (const event of events(message)) {
    if (event.type === "text") {
      reply.append(event.text);
    } else if (event.type === "restart") {
      reply.replaceChildren();
    } else if (event.type === "tool_started") {
      tools.set(event.id, log.insertBefore(addLine("tool", `${event.name}: running`), reply));
    } else if (event.type === "tool") {
      tools.get(event.id)?.replaceChildren(`${event.name}: ${event.status}`);
    } else if (event.type === "done") {
      return true;
    }
  }
  return false;
}

input.form?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const message = input.value;
  input.value = "";
  button.disabled = true;

  addLine("user", message);
  const reply = addLine("reply", "");
  if (!(await show(message, reply).catch(() => false))) {
    reply.className = "error";
    reply.textContent = "There is no reply. Please try again.";
  }
  button.disabled = false;
});
