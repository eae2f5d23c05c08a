// Plays 16-bit PCM through Web Audio, each piece starting on the sample where the last one ends.

import { decode } from "./channel.js";
import { save } from "./dom.js";
import { limits } from "./store.js";

export const RATE = 24_000;
const HEAD_START = 0.05; // seconds

let context;
let current; // one voice at a time, across the tabs

/** Browsers allow sound only after a click or a key, so this is called from those. */
export function unlock() {
  // At the voice's own rate, pieces are not resampled one by one, which would click at the seams.
  context ??= new AudioContext({ sampleRate: RATE });
  if (context.state !== "running") context.resume();
  return context;
}

export const silence = () => current?.stop();
export const isSounding = () => Boolean(current?.playing);

export class Speech {
  #pieces = [];
  #sources = new Set();
  #nextFrame = 0;
  #framesScheduled = 0;
  #stopped = false;
  #onChange;

  constructor(onChange = () => {}) {
    this.#onChange = onChange;
  }

  get playing() {
    return this.#sources.size > 0;
  }

  get empty() {
    return this.#pieces.length === 0;
  }

  /** How much has come out of the speakers. */
  get secondsPlayed() {
    const ahead = this.playing ? Math.max(0, this.#nextFrame / RATE - context.currentTime) : 0;
    return Math.max(0, this.#framesScheduled / RATE - ahead);
  }

  add(base64) {
    const samples = new Int16Array(decode(base64).buffer);
    this.#pieces.push(samples);
    if (!this.#stopped) this.#schedule(samples);
  }

  replay() {
    this.stop();
    this.#stopped = false;
    this.#pieces.forEach((samples) => this.#schedule(samples));
  }

  stop() {
    this.#stopped = true;
    this.#sources.forEach((source) => source.stop());
    this.#sources.clear();
    this.#nextFrame = this.#framesScheduled = 0;
    this.#onChange();
  }

  download(name) {
    const header = decode(limits().wavHeader); // the server's, which holds the "synthetic" tag
    const bytes = this.#pieces.reduce((sum, samples) => sum + samples.byteLength, 0);
    const sizes = new DataView(header.buffer);
    sizes.setUint32(4, header.length - 8 + bytes, true);
    sizes.setUint32(header.length - 4, bytes, true);
    save(new Blob([header, ...this.#pieces], { type: "audio/wav" }), name);
  }

  #schedule(samples) {
    if (current !== this) silence();
    current = this;
    const buffer = unlock().createBuffer(1, samples.length, RATE);
    buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / 32768), 0);
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(context.destination);
    source.onended = () => this.#sources.delete(source) && !this.playing && this.#onChange();
    if (this.#nextFrame <= context.currentTime * RATE) {
      this.#nextFrame = Math.ceil((context.currentTime + HEAD_START) * RATE);
    }
    source.start(this.#nextFrame / RATE);
    this.#nextFrame += samples.length;
    this.#framesScheduled += samples.length;
    this.#sources.add(source);
    this.#onChange();
  }
}
