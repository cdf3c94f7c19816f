import { densityChart } from "./density.js";
import { $, html, next, sleep } from "./dom.js";
import { hidePreview, keyframeButtons } from "./keyframes.js";
import { Library } from "./library.js";
import { Player } from "./player.js";
import { runStudy } from "./study.js";

const KEYS = { ArrowLeft: "left", ArrowDown: "tie", ArrowRight: "right" };
const STEPS = { ArrowLeft: -0.1, ArrowDown: -0.1, ArrowRight: 0.1, ArrowUp: 0.1 };
const MOST_STEPS = 40;
// Without this pause, the second half of a double click would answer the next pair.
const DEAF_SECONDS = 0.5;
const choices = [...$("#choices").children];
const isShortcut = (event) => event.altKey || event.ctrlKey || event.metaKey;

// Counts while the page is visible, and goes on when it is opened again.
function stopwatch(name) {
  const [before, kept] = JSON.parse(localStorage.getItem("stopwatch")) ?? [];
  let seconds = before === name ? kept : 0;
  let since = document.hidden ? null : performance.now();
  const lap = () => {
    seconds += since === null ? 0 : (performance.now() - since) / 1000;
    since = document.hidden ? null : performance.now();
    localStorage.setItem("stopwatch", JSON.stringify([name, seconds]));
  };
  document.onvisibilitychange = onpagehide = lap;
  return () => {
    lap();
    document.onvisibilitychange = onpagehide = null;
    return Math.round(1000 * seconds) / 1000;
  };
}

function showCharts(features, sides) {
  const wanted = new Set([...sides.map((side) => side.outlying), $("#feature").value]);
  const names = [...wanted].filter((name) => Object.hasOwn(features, name));
  $("#charts").replaceChildren(...names.map((name) => densityChart(name, features[name], sides)));
}

function showStepper({ step, steps = 0 }) {
  const count = steps > 1 ? Math.min(steps, MOST_STEPS) : 0, current = Math.floor((step * count) / steps);
  const item = (_, k) => html("li", k === current ? { "aria-current": "step" } : { class: k < current ? "done" : "" });
  $("#stepper").replaceChildren(...Array.from({ length: count }, item));
}

function showPair(state, players, features) {
  const { collisions, shared } = keyframeButtons(state.sides, players);
  // If a pair is replaced under someone's hands, their keys stay aimed at the player.
  document.activeElement.closest("section, #between")?.focus();
  [$("#left"), $("#right")].forEach((section, k) =>
    section.replaceChildren(...players[k].parts, html("div", { class: "collisions" }, collisions[k])),
  );
  $("#shared").replaceChildren(...shared);
  $("#both").onclick = () => {
    const isPlaying = players.some((player) => !player.screen.paused && !player.isLooping);
    for (const player of players) isPlaying ? player.pause() : player.play(0);
  };
  $("#feature").onchange = () => showCharts(features, state.sides);
  for (const [id, aimedAt] of [["#left", [players[0]]], ["#right", [players[1]]], ["#between", players]]) {
    $(id).onkeydown = (event) => {
      if (!(event.key in STEPS) || isShortcut(event)) return;
      event.preventDefault();
      for (const player of aimedAt) player.step(STEPS[event.key]);
    };
  }
  showCharts(features, state.sides);
  showStepper(state);
  $("#task").dataset.number = state.number;
}

function chosen() {
  return new Promise((resolve) => {
    for (const button of choices) {
      button.disabled = false;
      button.onclick = (event) => event.detail < 2 && resolve(button.dataset.winner);
    }
  });
}

async function showMessage({ message, rest }) {
  const dialog = $("#message"), [title, text, button] = dialog.children;
  title.textContent = rest ? "Take a break" : "Well done";
  text.textContent = message;
  button.onclick = (event) => event.detail < 2 && dialog.close();
  dialog.showModal();
  await next(dialog, "close");
}

// Once a person has clicked a player or the menu, the arrow keys are aimed at it and never answer.
addEventListener("keydown", (event) => {
  if ($("#task").hidden || $("#message").open || isShortcut(event)) return;
  if (event.key === "Escape") return document.activeElement.blur();
  const buttons = { " ": event.target.matches("button, select") ? null : $("#both") };
  if (!event.target.closest("section, #between, select")) {
    for (const [key, winner] of Object.entries(KEYS)) buttons[key] = $(`[data-winner=${winner}]`);
    buttons.Backspace = $("#back");
  }
  if (!buttons[event.key]) return;
  event.preventDefault();
  if (!event.repeat) buttons[event.key].click();
});

// Shows a pair until it is answered, the last answer is taken back, or a video fails. Resolves
// with the request that says so, as `[path, body]`.
async function compare(state, library, features) {
  const positions = state.sides.map((side) => side.position);
  const unplayed = (failing) => ["unplayed", { positions: failing }];
  const pair = await Promise.all(positions.map((position) => library.media(position)));
  if (pair.includes(null)) return unplayed(positions.filter((_, k) => !pair[k]));

  const players = pair.map((media) => new Player(media, pair)), ending = new AbortController();
  const scans = positions.map((position) => library.isDamaged(position, ending.signal));
  let stop;
  const answered = async () => {
    await Promise.all(players.map((player) => player.loaded));
    if (ending.signal.aborted) return;
    showPair(state, players, features);
    stop = stopwatch(`${location.search} ${state.number} ${positions} ${state.again}`);
    for (const player of players) player.play(0);
    await sleep(DEAF_SECONDS);
    $("#checking").hidden = ending.signal.aborted;
    const isDamaged = await Promise.all(scans);
    if (ending.signal.aborted) return;
    if (isDamaged.includes(true)) return unplayed(positions.filter((_, k) => isDamaged[k]));
    $("#checking").hidden = true;
    return ["answer", { number: state.number, positions, winner: await chosen(), seconds: stop() }];
  };
  const takenBack = new Promise((resolve) => {
    $("#back").disabled = state.retractable === undefined;
    $("#back").onclick = () => resolve(["take-back", { number: state.retractable }]);
  });
  const failures = players.map((player, k) => player.failed.then(() => unplayed([positions[k]])));
  try {
    return await Promise.race([answered(), takenBack, ...failures]);
  } finally {
    ending.abort();
    stop?.();
    for (const button of [...choices, $("#back")]) button.disabled = true;
    $("#checking").hidden = true;
    hidePreview();
    for (const player of players) player.close();
  }
}

runStudy(async ({ ask }) => {
  const features = await ask("features"), library = new Library(ask);
  const options = Object.entries(features).map(([value, { title }]) => html("option", { value }, title));
  $("#feature").append(html("option", { value: "" }, "Show another feature"), ...options);
  $("#feature").hidden = !options.length;

  return async (state) => {
    let [path, body] = await compare(state, library, features);
    if (path === "unplayed") {
      // A broken connection looks like damage, so the pair is fetched and tried once more.
      for (const { position } of state.sides) library.forget(position);
      [path, body] = await compare(state, library, features);
    }
    if (path !== "unplayed") document.activeElement.blur();
    const after = await ask(path, body);
    if (after.message) await showMessage(after);
    return after;
  };
});
