// Hands-free: the microphone stays open, and the server tells whose turn it is. The Transcript shows the turns.

import { Backlog } from "./backlog.js";
import { components } from "./component.js";
import { closeDevice, live, openDevice } from "./devices.js";
import { attached, deliver, detach } from "./media.js";
import { LOST, notify, request } from "./network.js";
import { duck, isSounding, playback, silence } from "./player.js";
import { randomId } from "./storage.js";

const ECHO_MS = 400; // a room rings on after the speakers have stopped
const PATIENCE_MS = 3000;
const MAX_OFFLINE_MS = 60_000;
const [BUSY_MS, NOISY_MS, QUIET_MS] = [50, 250, 2000]; // between requests
const TOO_LOUD = "It is too loud here for hands-free. Switch it off, and use the microphone button.";
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

export class HandsFree {
  patient = false;
  options = {};
  #backlog = new Backlog();
  #state = "Connecting";
  #speaking = false;
  #hasCutIn = false;
  #isTooLoud = false;
  #isFrameWanted = false;
  #deafUntil = 0;
  #sentAt = performance.now();
  #loudAt = 0;
  #noiseFloor = 0;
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

  /** Closes the microphone. What it has heard is still sent, so a question that was just spoken is answered. */
  end(message) {
    if (this.#ended) return;
    this.#ended = this.#label.hidden = true;
    this.#close();
    duck(false);
    Object.assign(live, { isHearing: false, level: 0, words: "" });
    this.#onEnd(message);
  }

  async #run() {
    // Automatic gain would raise the hall to the visitor's level, and the server tells them apart by that.
    const audio = { echoCancellation: true, noiseSuppression: true, autoGainControl: false };
    const stream = await openDevice("microphone", { audio });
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
    for (let session = randomId(), isOver = false; !isOver; await this.#untilDue()) {
      try {
        isOver = await this.#send(session);
      } catch (/** @type {any} */ error) {
        if (error.code === "session_lost") {
          session = randomId();
          this.#backlog.rewind();
        } else if (error.code === "offline" && performance.now() - this.#sentAt < MAX_OFFLINE_MS) {
          this.#state = "Reconnecting";
          await pause(500);
        } else throw error.code === "offline" ? new Error("Hands-free is off, after a minute with no booth.") : error;
      }
    }
  }

  /** Each request costs the server more than its sound does, so a quiet room is sent only every two seconds. */
  async #untilDue() {
    await pause(BUSY_MS);
    while (!(this.#ended || this.#speaking || this.#state || this.#isFrameWanted || this.#backlog.secondsWaiting > 3)) {
      const isReplying = this.#label.dataset.state !== "Listening";
      const interval = isReplying ? BUSY_MS : this.#loudAt > this.#sentAt ? NOISY_MS : QUIET_MS;
      if (performance.now() - this.#sentAt >= interval) return;
      await pause(BUSY_MS / 2);
    }
  }

  /** Returns whether that was the last of the sound, after the microphone was switched off. */
  async #send(session) {
    const [sent, pictures] = [this.#backlog.next(), attached(this.#pictures)];
    const isLast = this.#ended && this.#backlog.isAll(sent);
    const position = { session, offset: String(this.#backlog.offset), is_last: String(isLast) };
    const call = { has_camera: String(Boolean(live.takeFrame) && !this.#ended), wants_words: String(live.wantsWords) };
    const query = new URLSearchParams({ ...this.options, ...position, ...call, ...playback() });
    for (const id of pictures) query.append("pictures", id);
    await deliver(pictures).catch((error) => error.code === "offline" || notify(error.message));
    const signal = AbortSignal.timeout(PATIENCE_MS + 100 * sent.length);
    const response = await request(`page/listen?${query}`, { method: "POST", body: new Blob(sent), signal });
    const heard = await response.json().catch(() => {
      throw Object.assign(new Error(LOST), { code: "offline" }); // the network failed between its head and its body
    });
    this.#backlog.confirm(sent, heard);
    if (heard.cut_in && !this.#hasCutIn) silence();
    if (heard.speaking !== this.#speaking) duck(heard.speaking && !this.#ended);
    if (heard.too_loud && !this.#isTooLoud) notify(TOO_LOUD);
    [this.#hasCutIn, this.#isTooLoud] = [heard.cut_in, heard.too_loud];
    if (heard.asked) detach(...pictures);
    [this.#speaking, this.#state, this.#sentAt] = [heard.speaking, "", performance.now()];
    if (!this.#ended) Object.assign(live, { isHearing: heard.cut_in, words: heard.words });
    this.#isFrameWanted = heard.wants_frame;
    if (heard.wants_frame) await this.#attachFrame();
    return isLast;
  }

  /** A frame is taken only once a question has ended, so that no other leaves the browser. */
  async #attachFrame() {
    await components.get(this.#pictures).settle();
    if (!attached(this.#pictures).length) live.takeFrame = undefined; // the notice says why, and the camera closes
  }

  #onSound(pcm) {
    const peak = Math.max(...new Int16Array(pcm.buffer));
    live.level = this.#ended ? 0 : Math.min(1, peak / 16_384);
    if (peak > 2 * this.#noiseFloor + 100) this.#loudAt = performance.now();
    this.#noiseFloor += 0.02 * (peak - this.#noiseFloor);
    // It is the end of playing that counts, not of receiving.
    if (this.#draw() !== "Listening" && !this.#state && this.patient) this.#deafUntil = performance.now() + ECHO_MS;
    if (!this.#ended && (this.#speaking || performance.now() >= this.#deafUntil)) this.#backlog.add(pcm);
  }

  #draw() {
    const isThinking = this.#label.closest(".chat")?.querySelector(".reply[aria-busy=true]");
    const state = this.#state || (isSounding() ? "Speaking" : isThinking ? "Thinking" : "Listening");
    const words = state === "Listening" && this.#isTooLoud ? "Too loud" : state;
    if (this.#label.dataset.label !== words) this.#label.textContent = words;
    Object.assign(this.#label.dataset, { state, label: words });
    this.#label.classList.toggle("hearing", this.#speaking);
    this.#label.hidden = this.#ended;
    return state;
  }
}
