// A trajectory's video. Its clip is `{address, start, stop}`, where a whole file has no `stop`.

import { html } from "./dom.js";

const SCAN_RATE = 16, SLACK_SECONDS = 0.25, OVERRUN_SECONDS = 60;

export function video({ address }) {
  const element = html("video", { src: address, playsinline: "", preload: "auto" });
  element.muted = true;
  return element;
}

// Or a stream would hold on to one of the browser's few connections.
export function release(element) {
  if (!element.hasAttribute("src")) return;
  element.removeAttribute("src");
  element.load();
}

// Runs through a clip fast and out of sight, and says whether it played to its end, or null if that
// is not known. Damage shows only when the decoder gets there, and an answer may come before that.
export function playsThrough(clip, signal) {
  const element = video(clip);
  return new Promise((resolve) => {
    let stop;
    signal.addEventListener("abort", () => resolve(null));
    element.onerror = () => resolve(false);
    element.onloadedmetadata = () => {
      stop = clip.stop ?? element.duration;
      if (!element.videoWidth || element.duration < stop - SLACK_SECONDS) return resolve(false);
      Object.assign(element, { currentTime: clip.start, playbackRate: SCAN_RATE });
      // A browser that saves power may refuse, and then the player itself is the only check.
      element.play().catch(() => resolve(element.error ? false : null));
    };
    // At this rate the clock runs ahead of the decoder, so only a frame shows how far that has got.
    const watch = (_, frame) => (frame?.mediaTime >= clip.stop ? resolve(true) : element.requestVideoFrameCallback?.(watch));
    if (clip.stop) watch();
    element.ontimeupdate = () => element.currentTime > clip.stop + OVERRUN_SECONDS && resolve(null);
    element.onended = () => resolve(element.currentTime >= stop - SLACK_SECONDS || stop === Infinity);
    element.onpause = () => element.ended || resolve(element.error ? false : null);
  }).finally(() => release(element));
}
