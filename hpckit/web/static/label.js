import { densityChart } from "./density.js";
import { $, html, next, sleep } from "./dom.js";
import { hidePreview, keyframeButtons } from "./keyframes.js";
import { Player } from "./player.js";
import { Refusal } from "./server.js";
import { runStudy } from "./study.js";

const KEYS = { ArrowLeft: "left", ArrowDown: "tie", ArrowRight: "right" };
const KEPT_MEDIA = 40, MOST_STEPS = 40;
// Without this pause, the second half of a double click would answer the next pair.
const DEAF_SECONDS = 0.5;
const choices = [...$("#choices").children];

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
  [$("#left"), $("#right")].forEach((section, k) =>
    section.replaceChildren(...players[k].parts, html("div", { class: "collisions" }, collisions[k])),
  );
  $("#shared").replaceChildren(...shared);
  $("#both").onclick = () => {
    const isPlaying = players.some((player) => !player.screen.paused && !player.isLooping);
    for (const player of players) isPlaying ? player.pause() : player.play(0);
  };
  $("#feature").onchange = () => {
    $("#feature").blur();
    showCharts(features, state.sides);
  };
  showCharts(features, state.sides);
  showStepper(state);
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

addEventListener("keydown", (event) => {
  const isBusy = $("#task").hidden || $("#message").open || event.target.matches("select, input:focus-visible");
  if (isBusy || event.altKey || event.ctrlKey || event.metaKey) return;
  const button = event.key === " " ? $("#both") : choices.find((own) => own.dataset.winner === KEYS[event.key]);
  if (!button || (event.key === " " && event.target.matches("button"))) return;
  event.preventDefault();
  if (!event.repeat) button.click();
});
// Or the keys would go to whatever was clicked last.
addEventListener("pointerup", (event) => event.target.closest("#task :is(button, input)")?.blur());

runStudy(async ({ ask }) => {
  const features = await ask("features"), cache = new Map();
  const options = Object.entries(features).map(([value, { title }]) => html("option", { value }, title));
  $("#feature").append(html("option", { value: "" }, "Show another feature"), ...options);
  $("#feature").hidden = !options.length;

  function mediaOf({ position }) {
    if (!cache.has(position)) cache.set(position, ask(`media/${position}`));
    const media = cache.get(position);
    if (cache.size > KEPT_MEDIA) cache.delete(cache.keys().next().value);
    return media;
  }

  return async (state) => {
    for (const button of choices) button.disabled = true;
    const pair = await Promise.all(state.sides.map(mediaOf));
    const players = pair.map((media) => new Player(media, pair));
    const unplayed = async (k) => {
      await ask("unplayed", { position: state.sides[k].position });
      throw new Refusal(415, "This browser cannot play a video. Try another, or tell the study's owner.");
    };
    await Promise.all(players.map((player, k) => player.loaded.catch(() => unplayed(k))));
    showPair(state, players, features);
    $("#task").dataset.number = state.number;

    const stop = stopwatch(`${location.search} ${state.number}`);
    for (const player of players) player.play();
    await sleep(DEAF_SECONDS);
    const winner = await chosen(), seconds = stop();
    for (const button of choices) button.disabled = true;
    hidePreview();
    for (const player of players) player.close();

    const after = await ask("answer", { number: state.number, winner, seconds });
    if (after.message) await showMessage(after);
    return after;
  };
});
