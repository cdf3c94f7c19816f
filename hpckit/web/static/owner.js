import { $, html, shown, sleep, trouble } from "./dom.js";
import { listing } from "./listing.js";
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

// Each new link ends the one before, so the button makes only one until the id is typed anew.
function offerNewLinks(link) {
  const form = $("#relink"), button = $("#relink button");
  let isWaiting = false;
  form.oninput = () => (button.disabled = isWaiting);
  form.onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = isWaiting = true;
    const worker = form.worker.value.trim();
    const made = ({ token }) => `${link}&${new URLSearchParams({ worker })}#${token}`;
    $("output").textContent = "";
    $("output").textContent = await ask("token", { worker }).then(made, (error) => {
      button.disabled = false;
      return error.message;
    });
    isWaiting = false;
  };
}

function setUp({ title, url, key, files, tables }) {
  document.title = $("h1").textContent = `Owner's page: ${title}`;
  offerNewLinks(($("#link").value = `${url ?? location.origin}/?study=${key}`));
  const fetching = (name) => (event) =>
    event.detail < 2 && download(name).then(() => trouble(""), (error) => trouble(error.message));
  $("#files").append(...files.map((name) => html("button", { onclick: fetching(name) }, `Download ${name}`)));
  const listings = tables.map((described) => listing(described, ask));
  $("#tables").append(...listings.map(({ section }) => section));
  $("#owner").hidden = false;
  return listings;
}

const fact = ([name, value]) => html("div", { class: "card" }, html("dt", {}, name), html("dd", {}, shown(value)));

try {
  for (let listings; ; ) {
    const start = performance.now(), overview = await ask("overview");
    // A large study is asked less often, so that the server's time goes to its people.
    const pause = Math.max(REFRESH_SECONDS, (30 * (performance.now() - start)) / 1000);
    listings ??= setUp(overview);
    $("#facts").replaceChildren(...Object.entries(overview.facts).map(fact));
    for (const [k, table] of listings.entries()) await table.refresh(overview.tables[k]);
    await sleep(pause);
  }
} catch (error) {
  trouble(error.message);
}
