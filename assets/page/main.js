// The page's script. It runs before Gradio's, and `omnibooth` is all that Python's events call.

import { Call, isCallLink } from "./call.js";
import { components } from "./component.js";
import { composer, stop } from "./composer.js";
import { startAfresh } from "./connection.js";
import { isListOpen, rescueFocus } from "./keyboard.js";
import { download } from "./media.js";
import { notify, request, visitor } from "./network.js";
import { Pictures } from "./pictures.js";
import { nowPlaying, unlock, useAudioSession } from "./player.js";
import { Recorder } from "./recorder.js";
import { Status } from "./status.js";
import { choices, drafts } from "./storage.js";
import { Transcript } from "./transcript.js";
import { followTheChoice, sample, translatePickers } from "./words.js";

const CLASSES = { Call, Pictures, Recorder, Status, Transcript };
const firstTab = isCallLink() ? "talk" : drafts.get("tab");
const shown = () => [...components.values()].filter((component) => component.isShown);

Object.assign(window, {
  omnibooth: {
    choices,
    drafts,
    mount(name, id, gradio, config) {
      components.set(id, new CLASSES[name](id, gradio, config));
      if (choices.get("theme")) document.body.classList.toggle("dark", choices.get("theme") === "dark");
    },
    call: (id, method, ...inputs) => components.get(id)?.attempt(() => components.get(id)[method](...inputs)),
    composer,
    stop,
    /** Shows a question's row, or answers it with yes where the media query does not hold. */
    confirm(id, query) {
      const row = /** @type {HTMLElement} */ (document.getElementById(id));
      const [yes, no] = row.querySelectorAll("button");
      if (!matchMedia(query).matches) return yes.click();
      row.classList.add("asked");
      no.focus();
    },
    dismiss: (id) => document.getElementById(id)?.classList.remove("asked"),
    openTab: (names) => (names.includes(firstTab) ? firstTab : names[0]),
    switchTheme: () => choices.set("theme", document.body.classList.toggle("dark") ? "dark" : "light"),
    download,
    sample,
    chooseLanguage(code) {
      choices.set("language", code);
      followTheChoice();
    },
    exportVoice(id, name) {
      const fileName = `${name.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "") || "voice"}.omnibooth.json`;
      return download(`page/voices/${id}`, fileName);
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
  if (event.key === "Escape" && event.isTrusted) onEscape(event.target);
  if (event.type === "click" && event.target.id === "stop-sound") stopSound();
  // A preset speaks when it is picked, and a radio button that is chosen already says nothing of a click.
  if (event.type === "click" && event.target.matches(".presets .selected input")) {
    event.target.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

/** Escape does one thing: it closes what is open, and only otherwise stops the reply. */
function onEscape(target) {
  if (isListOpen(target) || document.querySelector("dialog[open]")) return;
  const [menu, question] = [document.querySelector("details[open]"), document.querySelector(".confirming.asked")];
  if (menu) return menu.removeAttribute("open");
  if (question) return question.classList.remove("asked");
  for (const component of shown()) if (!component.find(".listening:not([hidden])")) component.leave();
  for (const component of shown()) if (component instanceof Transcript) stop(component.config.conversation);
}

function stopSound() {
  const transcript = [...components.values()].find((component) => component.find(".reply.playing"));
  if (transcript) stop(transcript.config.conversation);
}

setInterval(() => {
  const playing = document.querySelector(".reply.playing");
  document.getElementById("stop-sound")?.toggleAttribute("hidden", !playing || playing.getClientRects().length > 0);
  if (nowPlaying()?.isReplay) touch(); // the server knows only of a reply's first playing
  rescueFocus();
  translatePickers();
}, 200);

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
