// Helpers for the page's elements. A string always becomes a text node, so no text can become markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement & {value: string, disabled: boolean}} */ (document.getElementById(id));

/**
 * Shows a message in the header.
 * @param {string} text
 */
export function say(text, isWrong = false) {
  Object.assign(byId("message"), { textContent: text, title: text, className: isWrong ? "wrong" : "" });
}

/**
 * Returns a path in which a list's items count from 1, as the form shows them.
 * @param {string} path
 */
export const countFromOne = (path) => path.replace(/\[(\d+)\]/g, (_, index) => ` ${Number(index) + 1}`);
