// What both studies share: entering, the questionnaire and the completion code.

import { closing } from "./closing.js";
import { $, html, next, trouble } from "./dom.js";
import { call, Refusal, takeFragment } from "./server.js";

const query = new URLSearchParams(location.search);
const key = query.get("study") ?? "";
const tokenName = (worker) => `hpckit ${key} ${worker.normalize("NFKC").trim().toLowerCase()}`;
const assignment = query.get("assignmentId");
const NOTICES = {
  repeated: "You had already answered that, and your first answer counts.",
  outdated: "That pair had been replaced in another tab, so your answer to it was not stored.",
  passed_over: "A video could not be played, so its pair was passed over. The study's owner has been told.",
  again: "Your last answer was taken back. Please answer this pair again.",
};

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

const introduction = (about) => [
  html("h1", {}, about.title),
  html("p", {}, about.instructions),
  about.simulated && html("p", { class: "quiet" }, "These trajectories are simulated."),
  about.needs && html("p", {}, html("strong", {}, `You need ${about.needs}.`)),
];

// What must happen before this person can enter, if anything.
function obstacle() {
  if (assignment === "ASSIGNMENT_ID_NOT_AVAILABLE") return "This is a preview. Accept the HIT to begin.";
  try {
    localStorage.getItem(key);
  } catch {
    if (top === self) return "To keep your place, this study needs to store data in your browser. Please allow that, and reload.";
    return html("a", { href: location.href, target: "_blank" }, "Your browser cannot keep your place in this frame. Open the study in a new tab.");
  }
}

async function enter(about) {
  const fromPlatform = query.get("PROLIFIC_PID") || query.get("workerId"), named = query.get("worker") || fromPlatform || "";
  const join = (worker, token) => call("join", key, { worker, token, query: Object.fromEntries(query) });
  for (const token of [takeFragment(), localStorage.getItem(tokenName(named))]) {
    const state = token && (await call("state", token).catch(() => null));
    if (!state) continue;
    localStorage.setItem(tokenName(named), token);
    return { token, state: assignment ? await join(named, token) : state };
  }

  const id = html("input", { name: "worker", value: named, required: "", maxlength: 100, autocomplete: "off" });
  // The platform pays this id, and opens the link with it again. A placeholder must be typed over.
  id.readOnly = named === fromPlatform && !named.includes("{");
  return submitted("Begin", [...introduction(about), html("label", {}, "Your id", id)], async () => {
    const worker = id.value.trim();
    const bytes = [...crypto.getRandomValues(new Uint8Array(16))];
    const token = localStorage.getItem(tokenName(worker)) ?? bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
    localStorage.setItem(tokenName(worker), token);
    const state = await join(worker, token);
    query.set("worker", worker);
    history.replaceState(null, "", `?${query}`);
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

// Offers it on the sheet, if the task allows it. Resolves with the state after it.
function takeBack({ retractable }, ask, onclick = null) {
  const button = html("button", { type: "button", class: "aside", onclick }, "Take back my last answer");
  if (retractable !== undefined) $("#sheet").append(button);
  return next(button, "click").then(() => ask("take-back", { number: retractable }));
}

// `setUp({about, ask, token})` gives a function that takes a state of the task to the next state.
export async function runStudy(setUp) {
  try {
    const about = await call("about", key), hindrance = obstacle();
    document.title = about.title;
    if (hindrance) return sheet(...introduction(about), html("p", {}, html("strong", {}, hindrance)));
    let { token, state } = await enter(about);
    const ask = (path, body) => call(path, token, body);
    const advance = await setUp({ about, ask, token });
    for (let isFresh = false; ; isFresh = true) {
      trouble(NOTICES[Object.keys(NOTICES).find((name) => state[name])] ?? "");
      if (state.page === "task") {
        $("#sheet")?.remove();
        $("#task").hidden = false;
        state = await advance(state);
      } else if (state.page === "questions") {
        state = await Promise.race([questionnaire(state, ask), takeBack(state, ask)]);
      } else {
        state = await takeBack(state, ask, closing(sheet(), state, assignment, isFresh));
      }
    }
  } catch (error) {
    trouble("");
    sheet(html("p", { class: "fault", role: "alert" }, error.message));
    if (!(error instanceof Refusal)) throw error;
  }
}
