// The page's one stream from the server. It opens again by itself, and gives back what a restart has lost.

import { fromBase64, readEvents } from "./events.js";
import { deliverMissing, mediaInUse, restored } from "./media.js";
import { abortRequests, LOST, notify, request, visitor } from "./network.js";
import { outbox } from "./outbox.js";
import { addSound, isSounding } from "./player.js";
import { choices, drafts } from "./storage.js";

const SILENCE_MS = 5000; // the server sends something every second
const build = document.querySelector("meta[name=omnibooth-build]")?.getAttribute("content");

/** It dispatches "status", and "conversation:NAME". */
export const updates = new EventTarget();
/** @type {Record<string, { subject: string | null, order: string[], items: Record<string, any> }>} */
export const conversations = {};
let saved = JSON.parse(drafts.get("saved") ?? "{}");
const clearedAt = (name) => Number(choices.get(`cleared.${name}`));

export async function startAfresh() {
  await outbox.erase();
  if (choices.get("visitor") === visitor) choices.clear("theme", "patient");
  location.reload(); // which leaves nothing of the visitor in any component, Gradio's included
}

export async function connect() {
  await restored;
  for (let failures = 0; ; failures++) {
    const stream = new AbortController();
    try {
      await follow(stream, () => {
        failures = 0;
      });
      failures = -1;
    } catch (/** @type {any} */ error) {
      showOnline(false);
      if (error.status && error.code !== "offline") notify(error.message);
      if (error.status === 400 || error.status === 413) saved = {}; // or it would be refused for ever
      abortRequests();
    }
    stream.abort();
    await new Promise((resume) => setTimeout(resume, Math.min(300 * (failures + 1), 2000)));
    // A browser has six connections to a host, so a page that nobody is looking at gives its own up.
    if (document.hidden) await new Promise((resume) => addEventListener("visibilitychange", resume, { once: true }));
  }
}

async function follow(stream, onHello) {
  const touched = Number(choices.get("touched"));
  const idle = touched ? Math.max(0, Date.now() - touched) / 1000 : null;
  // Another tab may have started over while this one was hidden, and a restarted server does not know that.
  for (const name in saved) if ((saved[name].changed_at ?? 0) < clearedAt(name)) delete saved[name];
  const media = mediaInUse(JSON.stringify(saved));
  const body = JSON.stringify({ idle_seconds: idle, is_temporary: !choices.isLasting("visitor"), saved, media });
  const patience = () => setTimeout(() => stream.abort(), SILENCE_MS);
  let timer = patience();
  try {
    const response = await request("page/updates", { method: "POST", body, signal: stream.signal });
    for await (const update of readEvents(response.body)) {
      clearTimeout(timer);
      timer = patience();
      if (update?.type === "hello") onHello();
      if (update) receive(update);
      if (document.hidden && !isSounding() && !document.querySelector("[aria-busy=true]")) return;
    }
  } finally {
    clearTimeout(timer);
  }
}

function receive(update) {
  if (update.type === "erased") startAfresh();
  else if (update.type === "sound") addSound(update.id, update.index, new Int16Array(fromBase64(update.pcm).buffer));
  else if (update.type === "status") updates.dispatchEvent(new CustomEvent("status", { detail: update }));
  else if (update.type === "hello") {
    if (update.build !== build) location.reload(); // the drafts and the conversations outlive that
    deliverMissing(update.missing).then(() => showOnline(true));
  } else if (update.type === "conversation") {
    const { name, subject, order, changed_at, cleared_at } = update;
    if (cleared_at > clearedAt(name)) choices.set(`cleared.${name}`, cleared_at);
    const items = Object.fromEntries(order.map((id) => [id, update.items[id] ?? conversations[name].items[id]]));
    conversations[name] = { subject, order, items };
    saved[name] = { subject, changed_at, items: order.map((id) => items[id].saved) };
    drafts.set("saved", JSON.stringify(saved));
    updates.dispatchEvent(new Event(`conversation:${name}`));
  }
}

function showOnline(online) {
  if (online === !document.body.classList.contains("offline")) return;
  document.body.classList.toggle("offline", !online);
  document.getElementById("offline")?.toggleAttribute("hidden", online);
  if (document.getElementById("notice")?.dataset.message === LOST) notify("");
  if (online) updates.dispatchEvent(new Event("online"));
}
