// A panel's line to its Python side: calls that answer once, and streams of events.

import { limits, listen, randomId, visitor } from "./store.js";

const LOST = { message: "The connection to the booth was lost. Try again in a moment.", code: "offline" };
const SILENCE_MS = 20_000; // the server sends something every two seconds
const UPLOAD_MS = 180_000;

export const failure = ({ message, code }) => Object.assign(new Error(message), { code });

export class Channel {
  #server;
  #submit;
  #open = new Map();

  constructor(server, submit) {
    this.#server = server;
    this.#submit = submit;
    listen("offline", () => [...this.#open.keys()].forEach((id) => this.#end(id, LOST)));
  }

  async call(name, data = {}) {
    const answer = await this.#server[name]({ visitor: visitor(), ...data }).catch(() => null);
    if (!answer || answer.error || !("result" in answer)) throw failure(answer?.error ?? LOST);
    return answer.result;
  }

  /** Resolves when the stream is over or stopped, and rejects with its error. */
  stream(name, data, onEvent, signal) {
    const id = randomId();
    return new Promise((resolve, reject) => {
      if (signal?.aborted) return resolve();
      this.#open.set(id, { onEvent, resolve, reject, visitor: visitor(), number: 0, timer: this.#patience(id, UPLOAD_MS) });
      signal?.addEventListener("abort", () => this.#stop(id));
      this.#submit({ ...data, stream: name, id, visitor: visitor() });
    });
  }

  receive(parcel) {
    const stream = this.#open.get(parcel?.id);
    // A stream that was stopped while it was still on its way up is stopped again now.
    if (!stream) return parcel?.number === 1 && !parcel.over && this.#stop(parcel.id, true);
    if (parcel.number <= stream.number) return;
    if (parcel.number !== ++stream.number) return this.#stop(parcel.id, true, LOST);
    clearTimeout(stream.timer);
    stream.timer = this.#patience(parcel.id, SILENCE_MS);
    for (const event of parcel.events) {
      if (event.type === "error") return this.#end(parcel.id, event.error.code === "erased" ? null : event.error);
      stream.onEvent(event);
    }
    if (parcel.over) this.#end(parcel.id);
  }

  #patience(id, milliseconds) {
    return setTimeout(() => this.#stop(id, true, LOST), milliseconds);
  }

  #stop(id, evenIfEnded, error) {
    if (evenIfEnded || this.#open.has(id)) this.call("stop", { id, visitor: this.#open.get(id)?.visitor ?? visitor() }).catch(() => {});
    this.#end(id, error);
  }

  #end(id, error) {
    const stream = this.#open.get(id);
    if (!stream) return;
    this.#open.delete(id);
    clearTimeout(stream.timer);
    if (error) stream.reject(failure(error));
    else stream.resolve();
  }
}

/** A file's untouched bytes, as a data: URL. The server tells what they are. */
export function encode(file) {
  const { uploadMb } = limits();
  return new Promise((resolve, reject) => {
    if (file.size > uploadMb * 2 ** 20) {
      const message = `This file is larger than ${uploadMb} MB. Choose a smaller or shorter one.`;
      return reject(failure({ message, code: "too_large" }));
    }
    const reader = new FileReader();
    reader.onload = () => resolve(file.size ? reader.result : "");
    reader.onerror = () => reject(new Error("This file cannot be opened. Choose it again."));
    reader.readAsDataURL(file);
  });
}

export const decode = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
