import assert from "node:assert/strict";
import test from "node:test";

let Capture;
globalThis.AudioWorkletProcessor = class {
  pieces = [];
  port = { postMessage: (bytes) => this.pieces.push(new Int16Array(bytes.buffer)) };
};
globalThis.registerProcessor = (_, processor) => {
  Capture = processor;
};
await import("../../assets/page/capture.js");

for (const rate of [16_000, 24_000, 44_100, 48_000, 96_000]) {
  test(`a tone at ${rate} Hz keeps its length, pitch and level`, () => {
    globalThis.sampleRate = rate;
    const tone = Float32Array.from({ length: rate }, (_, at) => 0.5 * Math.sin((2 * Math.PI * 300 * at) / rate));
    const capture = new Capture();
    for (let at = 0; at < rate; at += 128) capture.process([[tone.subarray(at, at + 128)]]);
    const samples = capture.pieces.flatMap((piece) => [...piece]);
    assert.equal(samples.length, 31 * 768);
    const errors = samples.map((sample, at) => sample / 32767 - 0.5 * Math.sin((2 * Math.PI * 300 * at) / 24_000));
    assert.ok(Math.max(...errors.map(Math.abs)) < 0.05);
  });
}

test("an input with no channel is silence, which ends a question", () => {
  globalThis.sampleRate = 48_000;
  const capture = new Capture();
  for (let block = 0; block < 12; block++) capture.process([[]]);
  assert.deepEqual(capture.pieces, [new Int16Array(768)]);
});
