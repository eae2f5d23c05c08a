// Push-to-talk: one press starts, and the next uploads the whole recording. One that is not sent waits as a chip.

import { Component } from "./component.js";
import { closeDevice, live, openDevice } from "./devices.js";
import { HandsFree } from "./hands_free.js";
import {
  attached,
  attachments,
  deliver,
  detach,
  isWaitingToUpload,
  limits,
  setAttached,
  takeIn,
  upload,
} from "./media.js";
import { LOST, notify, request } from "./network.js";
import { drafts } from "./storage.js";

// The browser's own filters change how a voice sounds.
const UNFILTERED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };

export class Recorder extends Component {
  /** @type {MediaRecorder | undefined} */
  #recorder;
  /** @type {HandsFree | undefined} */
  #handsFree;
  /** Over once the last recording has been uploaded or refused. @type {Promise<unknown>} */
  #busy = Promise.resolve();
  #state = "idle";
  #sendsAtItsEnd = false;
  #discards = 0;
  /** The recording that an event is working on. @type {string | undefined} */
  #inUse;

  constructor(id, gradio, config) {
    super(id, gradio, config);
    gradio.watch("value", () => detach(gradio.props.value));
    attachments.addEventListener("change", () => this.#draw());
    this.#draw();
  }

  get isRecording() {
    return this.#state === "recording";
  }

  async record() {
    if (this.#state === "recording") return this.#finish(true);
    if (this.#state !== "idle") return;
    this.#state = "opening";
    this.gradio.trigger("start_recording");
    try {
      const stream = await openDevice("microphone", { audio: this.config.kind === "clip" || UNFILTERED });
      if (this.#state === "opening") this.#start(stream);
      else closeDevice(stream);
    } finally {
      if (this.#state === "opening") this.#state = "idle";
    }
  }

  upload() {
    this.find("input").click();
  }

  use() {
    this.gradio.trigger("stop_recording");
  }

  /** The id of the recording, once the booth has it. */
  async current() {
    await deliver(attached(this.id));
    [this.#inUse] = attached(this.id);
    const named = attached(this.id).map((id) => [id, drafts.get(`name.${id}`) ?? ""]);
    return this.config.most > 1 ? JSON.stringify(named) : (this.#inUse ?? null);
  }

  async fetch(path) {
    this.receive([await (await request(path)).blob()]);
  }

  remove() {
    setAttached(this.id, []);
  }

  /** Drops the recording, even one that is still being made or uploaded. */
  discard() {
    this.#discards++;
    this.#finish(false);
    this.remove();
  }

  receive(files) {
    this.#finish(false);
    const { most } = this.config;
    if (files.length > most && most > 1) throw new Error(`Add at most ${most} clips at a time.`);
    if (files.length > most) throw new Error("A turn takes one recording. Add them one at a time.");
    const discards = this.#discards;
    this.#busy = this.#busy.then(() => this.#takeIn(files, true, discards));
  }

  leave() {
    this.#finish(false);
    this.#handsFree?.end();
  }

  async settle() {
    this.#finish(false);
    await this.#busy;
  }

  listen(on, patient, voice, language) {
    if (on && !this.#handsFree) {
      this.#finish(false);
      this.#handsFree = new HandsFree(this.find(".listening"), `${this.config.conversation}-pictures`, (message) => {
        this.#handsFree = undefined;
        this.gradio.trigger("stop");
        if (message) notify(message);
      });
    }
    if (on)
      Object.assign(this.#handsFree ?? {}, {
        patient,
        options: { conversation: this.config.conversation, voice, language },
      });
    else this.#handsFree?.end();
  }

  #start(stream) {
    const recorder = new MediaRecorder(stream);
    const [chunks, discards] = [/** @type {Blob[]} */ ([]), this.#discards];
    const hideMeter = this.#showMeter(stream);
    recorder.ondataavailable = (event) => chunks.push(event.data);
    this.#busy = new Promise((stopped) => recorder.addEventListener("stop", stopped)).then(() => {
      this.#state = "idle"; // also when the microphone was unplugged
      hideMeter();
      closeDevice(stream);
      return this.#takeIn([new Blob(chunks)], this.#sendsAtItsEnd, discards);
    });
    [this.#recorder, this.#state, this.#sendsAtItsEnd] = [recorder, "recording", false];
    recorder.start();
  }

  #finish(sends) {
    if (this.#state === "opening") this.#state = "idle";
    if (this.#state !== "recording") return;
    [this.#state, this.#sendsAtItsEnd] = ["finishing", sends];
    this.#recorder?.stop();
  }

  #takeIn(files, sends, discards) {
    return this.attempt(() => takeIn(() => this.#keep(files, sends, discards)));
  }

  async #keep(files, sends, discards) {
    if (discards !== this.#discards) return;
    this.root.classList.add("opening");
    const ids = await this.#upload(files).finally(() => this.root.classList.remove("opening"));
    if (discards !== this.#discards || !ids.length) return;
    const [replaced] = attached(this.id);
    setAttached(this.id, ids);
    if (replaced && replaced !== this.#inUse) notify("Your new recording has replaced the one that was not sent.");
    else if (ids.some(isWaitingToUpload)) notify(LOST);
    if (sends && !ids.some(isWaitingToUpload)) this.use();
  }

  /** Of several files, those that are refused are named, and the others are kept. */
  async #upload(files) {
    const [ids, refusals] = [/** @type {string[]} */ ([]), /** @type {string[]} */ ([])];
    for (const file of files) {
      try {
        ids.push(await upload(this.config.kind, file));
        if (this.config.most > 1) drafts.set(`name.${ids.at(-1)}`, file.name ?? "");
      } catch (/** @type {any} */ error) {
        if (files.length === 1) throw error;
        refusals.push(`${file.name}: ${error.message}`);
      }
    }
    if (refusals.length) notify(refusals.join("\n"));
    return ids;
  }

  #draw() {
    this.find(".chips").hidden = !attached(this.id).length;
    this.find(".unsent").hidden = !attached(this.id).some(isWaitingToUpload);
  }

  #showMeter(stream) {
    const [button, clock, context] = [this.find(".mic"), this.find(".recording-clock"), new AudioContext()];
    const analyser = context.createAnalyser();
    context.createMediaStreamSource(stream).connect(analyser);
    const [samples, began] = [new Float32Array(analyser.fftSize), performance.now()];
    const timer = setInterval(() => {
      analyser.getFloatTimeDomainData(samples);
      const [level, seconds] = [Math.max(...samples), Math.floor((performance.now() - began) / 1000)];
      live.level = Math.min(1, 2 * level);
      button.style.setProperty("--level", live.level);
      clock.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
      if (level > 0.1) dispatchEvent(new Event("voice")); // a sign of life, as a touch is
      if (seconds >= limits.clipSeconds - 1) this.#finish(true);
    }, 60);
    const show = (recording) => {
      Object.assign(live, { isHearing: recording, level: 0, words: "" });
      button.className = recording ? "mic recording icon-check" : "mic icon-mic";
      button.title = button.ariaLabel = recording ? "Finish recording" : "Record";
      Object.assign(clock, { textContent: "0:00", hidden: !recording });
    };
    show(true);
    return () => {
      clearInterval(timer);
      context.close();
      show(false);
    };
  }
}
