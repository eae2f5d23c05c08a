// An audio worklet: the microphone as 24 kHz 16-bit PCM, in pieces of 32 ms.
// It resamples for itself, because Firefox gives a microphone only to a context at the device's own rate.

const RATE = 24_000;
const PIECE = 768;
const SILENCE = new Float32Array(128); // for which Firefox gives no channel at all

class Capture extends AudioWorkletProcessor {
  #piece = new Int16Array(PIECE);
  #filled = 0;
  #sum = 0;
  #covered = 0; // how much of the next output sample the input has covered

  process(inputs) {
    for (const sample of inputs[0][0] ?? SILENCE) {
      for (let left = RATE / sampleRate; left > 1e-9; ) {
        const share = Math.min(left, 1 - this.#covered);
        this.#sum += sample * share;
        this.#covered += share;
        left -= share;
        if (this.#covered > 1 - 1e-9) this.#emit();
      }
    }
    return true;
  }

  #emit() {
    this.#piece[this.#filled++] = 32767 * Math.max(-1, Math.min(1, this.#sum));
    this.#sum = this.#covered = 0;
    if (this.#filled < PIECE) return;
    this.port.postMessage(new Uint8Array(this.#piece.buffer.slice()));
    this.#filled = 0;
  }
}

registerProcessor("capture", Capture);
