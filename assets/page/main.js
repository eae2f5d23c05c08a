// The page's script. It runs before Gradio's, and `omnibooth` is all that Python's events call.

import { components } from "./component.js";
import { startAfresh } from "./connection.js";
import { saveFile } from "./media.js";
import { notify, request, visitor } from "./network.js";
import { Pictures } from "./pictures.js";
import { silence, unlock, useAudioSession } from "./player.js";
import { Recorder } from "./recorder.js";
import { Status } from "./status.js";
import { choices, drafts } from "./storage.js";
import { Transcript } from "./transcript.js";

const CLASSES = { Pictures, Recorder, Status, Transcript };
const firstTab = drafts.get("tab");
const shown = () => [...components.values()].filter((component) => component.isShown);

Object.assign(window, {
  omnibooth: {
    choices,
    drafts,
    silence: () => silence(),
    mount(name, id, gradio, config) {
      components.set(id, new CLASSES[name](id, gradio, config));
      if (choices.get("theme")) document.body.classList.toggle("dark", choices.get("theme") === "dark");
    },
    call: (id, method, ...inputs) => components.get(id)?.attempt(() => components.get(id)[method](...inputs)),
    async settle(...ids) {
      await Promise.all(ids.map((id) => components.get(id).settle()));
    },
    openTab: (names) => (names.includes(firstTab) ? firstTab : names[0]),
    switchTheme: () => choices.set("theme", document.body.classList.toggle("dark") ? "dark" : "light"),
    async exportVoice(id, name) {
      const fileName = `${name.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "") || "voice"}.omnibooth.json`;
      try {
        saveFile(await (await request(`page/voices/${id}`)).blob(), fileName);
      } catch (error) {
        notify(/** @type {Error} */ (error).message);
      }
    },
  },
});

useAudioSession("playback");
drafts.set("console", ""); // an operator who leaves the console for this page is signed out
const crossSite = location.protocol === "https:" ? "None; Secure; Partitioned" : "Strict";
// biome-ignore lint/suspicious/noDocumentCookie: Safari and plain HTTP have no cookieStore
document.cookie = `omnibooth=${visitor}; Path=${new URL("gradio_api", document.baseURI).pathname}; SameSite=${crossSite}`;

// Another of this browser's pages has been erased.
addEventListener("storage", () => choices.get("visitor") !== visitor && startAfresh());

// The server keeps booth mode's clock, and is told of each sign of life.
for (const kind of ["pointerdown", "keydown", "input", "wheel", "drop", "voice"]) addEventListener(kind, touch, true);
function touch() {
  if (Date.now() - Number(choices.get("touched")) < 1000 || choices.get("visitor") !== visitor) return;
  choices.set("touched", Date.now());
  request("page/touch", { method: "POST" }).catch(() => {}); // the next connection says how long ago it was
}

for (const kind of ["click", "keydown"]) addEventListener(kind, onGesture, true);
function onGesture(event) {
  unlock();
  if (event.isTrusted) notify("");
  if (event.detail > 1 && event.target.closest("button")) event.stopPropagation(); // a double click is one wish
  if (event.key !== "Escape") return;
  for (const component of shown()) if (!component.find(".listening:not([hidden])")) component.leave();
  for (const stop of document.querySelectorAll("button.stop"))
    if (stop.getClientRects().length) /** @type {HTMLElement} */ (stop).click();
}

addEventListener("visibilitychange", () => {
  if (document.hidden) for (const component of components.values()) component.leave();
});

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => receive(event, event.dataTransfer?.files));
addEventListener("paste", (event) => receive(event, event.clipboardData?.files));
function receive(event, list) {
  const isSound = (file) => /^(audio|video)\//.test(file.type);
  for (const component of shown()) {
    const takes = component instanceof Recorder ? isSound : (file) => component instanceof Pictures && !isSound(file);
    const files = [...(list ?? [])].filter(takes);
    if (!files.length) continue;
    event.preventDefault();
    component.attempt(() => component.receive(files));
  }
}
