// The last page: the completion code, and the way back to the platform that sent the person.

import { html } from "./dom.js";

const LEAVING_SECONDS = 5;

// Fills `form`, and leaves by itself if `isFresh`. Returns a function that stops that.
export function closing(form, { code, back, submit }, assignment, isFresh) {
  form.append(html("h1", {}, "Thank you"));
  if (submit && assignment && assignment !== submit.fields.assignmentId) {
    form.append(html("p", {}, "You have already taken part in this study, so please return this HIT."));
    return () => {};
  }
  form.append(html("p", {}, "Everything is saved. Your completion code is:"), html("p", { id: "code" }, code));
  if (!submit && !back) return () => {};

  const exit = submit
    ? html("button", { class: "primary" }, "Submit the HIT")
    : html("a", { href: back, class: "primary" }, `Complete the study on ${new URL(back).hostname}`);
  if (submit) {
    Object.assign(form, { action: submit.action, method: "post" });
    form.append(...Object.entries(submit.fields).map(([name, value]) => html("input", { type: "hidden", name, value })));
  }
  const timer = isFresh && setTimeout(() => exit.click(), 1000 * LEAVING_SECONDS);
  const stay = () => clearTimeout(timer);
  exit.onclick = stay;
  if (isFresh) form.append(html("p", { class: "quiet" }, `You will be taken back in ${LEAVING_SECONDS} seconds.`));
  form.append(exit);
  return stay;
}
