import { $, html, shown, sleep, table, trouble } from "./dom.js";
import { call, takeFragment } from "./server.js";

const REFRESH_SECONDS = 3;
const secret = takeFragment() || (sessionStorage.getItem("owner") ?? "");
sessionStorage.setItem("owner", secret);
const ask = (path, body) => call(`owner/${path}`, secret, body);

async function download(name) {
  const address = URL.createObjectURL(await ask(`files/${name}`));
  html("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

function setUp({ title, url, key, files, tables }) {
  document.title = $("h1").textContent = `Owner's page: ${title}`;
  const link = `${url ?? location.origin}/?study=${key}`;
  $("#link").value = link;
  const fetching = (name) => () => download(name).then(() => trouble(""), (error) => trouble(error.message));
  $("#files").append(...files.map((name) => html("button", { onclick: fetching(name) }, `Download ${name}`)));
  const parts = (own) => [html("h2", {}, own.title), html("p", { class: "quiet" }), html("div", { class: "card scroll" })];
  $("#tables").append(...tables.map((own) => html("section", {}, parts(own))));
  $("#relink").onsubmit = async (event) => {
    event.preventDefault();
    const worker = event.target.worker.value.trim();
    const made = ({ token }) => `${link}&${new URLSearchParams({ worker })}#${token}`;
    $("output").textContent = await ask("token", { worker }).then(made, (error) => error.message);
  };
  $("#owner").hidden = false;
}

function show({ facts, tables }) {
  const fact = ([name, value]) => html("div", { class: "card" }, html("dt", {}, name), html("dd", {}, shown(value)));
  $("#facts").replaceChildren(...Object.entries(facts).map(fact));
  tables.forEach(({ caption, columns, rows }, k) => {
    const [, text, box] = $("#tables").children[k].children;
    text.textContent = rows.length ? caption : "Nothing yet.";
    box.hidden = !rows.length;
    box.replaceChildren(table(columns, rows));
  });
}

try {
  for (let before; ; ) {
    const start = performance.now(), overview = await ask("overview");
    if (!before) setUp(overview);
    if (before !== (before = JSON.stringify(overview))) show(overview);
    // A large study is asked less often, so that the server's time goes to its people.
    await sleep(Math.max(REFRESH_SECONDS, (30 * (performance.now() - start)) / 1000));
  }
} catch (error) {
  trouble(error.message);
}
