// One side's video or animation, with its controls. Times count from the trajectory's start.

import { html } from "./dom.js";
import { sketch } from "./sketch.js";
import { release, video } from "./video.js";

// In a file of many trajectories, these keep the neighbours' frames off the screen.
const LEAD_SECONDS = 0.001, TAIL_SECONDS = 0.03;

export class Player {
  #media;
  #pair;
  #origin;
  #window = null;
  #frame;

  // `media` is a video's clip or an animation's steps, and `pair` is both sides' media.
  constructor(media, pair) {
    this.#media = media;
    this.#pair = pair;
    this.#origin = media.start ? media.start + LEAD_SECONDS : 0;
    const screen = (this.screen = this.still(0));
    this.loaded = new Promise((resolve) => (media.address ? (screen.onloadeddata = resolve) : resolve()));
    this.failed = new Promise((resolve) => (screen.onerror = resolve));

    const toggle = () => (screen.paused ? this.play() : this.pause());
    const button = html("button", { onclick: toggle }, "Play");
    const slider = html("input", { type: "range", step: "any", max: 1, value: 0, "aria-label": "Time" });
    const clock = html("span", { class: "quiet" });
    screen.onclick = toggle;
    slider.onpointerdown = () => this.pause();
    slider.oninput = () => this.#pauseAt(slider.value * this.#duration);
    this.parts = [html("div", { class: "screen" }, screen), html("div", { class: "controls" }, button, slider, clock)];

    const follow = () => {
      if (this.#window && (this.#time >= this.#window.stop || this.#isAtEnd)) this.#start(this.#window.start);
      else if (media.stop && this.#isAtEnd && !screen.paused) this.#pauseAt(this.#duration);
      const texts = [[button, screen.paused ? "Play" : "Pause"], [clock, `${this.#time.toFixed(1)} s`]];
      for (const [node, text] of texts) if (node.textContent !== text) node.textContent = text;
      slider.value = this.#time / this.#duration || 0;
      this.#frame = requestAnimationFrame(follow);
    };
    follow();
  }

  get #time() {
    return Math.max(this.screen.currentTime - this.#origin, 0);
  }

  get #duration() {
    return (this.#media.stop ? this.#media.stop - TAIL_SECONDS : this.screen.duration) - this.#origin;
  }

  get #isAtEnd() {
    return this.screen.ended || this.#time >= this.#duration - LEAD_SECONDS;
  }

  still(time) {
    const element = this.#media.address ? video(this.#media) : sketch(this.#media, this.#pair);
    if (this.#origin + time) element.currentTime = this.#origin + time;
    return element;
  }

  #start(time) {
    this.screen.currentTime = this.#origin + time;
    // A pause that comes first rejects this, which is no fault.
    this.screen.play().catch(() => {});
  }

  #pauseAt(time) {
    this.pause();
    this.screen.currentTime = this.#origin + Math.min(Math.max(time, 0), this.#duration);
  }

  get isLooping() {
    return this.#window !== null;
  }

  play(from = this.#isAtEnd ? 0 : this.#time) {
    this.#window = null;
    this.#start(from);
  }

  step(seconds) {
    this.#pauseAt(this.#time + seconds);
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
    release(this.screen);
  }
}
