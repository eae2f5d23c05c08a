// The Voices tab: its three modes, and the card on which any voice says any text.

import { wireLanguage, wireVoice } from "./choices.js";
import { mountCloning } from "./cloning.js";
import { control, make, part, say } from "./dom.js";
import { mountOwnVoice } from "./own_voice.js";
import { silence, unlock } from "./player.js";
import { Reply } from "./reply.js";
import { announce, follow, listen, remembered } from "./store.js";

export function mount(root, channel) {
  const chosenVoice = wireVoice(part(root, "voice"), { textOnly: false });
  const language = wireLanguage(part(root, "language"));
  const modeButtons = [...root.querySelectorAll("[data-mode]")];
  let picked; // the mode that the visitor chose, if they have
  let mode;
  let running = new AbortController();
  let presets;

  const stop = () => (running.abort(), silence());
  const alert = (message) => say(part(root, "alert"), message);

  /** Shows one stream's progress, notes and sound under the button. */
  async function run(label, work) {
    stop();
    alert();
    const { signal } = (running = new AbortController());
    const reply = new Reply(() => signal.aborted || (control(root, "stop").hidden = !reply.busy));
    signal.addEventListener("abort", () => (control(root, "stop").hidden = true));
    control(root, "stop").hidden = false;
    reply.wait(label);
    part(root, "result").replaceChildren(reply.element);
    try {
      await work((name, data, onEvent) => channel.stream(name, data, (e) => (reply.handle(e), onEvent?.(e)), signal));
    } finally {
      reply.end();
    }
    return signal.aborted ? null : reply.speech;
  }

  function speech(text, voice = chosenVoice()) {
    const design = mode === "design";
    const styled = mode === "preset" && !part(root, "style-field").hidden && presets.some(({ id }) => id === voice);
    const instructions = design ? part(root, "description").value : styled ? part(root, "style").value : "";
    return { text, design, instructions, language: language(), voice: design ? null : voice };
  }

  const speak = (text = part(root, "text").value) =>
    run("Getting ready", (stream) => stream("speak", speech(text))).catch((error) => alert(error.message));

  function showMode() {
    const offered = modeButtons.filter((button) => !button.hidden).map((button) => button.dataset.mode);
    mode = offered.includes(picked) ? picked : offered[0];
    modeButtons.forEach((button) => button.setAttribute("aria-pressed", button.dataset.mode === mode));
    root.querySelectorAll("[data-for]").forEach((fields) => (fields.hidden = fields.dataset.for !== mode));
    root.querySelector(".modes").hidden = offered.length < 2;
    part(root, "nothing").hidden = offered.length > 0;
    part(root, "voice-field").hidden = mode === "design";
    root.classList.toggle("designing", mode === "design");
  }

  follow("modes", (modes) => {
    modeButtons.forEach((button) => (button.hidden = !modes[button.dataset.mode]));
    part(root, "style-field").hidden = !modes.preset?.styled;
    showMode();
  });
  follow("voices", (voices) => {
    const offered = voices.filter((voice) => voice.kind === "preset");
    if (JSON.stringify(offered) === JSON.stringify(presets)) return;
    presets = offered;
    const button = ({ id, name }) =>
      make("button", { class: "example", onclick: () => (remembered.set("voice", id), speak()) }, make("span", {}, name));
    part(root, "presets").replaceChildren(...presets.map(button));
  });
  modeButtons.forEach((button) => button.addEventListener("click", () => ((picked = button.dataset.mode), showMode())));
  root.addEventListener("click", unlock, true);
  control(root, "speak").addEventListener("click", () => speak());
  control(root, "stop").addEventListener("click", stop);
  control(root, "erase").addEventListener("click", () => {
    if (confirm("Erase your voices and conversations? This cannot be undone.")) announce("erase", alert);
  });
  listen("erased", () => {
    stop();
    part(root, "result").replaceChildren();
    root.querySelectorAll("textarea, input[type=text]").forEach((field) => (field.value = field.defaultValue));
  });

  mountOwnVoice(root, channel, { chosenVoice, speak, stop, alert });
  const sample = (voice) => speech(part(root, "text").value.trim() || part(root, "text").defaultValue, voice);
  mountCloning(root, channel, { run, stop, alert, sample });
}
