// The microphone and the camera, and what to tell a visitor whose browser withholds them.

import { limits } from "./store.js";

export async function openDevice(name, constraints) {
  const instead = `You can still upload ${name === "camera" ? "a picture" : "a recording"}.`;
  if (!navigator.mediaDevices?.getUserMedia) {
    throw new Error(
      `Browsers allow the ${name} only over HTTPS or on localhost, and this page is plain HTTP. ` +
        `Ask its owner for an HTTPS link (--share makes one). ${instead}`,
    );
  }
  try {
    return await navigator.mediaDevices.getUserMedia(constraints);
  } catch (error) {
    const causes = {
      NotFoundError: `No ${name} was found. Connect one and try again.`,
      NotReadableError: `Another program is using the ${name}. Close it and try again.`,
    };
    const blocked = `The ${name} is blocked. Allow it from the icon beside the address, then try again.`;
    throw new Error(`${causes[error.name] ?? blocked} ${instead}`);
  }
}

export const closeDevice = (stream) => stream?.getTracks().forEach((track) => track.stop());

/** A button that records: one press starts, the next stops, and `onClip` gets the whole recording. */
export class RecordButton {
  #button;
  #clock;
  #handlers;
  #recorder;
  #opening = false;
  #wanted = true;

  constructor(button, clock, handlers) {
    this.#button = button;
    this.#clock = clock;
    this.#handlers = handlers;
    button.addEventListener("click", () => (this.recording ? this.finish() : this.#start()));
  }

  get recording() {
    return this.#recorder?.state === "recording";
  }

  finish() {
    this.#recorder.stop();
  }

  discard() {
    this.#wanted = false;
    if (this.recording) this.finish();
  }

  async #start() {
    if (this.#opening) return;
    const { onStart, onClip, onError, audio = true } = this.#handlers;
    this.#opening = this.#wanted = true;
    onStart();
    try {
      const stream = await openDevice("microphone", { audio });
      if (!this.#wanted) return closeDevice(stream);
      const chunks = [];
      const hideMeter = this.#showMeter(stream);
      this.#recorder = new MediaRecorder(stream);
      this.#recorder.ondataavailable = (event) => chunks.push(event.data);
      this.#recorder.onstop = () => {
        hideMeter();
        closeDevice(stream);
        if (this.#wanted) onClip(new Blob(chunks));
      };
      this.#recorder.start();
    } catch (error) {
      onError(error);
    } finally {
      this.#opening = false;
    }
  }

  #showMeter(stream) {
    const context = new AudioContext();
    const analyser = context.createMediaStreamSource(stream).connect(context.createAnalyser());
    const samples = new Float32Array(analyser.fftSize);
    const began = performance.now();
    const timer = setInterval(() => {
      analyser.getFloatTimeDomainData(samples);
      this.#button.style.setProperty("--level", Math.min(1, 2 * Math.max(...samples)));
      const seconds = Math.floor((performance.now() - began) / 1000);
      this.#clock.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
      if (seconds >= limits().clipSeconds - 1 && this.recording) this.finish();
    }, 60);
    this.#show(true);
    return () => {
      clearInterval(timer);
      context.close();
      this.#show(false);
    };
  }

  #show(recording) {
    this.#button.classList.toggle("recording", recording);
    this.#button.title = recording ? "Finish recording" : "Record";
    this.#button.setAttribute("aria-label", this.#button.title);
    this.#clock.textContent = "0:00";
    this.#clock.hidden = !recording;
  }
}
