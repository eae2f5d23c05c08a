// The microphone's sound that the server may still need: what it has not confirmed, and a question in mid-air.

const BYTES_A_SECOND = 48_000;
const BEFORE_SPEECH = BYTES_A_SECOND; // the server finds a question's start a little after it
const LARGEST_PIECE = 5 * BYTES_A_SECOND;

export class Backlog {
  /** @type {Uint8Array<ArrayBuffer>[]} */
  #confirmed = [];
  /** @type {Uint8Array<ArrayBuffer>[]} */
  #waiting = [];
  /** How many bytes of this session the server has. */
  offset = 0;

  get secondsWaiting() {
    return size(this.#waiting) / BYTES_A_SECOND;
  }

  add(pcm) {
    this.#waiting.push(pcm);
  }

  /** What to send next. It stays here until it is confirmed. */
  next() {
    let bytes = 0;
    return this.#waiting.filter((pcm) => {
      bytes += pcm.length;
      return bytes <= LARGEST_PIECE;
    });
  }

  isAll(sent) {
    return sent.length === this.#waiting.length;
  }

  confirm(sent, { speaking, asked }) {
    this.offset += size(sent);
    this.#confirmed.push(...this.#waiting.splice(0, sent.length));
    if (asked && !speaking) this.#confirmed = [];
    while (!speaking && size(this.#confirmed) > BEFORE_SPEECH) this.#confirmed.shift();
  }

  /** For a new session, on a server that has lost the old one. */
  rewind() {
    this.#waiting = [...this.#confirmed.splice(0), ...this.#waiting];
    this.offset = 0;
  }
}

const size = (pieces) => pieces.reduce((sum, pcm) => sum + pcm.length, 0);
