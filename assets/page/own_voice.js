// One of the visitor's own voices: compare it with its recording, correct, rename, export or delete it.

import { control, part, save } from "./dom.js";
import { Speech } from "./player.js";
import { announce, follow, listen } from "./store.js";

export function mountOwnVoice(root, channel, tab) {
  const [name, text] = [part(root, "name"), part(root, "ref-text")];
  let own = [];
  let voice;
  let details;
  let sameWords; // the clone saying what the recording says, once it has been made

  const on = (action, work) =>
    control(root, action).addEventListener("click", () => {
      tab.alert();
      work().catch((error) => tab.alert(error.message));
    });

  async function show() {
    const chosen = own.includes(tab.chosenVoice()) ? tab.chosenVoice() : null;
    if (chosen === voice) return;
    voice = chosen;
    details = sameWords = null;
    part(root, "own").hidden = true;
    if (!chosen) return;
    try {
      const loaded = await channel.call("details", { voice });
      if (voice !== chosen) return;
      ({ name: name.value, text: text.value } = details = loaded);
      control(root, "save").disabled = true;
      part(root, "own").hidden = false;
    } catch (error) {
      voice = null;
      tab.alert(error.message);
    }
  }

  on("play-recording", async () => (tab.stop(), new Speech().add(details.pcm)));
  on("play-clone", async () => {
    if (sameWords) return tab.stop(), sameWords.replay();
    const asked = voice;
    const speech = await tab.speak(details.text);
    if (voice === asked) sameWords = speech;
  });
  on("save", async () => {
    await channel.call("edit", { voice, name: name.value, text: text.value });
    details.text = text.value;
    sameWords = null;
    control(root, "save").disabled = true;
    announce("refresh");
  });
  on("export", async () => {
    const file = new Blob([await channel.call("export", { voice })], { type: "application/json" });
    save(file, `${name.value.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "") || "voice"}.omnibooth.json`);
  });
  on("delete", async () => {
    if (!confirm(`Delete "${name.value}"? This cannot be undone.`)) return;
    tab.stop();
    await channel.call("remove", { voice });
    part(root, "result").replaceChildren();
    announce("refresh");
  });
  for (const field of [name, text]) field.addEventListener("input", () => (control(root, "save").disabled = false));
  follow("voices", (voices) => ((own = voices.filter(({ kind }) => kind === "own").map(({ id }) => id)), show()));
  listen("voice", show);
}
