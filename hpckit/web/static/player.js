// One side's video or animation, with its controls.

import { html } from "./dom.js";
import { sketch } from "./sketch.js";

function video(address) {
  const element = html("video", { src: address, playsinline: "", preload: "auto" });
  element.muted = true;
  return element;
}

export class Player {
  #media;
  #pair;
  #address;
  #window = null;
  #frame;

  // `media` is a video's Blob or an animation's steps, and `pair` is both sides' media.
  constructor(media, pair) {
    this.#media = media;
    this.#pair = pair;
    this.#address = media instanceof Blob && URL.createObjectURL(media);
    const screen = (this.screen = this.still(0));
    this.loaded = new Promise((resolve, reject) => {
      if (!this.#address) resolve();
      screen.onloadeddata = resolve;
      screen.onerror = reject;
    });

    const toggle = () => (screen.paused ? this.play() : this.pause());
    const button = html("button", { onclick: toggle }, "Play");
    const slider = html("input", { type: "range", step: "any", max: 1, value: 0, "aria-label": "Time" });
    const clock = html("span", { class: "quiet" });
    screen.onclick = toggle;
    slider.oninput = () => {
      this.pause();
      screen.currentTime = slider.value * screen.duration;
    };
    this.parts = [html("div", { class: "screen" }, screen), html("div", { class: "controls" }, button, slider, clock)];

    const follow = () => {
      if (this.#window && (screen.currentTime >= this.#window.stop || screen.ended)) this.#start(this.#window.start);
      const texts = [[button, screen.paused ? "Play" : "Pause"], [clock, `${screen.currentTime.toFixed(1)} s`]];
      for (const [node, text] of texts) if (node.textContent !== text) node.textContent = text;
      slider.value = screen.currentTime / screen.duration || 0;
      this.#frame = requestAnimationFrame(follow);
    };
    follow();
  }

  still(time) {
    const element = this.#address ? video(this.#address) : sketch(this.#media, this.#pair);
    if (time) element.currentTime = time;
    return element;
  }

  #start(time) {
    this.screen.currentTime = time;
    // A pause that comes first rejects this, which is no fault.
    this.screen.play().catch(() => {});
  }

  get isLooping() {
    return this.#window !== null;
  }

  play(from = this.screen.currentTime) {
    this.#window = null;
    this.#start(from < this.screen.duration ? from : 0);
  }

  loop(keyframe) {
    this.#window = keyframe;
    this.#start(keyframe.start);
  }

  loops(keyframe) {
    return this.#window === keyframe;
  }

  pause() {
    this.#window = null;
    this.screen.pause();
  }

  close() {
    this.pause();
    cancelAnimationFrame(this.#frame);
    if (this.#address) URL.revokeObjectURL(this.#address);
  }
}
