// Hands-free: the microphone stays open, and the server tells whose turn it is. The Transcript shows the turns.

import { Backlog } from "./backlog.js";
import { closeDevice, openDevice } from "./devices.js";
import { request } from "./network.js";
import { isSounding, silence } from "./player.js";
import { randomId } from "./storage.js";

const ECHO_MS = 400; // a room rings on after the speakers have stopped
const PATIENCE_MS = 3000;
const MOST_SECONDS_WAITING = 60;
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

export class HandsFree {
  patient = false;
  options = {};
  #backlog = new Backlog();
  #state = "Connecting";
  #speaking = false;
  #deafUntil = 0;
  #ended = false;
  #close = () => {};
  #label;
  #pictures;
  #onEnd;

  constructor(label, pictures, onEnd) {
    [this.#label, this.#pictures, this.#onEnd] = [label, pictures, onEnd];
    this.#draw();
    this.#run().catch((error) => this.end(error.message));
  }

  end(message) {
    if (this.#ended) return;
    this.#ended = this.#label.hidden = true;
    this.#close();
    this.#onEnd(message);
  }

  async #run() {
    const stream = await openDevice("microphone", { audio: { echoCancellation: true, noiseSuppression: true } });
    const context = new AudioContext();
    this.#close = () => {
      closeDevice(stream);
      context.close();
    };
    if (this.#ended) return this.#close();
    await context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
    const capture = new AudioWorkletNode(context, "capture", { channelCount: 1, channelCountMode: "explicit" });
    capture.port.onmessage = ({ data }) => this.#onSound(data);
    context.createMediaStreamSource(stream).connect(capture).connect(context.destination); // Safari runs it only so
    for (let session = randomId(); !this.#ended; await pause(50)) {
      try {
        await this.#send(session);
      } catch (/** @type {any} */ error) {
        if (error.code === "session_lost") {
          session = randomId();
          this.#backlog.rewind();
        } else if (error.code === "offline" && this.#backlog.secondsWaiting < MOST_SECONDS_WAITING) {
          this.#state = "Reconnecting";
          await pause(500);
        } else throw error.code === "offline" ? new Error("Hands-free is off, after a minute with no booth.") : error;
      }
    }
  }

  async #send(session) {
    const [sent, pictures] = [this.#backlog.next(), this.#pictures?.ids ?? []];
    const query = new URLSearchParams({ ...this.options, session, offset: String(this.#backlog.offset) });
    for (const id of pictures) query.append("pictures", id);
    const signal = AbortSignal.timeout(PATIENCE_MS + 100 * sent.length);
    const response = await request(`page/listen?${query}`, { method: "POST", body: new Blob(sent), signal });
    const heard = await response.json();
    this.#backlog.confirm(sent, heard);
    if (heard.speaking && !this.#speaking) silence();
    if (heard.asked) this.#pictures?.drop(pictures);
    [this.#speaking, this.#state] = [heard.speaking, ""];
  }

  #onSound(pcm) {
    // It is the end of playing that counts, not of receiving.
    if (this.#draw() !== "Listening" && !this.#state && this.patient) this.#deafUntil = performance.now() + ECHO_MS;
    if (this.#speaking || performance.now() >= this.#deafUntil) this.#backlog.add(pcm);
  }

  #draw() {
    const isThinking = this.#label.closest(".chat")?.querySelector(".reply[aria-busy=true]");
    const state = this.#state || (isSounding() ? "Speaking" : isThinking ? "Thinking" : "Listening");
    if (this.#label.textContent !== state) this.#label.textContent = this.#label.dataset.state = state;
    this.#label.classList.toggle("hearing", this.#speaking);
    this.#label.hidden = this.#ended;
    return state;
  }
}
