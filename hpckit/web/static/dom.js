// Strings only ever become text nodes here, so nobody's text can become markup.

export const $ = (selector) => document.querySelector(selector);

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

export const next = (target, event) =>
  new Promise((resolve) => target.addEventListener(event, resolve, { once: true }));

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function shown(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return value ?? "";
  const digits = Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return value.toLocaleString("en", digits);
}

export function table(headings, rows) {
  const kinds = headings.map((_, k) => (rows.some((row) => typeof row[k] === "number") ? "number" : ""));
  const line = (tag, cells) => html("tr", {}, cells.map((cell, k) => html(tag, { class: kinds[k] }, cell)));
  const body = rows.map((row) => line("td", row.map(shown)));
  return html("table", {}, html("thead", {}, line("th", headings)), html("tbody", {}, body));
}

export function trouble(message) {
  Object.assign($("#trouble"), { textContent: message, hidden: !message });
}
