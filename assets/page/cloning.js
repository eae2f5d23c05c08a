// Making a voice from a recording, an upload or an exported file.

import { encode } from "./channel.js";
import { RecordButton } from "./devices.js";
import { control, onFiles, part, say } from "./dom.js";
import { announce, follow, listen, remembered } from "./store.js";

const ANOTHER_RECORDING_IS_NEEDED = ["no_speech", "bad_audio", "bad_voice", "too_large", "reference_too_short"];
const PASSAGE_REFRESH_MS = 8 * 60_000; // a consent passage counts for ten minutes

export function mountCloning(root, channel, tab) {
  const checkbox = part(root, "consent"); // there is none where consent is spoken
  const alert = (message) => say(part(root, "clone-alert"), message);
  let passage;
  let passageTimer;
  let names = [];
  let kept; // what was last sent, so that a failure does not cost the visitor their reading

  async function showPassage() {
    clearTimeout(passageTimer);
    const next = microphone.recording ? null : await channel.call("passage").catch(() => null);
    if (next) part(root, "passage").textContent = (passage = next).text;
    passageTimer = setTimeout(showPassage, next ? PASSAGE_REFRESH_MS : 5000);
  }

  function keep(attempt) {
    kept = attempt;
    control(root, "retry").hidden = !attempt;
  }

  function freeName() {
    for (let number = 1; ; number++) {
      const name = number === 1 ? "My voice" : `My voice ${number}`;
      if (!names.includes(name)) return name;
    }
  }

  async function enrol(stream, file) {
    alert();
    keep(null);
    const consent = checkbox ? (checkbox.checked ? "attested" : "") : (passage?.consent ?? "");
    let voice;
    try {
      await tab.run("Checking the recording", async (send) => {
        part(root, "result").scrollIntoView({ block: "nearest" });
        const data = { file: await encode(file), name: freeName(), consent };
        await send(stream, data, (event) => event.type === "enrolled" && (voice = event.id));
        if (!voice) return keep([stream, file]); // it was stopped
        remembered.set("voice", voice);
        announce("refresh");
        if (!checkbox) showPassage();
        await send("speak", tab.sample(voice));
      });
    } catch (error) {
      if (voice) return tab.alert(error.message);
      alert(error.message);
      if (error.code === "consent_required" && !checkbox) showPassage();
      else if (!ANOTHER_RECORDING_IS_NEEDED.includes(error.code)) keep([stream, file]);
    }
  }

  const microphone = new RecordButton(control(root, "record"), part(root, "clock"), {
    // The browser's own filters change how a voice sounds.
    audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false },
    onStart: () => (alert(), tab.stop()),
    onClip: (clip) => enrol("enrol", clip),
    onError: (error) => alert(error.message),
  });
  control(root, "retry").addEventListener("click", () => enrol(...kept));
  control(root, "upload").addEventListener("click", () => part(root, "audio-file").click());
  control(root, "import")?.addEventListener("click", () => part(root, "voice-file").click());
  onFiles(part(root, "audio-file"), ([file]) => enrol("enrol", file));
  onFiles(part(root, "voice-file"), ([file]) => enrol("import_file", file));
  follow("voices", (voices) => (names = voices.map((voice) => voice.name)));
  follow("modes", ({ clone }) => {
    say(part(root, "about"), clone?.about);
    control(root, "play-clone").querySelector("span").textContent = clone?.resemblance ? "The resemblance" : "The clone";
  });
  listen("erased", () => {
    microphone.discard();
    keep(null);
    alert();
    if (checkbox) checkbox.checked = false;
    showPassage();
  });
  showPassage();
}
