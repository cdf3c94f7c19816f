// The server flies the quadrotor. This page draws what it is told, and sends the controls.

import { input, isFirePressed } from "./controls.js";
import { $, html, sleep, table } from "./dom.js";
import { scene } from "./scene.js";
import { runStudy } from "./study.js";

const TUTORIALS = [
  "Try the thrust alone: move up and down, and come to a stop. Nothing is scored.",
  "Now add roll. Tilt to speed up sideways, and tilt back to slow down. Nothing is scored.",
];
const LANDINGS = { safe: "A safe landing", unsafe: "An unsafe landing", unsuccessful: "No landing" };
const LANDING_KINDS = { safe: "Safe", unsafe: "Unsafe", unsuccessful: "None" };
// The server pauses a flight when the page's replies are late. This is when the page gives up too.
const SILENT_SECONDS = 1.5, CONNECTING_SECONDS = 10;
const panel = $("#panel");

function showPanel(className, ...children) {
  Object.assign(panel, { hidden: false, className: `card ${className}` }).replaceChildren(...children);
}

// By a click, a key, or a new press of a gamepad's first button. `poll` runs on every frame.
function pressed(button, poll = () => {}) {
  return new Promise((resolve) => {
    let wasDown = true;
    const watch = () => {
      if (!wasDown && isFirePressed()) button.click();
      wasDown = isFirePressed();
      poll();
      if (button.isConnected) requestAnimationFrame(watch);
    };
    watch();
    button.onclick = (event) => event.detail < 2 && resolve();
  });
}

async function briefing(state, about, wasCut) {
  const { safe_speed: speed, safe_roll: roll } = about.world;
  const goal = `Land on the pad at under ${speed} m/s and ${roll}° of tilt.`;
  const advice = state.leg < about.tutorials ? TUTORIALS[state.leg] : goal;
  const button = html("button", { class: "primary" }, state.resumed ? "Resume" : "Start");
  const cause = wasCut ? "The connection stalled, so this flight was paused." : "This flight was paused.";
  const text = state.resumed ? `${cause} It goes on from what you last saw.` : advice;
  const explanation = (state.explanation ?? []).map((paragraph) => html("p", { class: "explanation" }, paragraph));
  showPanel("", html("p", {}, text), ...explanation, button);
  button.focus();
  await pressed(button);
  for (const count of ["3", "2", "1"]) {
    showPanel("counting", count);
    await sleep(0.6);
  }
  panel.hidden = true;
}

// Frames come a step apart, so the picture glides from the one before to the latest. Every reply
// names the latest that was drawn, which is where the flight goes on after a pause.
async function flight(state, token, step, draw) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/flight`);
  let before = state.frame, latest = state.frame, arrived = null, drawn = null, sent, isOver = false, watchdog;
  const send = () => {
    const reply = JSON.stringify([...input(), drawn]);
    if (drawn !== null && reply !== sent && socket.readyState === WebSocket.OPEN) socket.send((sent = reply));
  };
  const paint = () => {
    if (isOver) return;
    if (arrived !== null) {
      const share = Math.min((performance.now() - arrived) / (1000 * step), 1);
      draw({ ...latest, state: latest.state.map((value, k) => before.state[k] + share * (value - before.state[k])) });
      drawn = latest.step;
      send();
    }
    requestAnimationFrame(paint);
  };
  await new Promise((end) => {
    const waitFor = (seconds) => {
      clearTimeout(watchdog);
      watchdog = setTimeout(end, 1000 * seconds);
    };
    socket.onopen = () => socket.send(JSON.stringify({ token, leg: state.leg }));
    socket.onmessage = ({ data }) => {
      [before, latest, arrived] = [latest, JSON.parse(data), performance.now()];
      waitFor(SILENT_SECONDS + step);
    };
    socket.onclose = document.onvisibilitychange = end;
    onkeydown = onkeyup = send;
    waitFor(document.hidden ? 0 : CONNECTING_SECONDS);
    paint();
  });
  isOver = true;
  socket.close();
  draw(latest);
}

function resultCard({ limits, points }, score) {
  const limit = ({ name, met, text }) =>
    html("tr", { class: met ? "met" : "missed" }, html("th", {}, `${met ? "✓" : "✗"} ${name}`), html("td", {}, text));
  const cells = points.map(([, amount, most]) => (most === null ? amount : `${amount} of ${most}`));
  const parts = table([...points.map(([name]) => name), "Score"], [[...cells, String(score)]]);
  return [html("table", { id: "limits" }, limits.map(limit)), Object.assign(parts, { id: "points" })];
}

async function confidence({ history, review }) {
  const { landing, score } = history.at(-1);
  const slider = html("input", { type: "range", id: "confidence", min: 0, max: 100, value: 50 });
  const value = html("output", { for: "confidence" }, "?");
  const button = html("button", { class: "primary", disabled: "" }, "Save");
  // The slider must be touched, or its middle would pass for an answer.
  slider.oninput = slider.onpointerdown = () => {
    value.textContent = slider.value;
    button.disabled = false;
  };
  // A key that is still down from the flight must not move it.
  slider.onkeydown = (event) => {
    if (event.repeat && button.disabled) event.preventDefault();
    if (event.key === "Enter") button.click();
  };
  showPanel(
    "result",
    html("h2", {}, `${LANDINGS[landing]}: ${score} points`),
    ...(review ? resultCard(review, score) : []),
    html("p", {}, html("label", { for: "confidence" }, "How confident are you in your ability to land the quadrotor, from 0 (not at all) to 100 (fully)?")),
    slider,
    value,
    button,
  );
  sleep(0.8).then(() => slider.focus());
  let travel = 0, isCentred = false;
  await pressed(button, () => {
    const roll = input(false)[1];
    isCentred ||= !roll;
    travel += isCentred * 0.6 * roll;
    if (Math.abs(travel) < 1) return;
    slider.valueAsNumber += Math.sign(travel);
    travel = 0;
    slider.oninput();
  });
  button.disabled = true;
  return slider.valueAsNumber;
}

runStudy(({ about, ask, token }) => {
  const draw = scene($("canvas"), about.world);
  draw({ state: [...about.world.start, 0, 0, 0], left: about.world.time_limit }, false);
  let cutLeg = null;
  return async (state) => {
    const trial = state.rate ?? state.leg - about.tutorials + 1;
    $("#leg").textContent = trial > 0 ? `Trial ${trial} of ${about.trials}` : `Tutorial ${state.leg + 1} of ${about.tutorials}`;
    const rows = state.history.map(({ score, duration, landing }, k) => [k + 1, score, duration, LANDING_KINDS[landing]]).reverse();
    $("#history").replaceChildren(rows.length ? table(["Trial", "Score", "Seconds", "Landing"], rows) : "");
    if (state.review) draw(state.review.frame, state.review.shared);
    if (state.rate) return ask("confidence", { trial, confidence: await confidence(state) });
    draw(state.frame, state.shared);
    await briefing(state, about, cutLeg === state.leg);
    await flight(state, token, about.world.step, (frame) => draw(frame, state.shared));
    cutLeg = document.hidden ? null : state.leg;
    showPanel("", html("p", {}, "Waiting for the server."));
    return ask("state");
  };
});
