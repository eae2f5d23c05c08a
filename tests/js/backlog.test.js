import assert from "node:assert/strict";
import test from "node:test";

import { Backlog } from "../../assets/page/backlog.js";
import { seeded } from "./random.js";

const tenthOfASecond = (number) => new Uint8Array(4800).fill(number);
const numbers = (pieces) => pieces.map((piece) => piece[0]);

test("every piece arrives once and in order, whichever requests fail", () => {
  const [backlog, below, arrived] = [new Backlog(), seeded(2), []];
  for (let number = 0; number < 250 || backlog.secondsWaiting; number++) {
    const sent = backlog.next();
    if (number < 250) backlog.add(tenthOfASecond(number));
    assert.ok(sent.length <= 50);
    if (below(40)) continue;
    assert.equal(backlog.offset, 4800 * arrived.length);
    arrived.push(...numbers(sent));
    backlog.confirm(sent, { speaking: false, asked: false });
  }
  assert.deepEqual(arrived, [...Array(250).keys()]);
});

test("a new session is given the question in mid-air, and never one that was asked", () => {
  const backlog = new Backlog();
  const send = (from, to, heard) => {
    for (let number = from; number < to; number++) backlog.add(tenthOfASecond(number));
    backlog.confirm(backlog.next(), heard);
  };
  send(0, 30, { speaking: false });
  send(30, 40, { speaking: true });
  backlog.rewind();
  assert.deepEqual([backlog.offset, numbers(backlog.next())], [0, [...Array(40).keys()].slice(20)]);
  send(40, 41, { speaking: false, asked: true });
  backlog.rewind();
  assert.deepEqual(backlog.next(), []);
});
