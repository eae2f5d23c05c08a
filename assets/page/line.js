// The WebSocket to /v1/realtime. It opens again by itself when it drops.

import { visitor } from "./store.js";

const RETRY_MS = [300, 1000, 2000, 4000, 8000, 15_000];
const OPEN_WITHIN_MS = 8000;
const BLOCKED = "Hands-free needs a WebSocket, and this network blocks it. The microphone button still works.";
const LOST = "The hands-free line was lost. Switch it on again, or use the microphone button.";

export class Line {
  #conversation;
  #handlers;
  #socket;
  #timer;
  #retries = null; // null until it has been open once

  constructor(conversation, handlers) {
    this.#conversation = conversation;
    this.#handlers = handlers;
    this.#open();
  }

  send(type, fields = {}) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify({ type, ...fields }));
  }

  close() {
    clearTimeout(this.#timer);
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
  }

  #open() {
    const url = new URL(`v1/realtime?conversation=${this.#conversation}`, document.baseURI);
    url.protocol = url.protocol.replace("http", "ws");
    // A browser's WebSocket takes no headers. This is the protocol's way of sending a token without one.
    this.#socket = new WebSocket(url, ["realtime", `openai-insecure-api-key.${visitor()}`]);
    this.#timer = setTimeout(() => this.#socket.close(), OPEN_WITHIN_MS);
    this.#socket.onmessage = ({ data }) => {
      clearTimeout(this.#timer);
      this.#retries = 0;
      this.#handlers.onEvent(JSON.parse(data));
    };
    this.#socket.onclose = () => {
      clearTimeout(this.#timer);
      if (this.#retries === null) return this.#handlers.onGiveUp(BLOCKED);
      if (this.#retries === RETRY_MS.length) return this.#handlers.onGiveUp(LOST);
      this.#timer = setTimeout(() => this.#open(), RETRY_MS[this.#retries++]);
      this.#handlers.onDrop();
    };
  }
}
