import assert from "node:assert/strict";
import test from "node:test";

import { addSound, duck, nowPlaying, replay, silence } from "../../assets/page/player.js";

const started = [];
globalThis.AudioContext = class {
  state = "running";
  currentTime = 1;
  createBuffer = (_, length) => ({ length, copyToChannel() {} });
};
let volume = 1;
globalThis.GainNode = class {
  gain = {
    setTargetAtTime(value) {
      volume = value;
    },
  };
  connect = (next) => next;
};
globalThis.AnalyserNode = class {
  connect() {}
};
globalThis.AudioBufferSourceNode = class {
  connect() {}
  start(when) {
    this.frame = Math.round(when * 24_000);
    started.push(this);
  }
  stop() {
    this.stopped = true;
  }
};
test.beforeEach(() => started.splice(0));

test("each piece starts on the sample where the last ends, and one that comes twice is played once", () => {
  for (const index of [0, 1, 1, 2]) addSound("a", index, new Int16Array(101 + index));
  assert.deepEqual(
    started.map(({ frame }) => frame - started[0].frame),
    [0, 101, 203],
  );
});

test("the rest of a stopped reply is kept for a replay, and not played", () => {
  addSound("b", 0, new Int16Array(10));
  silence();
  addSound("b", 1, new Int16Array(10));
  assert.deepEqual([started.length, started[0].stopped, nowPlaying()], [1, true, null]);
  replay("b");
  assert.deepEqual([started.length, nowPlaying()], [3, { id: "b", isReplay: true }]);
  addSound("b", 2, new Int16Array(10));
  assert.deepEqual([started.length, nowPlaying()?.isReplay], [4, true]);
});

test("a new reply stops the one before", () => {
  addSound("c", 0, new Int16Array(10));
  addSound("d", 0, new Int16Array(10));
  assert.deepEqual([started[0].stopped, started[1].stopped, started[1].frame], [true, undefined, started[0].frame]);
});

test("a ducked reply plays on softly, and comes back to its full volume", () => {
  addSound("ducked", 0, new Float32Array(2400));
  duck(true);
  assert.ok(volume > 0 && volume < 0.5 && !started[0].stopped);
  duck(false);
  assert.equal(volume, 1);
});
