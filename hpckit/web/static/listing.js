// One of the owner's tables. The server searches, sorts and pages it.

import { html, shown, table } from "./dom.js";

export function listing({ name, title }, ask) {
  const view = { page: 0, search: "", sort: "", descending: false };
  let requests = 0, drawn;

  const search = html("input", { placeholder: "Search", "aria-label": `Search ${title}`, maxlength: 200 });
  const [previous, following] = ["Previous", "Next"].map((text) => html("button", {}, text));
  const [caption, count] = [html("p", { class: "quiet" }), html("span", { class: "quiet" })];
  const tools = html("div", { class: "paging" }, search, count, previous, following);
  const box = html("div", { class: "card scroll" });
  const section = html("section", { id: name, hidden: "" }, html("h2", {}, title), caption, tools, box);

  const change = (changes) => Object.assign(view, { page: 0 }, changes) && load();
  search.oninput = () => change({ search: search.value });
  previous.onclick = () => change({ page: Math.max(view.page - 1, 0) });
  following.onclick = () => change({ page: view.page + 1 });

  function draw({ columns, headings, rows, page, pages, first, found, total }) {
    const sorter = (column, k) => {
      const onclick = () => change({ sort: column, descending: view.sort === column && !view.descending });
      return html("button", { onclick }, headings[k]);
    };
    const buttons = columns.map(sorter), focused = [...box.querySelectorAll("button")].indexOf(document.activeElement);
    box.replaceChildren(table(buttons, rows));
    buttons[columns.indexOf(view.sort)]?.parentNode.setAttribute("aria-sort", view.descending ? "descending" : "ascending");
    buttons[focused]?.focus({ preventScroll: true });
    count.textContent = found ? `${shown(first + 1)} to ${shown(first + rows.length)} of ${shown(found)}` : "No row matches.";
    previous.disabled = !page;
    following.disabled = page === pages - 1;
    tools.hidden = !view.search && total < 2;
    section.hidden = !total;
  }

  async function load() {
    const request = ++requests, result = await ask(`tables/${name}?${new URLSearchParams(view)}`);
    // An answer may overtake an earlier one. Drawing the same again would undo a selection.
    if (request !== requests) return;
    view.page = result.page;
    if (drawn !== (drawn = JSON.stringify([view, result]))) draw(result);
  }

  return {
    section,
    refresh(described) {
      caption.textContent = described.caption;
      return load();
    },
  };
}
