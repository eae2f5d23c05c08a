// Where a question is put together: words, a recording and pictures.

import { encode } from "./channel.js";
import { RecordButton } from "./devices.js";
import { control, icon, isShown, make, onFiles, part, say, tool } from "./dom.js";
import { unlock } from "./player.js";
import { limits } from "./store.js";

const CLIP_IS_OF_NO_USE = ["no_speech", "bad_audio", "too_large"];

export class Composer {
  #root;
  #channel;
  #handlers;
  #text;
  #microphone;
  #clip = null;
  #pictures = [];
  #opening = Promise.resolve();

  /** `onPicture` takes a picture instead of the composer, where a tab shows it elsewhere. */
  constructor(root, channel, handlers) {
    this.#root = root;
    this.#channel = channel;
    this.#handlers = handlers;
    this.#text = part(root, "text");
    this.#microphone = new RecordButton(control(root, "record"), part(root, "clock"), {
      onStart: () => (this.alert(), handlers.onStop()),
      onClip: (clip) => this.#sendClip(clip),
      onError: (error) => this.alert(error.message),
    });
    for (const kind of ["click", "keydown"]) root.addEventListener(kind, unlock, true);
    this.#wireText();
    this.#wireFiles();
    control(root, "stop").addEventListener("click", () => (handlers.onStop(), control(root, "record").focus()));
    document.addEventListener("keydown", (event) => {
      if (event.key === "Escape" && isShown(root)) this.#microphone.discard(), handlers.onStop();
    });
    root.querySelectorAll(".example").forEach((button) => button.addEventListener("click", () => this.#try(button)));
  }

  set busy(busy) {
    control(this.#root, "stop").hidden = !busy;
  }

  alert(message) {
    say(part(this.#root, "alert"), message);
  }

  stopRecording() {
    this.#microphone.discard();
  }

  takePictures() {
    const pictures = this.#pictures.splice(0);
    this.#draw();
    return pictures;
  }

  clear() {
    this.stopRecording();
    this.#take();
    this.alert();
  }

  /** Puts a question back, beside anything typed since. */
  restore({ text, clip, pictures }, error) {
    this.#text.value = [text, this.#text.value].filter(Boolean).join("\n");
    if (!CLIP_IS_OF_NO_USE.includes(error?.code)) this.#clip ??= clip;
    this.#pictures = [...pictures, ...this.#pictures];
    this.#draw();
    this.alert(error?.message);
  }

  addPictures(files) {
    this.alert();
    this.#root.classList.add("opening");
    const add = async (file) => {
      if (this.#pictures.length >= limits().pictures) {
        throw new Error(`A turn can have ${limits().pictures} pictures. Remove one to add another.`);
      }
      const picture = await this.#channel.call("picture", { file: await encode(file) });
      if (this.#handlers.onPicture(picture, this.#pictures.length) !== "taken") this.#pictures.push(picture);
      this.#draw();
    };
    for (const file of files) {
      this.#opening = this.#opening.then(() => add(file)).catch((error) => this.alert(error.message));
    }
    this.#opening.then(() => this.#root.classList.remove("opening"));
  }

  async #send() {
    if (this.#microphone.recording) return this.#microphone.finish(); // which sends, once the clip is whole
    await this.#opening;
    this.alert();
    this.#handlers.onSend(this.#take());
  }

  #sendClip(clip) {
    this.#clip = clip;
    this.#send();
  }

  #take() {
    const question = { text: this.#text.value.trim(), clip: this.#clip, pictures: this.#pictures };
    [this.#text.value, this.#clip, this.#pictures] = ["", null, []];
    this.#draw();
    return question;
  }

  async #try(button) {
    const { text, audio, picture } = button.dataset;
    const download = async (url) => (await fetch(url)).blob();
    try {
      const clip = audio ? await download(audio) : null;
      if (picture) this.addPictures([await download(picture)]);
      await this.#opening;
      // What the visitor has begun to type stays in the box.
      this.#handlers.onSend({ text, clip, pictures: this.takePictures() });
    } catch {
      this.alert("The example could not be loaded. Check the connection and try again.");
    }
  }

  #wireText() {
    part(this.#root, "composer").addEventListener("submit", (event) => (event.preventDefault(), this.#send()));
    this.#text.addEventListener("input", () => this.#fitText());
    this.#text.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.shiftKey && !event.isComposing) event.preventDefault(), this.#send();
    });
  }

  #wireFiles() {
    const root = this.#root;
    control(root, "upload").addEventListener("click", () => part(root, "audio-file").click());
    control(root, "attach").addEventListener("click", () => part(root, "picture-file").click());
    onFiles(part(root, "audio-file"), ([file]) => this.#sendClip(file));
    onFiles(part(root, "picture-file"), (files) => this.addPictures(files));
    const receive = (event, files) => {
      if (!files.length || !isShown(root)) return;
      event.preventDefault();
      const isSound = (file) => /^(audio|video)\//.test(file.type);
      this.addPictures([...files].filter((file) => !isSound(file)));
      const sounds = [...files].filter(isSound);
      if (sounds.length > 1) this.alert("A turn takes one recording. Add them one at a time.");
      else if (sounds.length) this.#sendClip(sounds[0]);
    };
    document.addEventListener("paste", (event) => receive(event, event.clipboardData.files));
    root.addEventListener("dragover", (event) => event.preventDefault());
    root.addEventListener("drop", (event) => receive(event, event.dataTransfer.files));
  }

  #fitText() {
    this.#text.style.height = "auto";
    if (this.#text.value) this.#text.style.height = `${this.#text.scrollHeight}px`;
  }

  #draw() {
    const chip = (label, remove, ...content) =>
      make("span", { class: "chip" }, ...content, tool("close", `Remove ${label}`, () => (remove(), this.#draw())));
    const chips = this.#pictures.map((src, index) =>
      chip("the picture", () => this.#pictures.splice(index, 1), make("img", { src, alt: "Attached picture" })),
    );
    if (this.#clip) chips.push(chip("the recording", () => (this.#clip = null), icon("wave"), "Your recording"));
    part(this.#root, "chips").replaceChildren(...chips);
    this.#fitText();
  }
}
