// The media of the trajectories that were shown last, and whether each plays.

import { playsThrough } from "./video.js";

const KEPT = 40;

export class Library {
  #ask;
  #kept = new Map();
  #played = new Set();

  constructor(ask) {
    this.#ask = ask;
  }

  // A video's clip or an animation's steps, or null if the server has lost the video.
  async media(position) {
    let media = this.#kept.get(position);
    try {
      media ??= await this.#ask(`media/${position}`);
    } catch (error) {
      if (error.status === 410) return null;
      throw error;
    }
    if (media instanceof Blob) media = { address: URL.createObjectURL(media), start: 0 };
    this.#kept.delete(position);
    this.#kept.set(position, media);
    if (this.#kept.size > KEPT) this.forget(this.#kept.keys().next().value);
    return media;
  }

  async isDamaged(position, signal) {
    const media = this.#kept.get(position);
    if (!media.address || this.#played.has(position)) return false;
    const plays = await playsThrough(media, signal);
    if (plays) this.#played.add(position);
    return plays === false;
  }

  forget(position) {
    URL.revokeObjectURL(this.#kept.get(position)?.address);
    this.#kept.delete(position);
  }
}
