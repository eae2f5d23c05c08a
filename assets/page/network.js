// Every request to the booth, Gradio's own included, says whose it is. One that fails gets a sentence.

import { currentVisitor, randomId } from "./storage.js";

export const LOST = "The booth cannot be reached just now. Nothing is lost: try again in a moment.";
export const visitor = currentVisitor();
const page = randomId();
const root = new URL(".", document.baseURI).href;
const nativeFetch = window.fetch.bind(window);
const json = (value, status = 200) => new Response(JSON.stringify(value), { status });
let inFlight = new AbortController();

/** Ends the requests that a stalled network would leave waiting for minutes. */
export function abortRequests() {
  inFlight.abort();
  inFlight = new AbortController();
}

window.fetch = async (input, init = {}) => {
  if (input instanceof Request || !new URL(input, root).href.startsWith(root)) return nativeFetch(input, init);
  const headers = new Headers(init.headers);
  headers.set("X-Visitor", visitor);
  headers.set("X-Page", page);
  const sending = nativeFetch(input, { ...init, headers, signal: init.signal ?? inFlight.signal });
  return String(input).includes("/gradio_api/run/") ? explained(sending) : sending;
};

/** Gradio shows no error of an event that skips its queue, and reloads the page after a request that throws. */
async function explained(sending) {
  const answer = await sending.then((response) => response.json()).catch(() => ({ error: LOST }));
  if (answer.data) return json(answer);
  if (answer.code === "stale_page") location.reload(); // the drafts and the conversations outlive that
  notify(answer.error?.message ?? answer.error ?? "Something went wrong. Reload the page: nothing is lost by that.");
  return json({ error: "" }, 500);
}

/** Throws the booth's own sentence, with its `code`. That is "offline" where the booth did not answer. */
export async function request(path, init = {}) {
  const response = await fetch(path, init).catch(() => null);
  if (response?.ok) return response;
  const { error } = (await response?.json().catch(() => null)) ?? {};
  throw Object.assign(new Error(error?.message ?? LOST), { code: error?.code ?? "offline", status: response?.status });
}

/** Shows a sentence until the next click or key. */
export function notify(message) {
  const notice = /** @type {HTMLElement} */ (document.getElementById("notice"));
  notice.textContent = notice.dataset.message = message;
  notice.hidden = !message || (message === LOST && document.body.classList.contains("offline"));
}
