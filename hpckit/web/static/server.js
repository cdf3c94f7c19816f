import { sleep, trouble } from "./dom.js";

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// Every request is safe to repeat, so one that fails is sent until the server has it.
export async function call(path, token, body) {
  const request = {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${encodeURIComponent(token)}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  for (let wait = 0.25; ; wait = Math.min(2 * wait, 4)) {
    try {
      const response = await fetch(`/api/${path}`, request);
      if (response.status < 500) {
        const isJson = response.headers.get("Content-Type") === "application/json";
        const result = await (isJson ? response.json() : response.blob());
        if (wait > 0.25) trouble("");
        if (response.ok) return result;
        throw new Refusal(response.status, result.error ?? response.statusText);
      }
    } catch (error) {
      if (error instanceof Refusal) throw error;
    }
    trouble("Waiting for the server. Keep this page open, and nothing will be lost.");
    await sleep(wait);
  }
}

// A secret comes in the link's fragment, which is never sent, and does not stay in the address bar.
export function takeFragment() {
  const fragment = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  addEventListener("hashchange", () => location.reload());
  return fragment;
}
