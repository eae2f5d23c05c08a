import assert from "node:assert/strict";
import test from "node:test";

import { readEvents } from "../../assets/page/events.js";
import { seeded } from "./random.js";

test("events come whole wherever the network cuts the bytes", async () => {
  const events = [{ text: "Zoë 你好 🙂" }, { text: "data: two\n\nlines" }, { text: "x".repeat(300) }];
  const bytes = new TextEncoder().encode(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
  const below = seeded(1);
  for (let round = 0; round < 100; round++) {
    let at = 0;
    const body = new ReadableStream({
      pull(stream) {
        const from = at;
        at += 1 + below(round + 1);
        from < bytes.length ? stream.enqueue(bytes.slice(from, at)) : stream.close();
      },
    });
    const read = [];
    for await (const event of readEvents(body)) if (event) read.push(event);
    assert.deepEqual(read, events);
  }
});
