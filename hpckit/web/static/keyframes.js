// Buttons that preview a moment on hover, and loop it on a click.

import { $, html } from "./dom.js";
import { release } from "./video.js";

const SHARED = { pickup: "Pick-up", highest: "Highest point", nearest_edge: "Nearest edge", release: "Release" };

function preview(button, moments) {
  const figures = moments.map(({ player, keyframe, side }) => {
    const span = `${side}: ${keyframe.start.toFixed(1)} to ${keyframe.stop.toFixed(1)} s`;
    return html("figure", {}, player.still(keyframe.time), html("figcaption", {}, span));
  });
  const [box, place] = [$("#preview"), button.getBoundingClientRect()];
  hidePreview();
  box.replaceChildren(...figures);
  box.hidden = false;
  // Below all the buttons, so that it hides neither them nor the videos.
  const top = button.closest("#shared, .collisions").getBoundingClientRect().bottom + scrollY + 6;
  const left = Math.min(place.left + (place.width - box.offsetWidth) / 2, innerWidth - box.offsetWidth - 20);
  Object.assign(box.style, { top: `${top}px`, left: `${Math.max(left, 4)}px` });
}

export function hidePreview() {
  $("#preview").hidden = true;
  $("#preview").querySelectorAll("video").forEach(release);
  $("#preview").replaceChildren();
}

function keyframeButton(title, moments, players) {
  const button = html("button", { "aria-pressed": false }, title);
  const isLooping = () => moments.every(({ player, keyframe }) => player.loops(keyframe));
  button.onpointerenter = button.onfocus = () => preview(button, moments);
  button.onpointerleave = button.onblur = hidePreview;
  button.onclick = () => {
    const stopping = isLooping();
    hidePreview();
    for (const player of players) player.pause();
    if (!stopping) for (const { player, keyframe } of moments) player.loop(keyframe);
  };
  const follow = () => {
    button.setAttribute("aria-pressed", isLooping());
    if (button.isConnected) requestAnimationFrame(follow);
  };
  requestAnimationFrame(follow);
  return button;
}

export function keyframeButtons(sides, players) {
  const momentsOf = (k, event) =>
    (sides[k].keyframes ?? [])
      .filter((keyframe) => keyframe.event === event)
      .map((keyframe) => ({ player: players[k], keyframe, side: ["Left", "Right"][k] }));
  return {
    collisions: [0, 1].map((k) =>
      momentsOf(k, "collision").map((moment, n) => keyframeButton(`Collision ${n + 1}`, [moment], players)),
    ),
    shared: Object.entries(SHARED).flatMap(([event, title]) => {
      const moments = [0, 1].flatMap((k) => momentsOf(k, event));
      return moments.length ? [keyframeButton(title, moments, players)] : [];
    }),
  };
}
