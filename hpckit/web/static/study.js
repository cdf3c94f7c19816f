// What both studies share: entering, the questionnaire and the completion code.

import { $, html, trouble } from "./dom.js";
import { call, Refusal, takeFragment } from "./server.js";

const query = new URLSearchParams(location.search);
const key = query.get("study") ?? "";
const tokenName = (worker) => `hpckit ${key} ${worker.normalize("NFKC").trim().toLowerCase()}`;

function sheet(...children) {
  $("#sheet")?.remove();
  $("#task").hidden = true;
  return document.body.appendChild(html("form", { id: "sheet", class: "card" }, ...children));
}

// Resolves with the first result of `send` that the server does not refuse.
function submitted(label, children, send) {
  const fault = html("p", { class: "fault", role: "alert" });
  const button = html("button", { class: "primary" }, label);
  const form = sheet(...children, fault, button);
  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      button.disabled = true;
      await send(new FormData(form)).then(resolve, (error) => (fault.textContent = error.message));
      button.disabled = false;
    };
  });
}

async function enter(about) {
  const named = ["worker", "PROLIFIC_PID", "workerId"].map((name) => query.get(name)).find(Boolean) ?? "";
  for (const token of [takeFragment(), localStorage.getItem(tokenName(named))]) {
    const state = token && (await call("state", token).catch(() => null));
    if (!state) continue;
    localStorage.setItem(tokenName(named), token);
    return { token, state };
  }

  const id = html("input", { name: "worker", value: named, required: "", maxlength: 100, autocomplete: "off" });
  const parts = [
    html("h1", {}, about.title),
    html("p", {}, about.instructions),
    about.simulated && html("p", { class: "quiet" }, "These trajectories are simulated."),
    about.needs && html("p", {}, html("strong", {}, `You need ${about.needs}.`)),
    html("label", {}, "Your id", id),
  ];
  return submitted("Begin", parts, async () => {
    const worker = id.value.trim();
    const bytes = [...crypto.getRandomValues(new Uint8Array(16))];
    const token = localStorage.getItem(tokenName(worker)) ?? bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
    localStorage.setItem(tokenName(worker), token);
    const state = await call("join", key, { worker, token });
    history.replaceState(null, "", `?${new URLSearchParams({ study: key, worker })}`);
    return { token, state };
  });
}

function field(question, place, longest) {
  const name = `q${place}`;
  if (!question.answers) return html("label", {}, question.text, html("textarea", { name, rows: 3, maxlength: longest }));
  const options = question.answers.map((answer, value) =>
    html("label", {}, html("input", { type: "radio", name, value, required: "" }), ` ${answer}`),
  );
  const [low, high] = question.ends.map((end) => html("span", { class: "quiet" }, end));
  const answers = question.scale ? html("div", { class: "scale" }, low, options, high) : options;
  return html("fieldset", {}, html("legend", {}, question.text), answers);
}

function questionnaire({ questions, longest }, ask) {
  const fields = questions.map((question, place) => field(question, place, longest));
  const done = submitted("Finish", [html("h1", {}, "A few last questions"), fields], (form) => {
    const answers = questions.map(({ name, answers }, place) => {
      const value = form.get(`q${place}`);
      return [name, answers ? answers[value] : value.replaceAll("\r\n", "\n")];
    });
    return ask("responses", { answers: Object.fromEntries(answers) });
  });
  const form = $("#sheet"), draft = `draft ${location.search}`;
  for (const [name, value] of JSON.parse(sessionStorage.getItem(draft)) ?? []) form.elements[name].value = value;
  form.oninput = () => sessionStorage.setItem(draft, JSON.stringify([...new FormData(form)]));
  return done.finally(() => sessionStorage.removeItem(draft));
}

// `setUp({about, ask, token})` gives a function that takes a state of the task to the next state.
export async function runStudy(setUp) {
  try {
    const about = await call("about", key);
    document.title = about.title;
    let { token, state } = await enter(about);
    const ask = (path, body) => call(path, token, body);
    const advance = await setUp({ about, ask, token });
    while (state.page === "task") {
      $("#sheet")?.remove();
      $("#task").hidden = false;
      state = await advance(state);
      trouble(state.repeated ? "You had already answered that, and your first answer counts." : "");
    }
    if (state.page === "questions") state = await questionnaire(state, ask);
    const code = html("p", { id: "code" }, state.code);
    sheet(html("h1", {}, "Thank you"), html("p", {}, "Everything is saved. Your completion code is:"), code);
  } catch (error) {
    sheet(html("p", { class: "fault", role: "alert" }, error.message));
    if (!(error instanceof Refusal)) throw error;
  }
}
