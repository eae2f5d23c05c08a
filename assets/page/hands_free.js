// Hands-free on the Talk tab: the microphone stays open, and the server tells whose turn it is.

import { closeDevice, openDevice } from "./devices.js";
import { control, isShown, part } from "./dom.js";
import { Line } from "./line.js";
import { isSounding } from "./player.js";
import { listen, remembered } from "./store.js";

const ECHO_MS = 400; // a room rings on after the speakers have stopped

export class HandsFree {
  #root;
  #conversation;
  #line;
  #closeMicrophone;
  #starting;
  #connected = false;
  #hearing = false;
  #deafUntil = 0;
  #turns = new Map(); // by the id of the visitor's item
  #answer; // the latest turn that is being, or has been, answered
  #next; // the turn that the next answer belongs to

  constructor(root, conversation) {
    this.#root = root;
    this.#conversation = conversation;
    const patient = part(root, "patient");
    patient.checked = remembered.get("patient") === "true";
    patient.addEventListener("change", () => remembered.set("patient", patient.checked));
    part(root, "hands-free").addEventListener("change", ({ target }) => (target.checked ? this.#start() : this.#end()));
    conversation.addEventListener("stop", () => this.#interrupt());
    conversation.addEventListener("forgotten", () => this.#line && this.#connect());
    for (const choice of ["voice", "language"]) listen(choice, () => this.#sendChoices());
    listen("erased", () => this.#end());
    new ResizeObserver(() => isShown(root) || this.#end()).observe(root);
  }

  async #start() {
    const starting = (this.#starting = Symbol());
    this.#conversation.composer.alert();
    this.#conversation.composer.stopRecording();
    try {
      const close = await openMicrophone((pcm) => this.#onSound(pcm));
      if (this.#starting !== starting) return close();
      this.#closeMicrophone = close;
      this.#connect();
    } catch (error) {
      this.#end(error.message);
    }
  }

  #connect() {
    this.#line?.close();
    this.#dropped();
    this.#line = new Line(this.#conversation.id, {
      onEvent: (event) => this.#onEvent(event),
      onDrop: () => this.#dropped("The line dropped here."),
      onGiveUp: (message) => this.#end(message),
    });
    this.#draw();
  }

  #end(message) {
    this.#interrupt();
    this.#line?.close();
    this.#closeMicrophone?.();
    this.#line = this.#closeMicrophone = this.#starting = null;
    this.#dropped();
    part(this.#root, "hands-free").checked = false;
    if (message) this.#conversation.composer.alert(message);
  }

  #dropped(note) {
    for (const { reply } of this.#turns.values()) {
      if (note && reply.writing) reply.note(note);
      reply.end();
    }
    this.#turns.clear();
    this.#answer = this.#next = null;
    this.#connected = this.#hearing = false;
    this.#draw();
  }

  #sendChoices() {
    const voice = this.#conversation.voice();
    const input = { transcription: { language: this.#conversation.language() || null } };
    const audio = { input, output: { voice: voice ?? "default" } };
    this.#line?.send("session.update", { session: { audio, output_modalities: [voice ? "audio" : "text"] } });
  }

  #onSound(pcm) {
    this.#draw();
    // It is the end of playing that counts, not of receiving.
    const answering = isSounding() || this.#conversation.busy;
    if (answering && part(this.#root, "patient").checked) this.#deafUntil = performance.now() + ECHO_MS;
    if (!this.#hearing && performance.now() < this.#deafUntil) return;
    this.#line?.send("input_audio_buffer.append", { audio: btoa(String.fromCharCode(...pcm)) });
  }

  /** Stops the answer, and tells the server how much of it came out of the speakers. */
  #interrupt() {
    const { reply, itemId, spoken } = this.#answer ?? {};
    if (!reply?.busy) return;
    const played = Math.round(1000 * reply.speech.secondsPlayed);
    if (spoken) this.#line?.send("conversation.item.truncate", { item_id: itemId, content_index: 0, audio_end_ms: played });
    else this.#line?.send("response.cancel");
    reply.speech.stop();
    reply.note("Interrupted.");
    reply.end();
    this.#answer = null;
  }

  #onEvent(event) {
    const conversation = this.#conversation;
    const answer = this.#answer?.id === (event.response_id ?? event.response?.id) ? this.#answer : null;
    switch (event.type) {
      case "session.created":
        this.#connected = true;
        this.#sendChoices();
        if (conversation.continues && !event.omnibooth.resumed) {
          conversation.composer.alert("The earlier turns were forgotten, after a restart or a long pause.");
          conversation.continues = false;
        }
        break;
      case "input_audio_buffer.speech_started":
        this.#hearing = true;
        conversation.stop();
        this.#sendAttachments();
        break;
      case "input_audio_buffer.speech_stopped":
        this.#hearing = false;
        break;
      case "input_audio_buffer.committed":
        this.#next = conversation.show({ text: "", pictures: [], ...this.#next?.attached, clip: true });
        this.#turns.set(event.item_id, this.#next);
        break;
      case "conversation.item.input_audio_transcription.completed":
        this.#turns.get(event.item_id)?.handle({ type: "heard", text: event.transcript });
        break;
      case "conversation.item.input_audio_transcription.failed":
        if (event.error.code === "no_speech") this.#turns.get(event.item_id)?.remove(); // a cough is no turn
        break;
      case "response.created":
        this.#answer = this.#next?.reply && { ...this.#next, id: event.response.id };
        if (this.#answer) this.#answer.spoken = event.response.output_modalities[0] === "audio";
        this.#next = null;
        break;
      case "response.output_item.added":
        if (answer) answer.itemId = event.item.id;
        break;
      case "response.output_audio_transcript.delta":
      case "response.output_text.delta":
        answer?.handle(event.delta ? { type: "text", delta: event.delta } : { type: "progress", ...event.omnibooth });
        break;
      case "response.output_audio.delta":
        answer?.handle({ type: "sound", pcm: event.delta });
        break;
      case "response.done":
        event.omnibooth.notes.forEach((message) => answer?.handle({ type: "note", message, lasting: true }));
        if (["completed", "incomplete"].includes(event.response.status)) {
          answer?.handle({ type: "written", finish_reason: event.response.status === "completed" ? "stop" : "length" });
        }
        answer?.handle({ type: "timings", seconds: event.omnibooth.timings ?? {} });
        answer?.reply.end();
        break;
      case "error":
        this.#onError(event.error);
    }
    this.#draw();
  }

  #onError({ code, message }) {
    if (code === "idle") return this.#end(message);
    if (["no_speech", "erased", "response_cancel_not_active"].includes(code)) return;
    const reply = this.#next?.reply ?? (this.#answer?.reply.writing && this.#answer.reply);
    if (!reply) return this.#conversation.composer.alert(message);
    reply.note(message, "alert");
    reply.end();
  }

  /** Pictures that wait in the composer belong to what is being said. */
  #sendAttachments() {
    const pictures = this.#conversation.composer.takePictures();
    if (!pictures.length) return;
    this.#next = { attached: { pictures } };
    const content = pictures.map((url) => ({ type: "input_image", image_url: url }));
    this.#line.send("conversation.item.create", { item: { type: "message", role: "user", content } });
  }

  #draw() {
    const busy = isSounding() ? "Speaking" : this.#conversation.busy ? "Thinking" : "Listening";
    const state = this.#connected ? busy : "Connecting";
    const label = part(this.#root, "state");
    if (label.textContent !== state) label.textContent = label.dataset.state = state;
    label.classList.toggle("hearing", this.#hearing);
    label.hidden = part(this.#root, "patient").parentElement.hidden = !this.#line;
    control(this.#root, "record").hidden = Boolean(this.#line);
  }
}

async function openMicrophone(onSound) {
  const stream = await openDevice("microphone", { audio: { echoCancellation: true, noiseSuppression: true } });
  const context = new AudioContext();
  const close = () => (closeDevice(stream), context.close());
  try {
    await context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
  } catch {
    close();
    throw new Error("Hands-free could not be started. The microphone button still works.");
  }
  const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
  capture.port.onmessage = ({ data }) => onSound(data);
  context.createMediaStreamSource(stream).connect(capture);
  return close;
}
