import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { captionAt } from "../../assets/page/captions.js";
import { translator } from "../../assets/page/phrases.js";

const german = translator(readFileSync("assets/page/words.tsv", "utf8"), "de");

test("a text is translated a sentence at a time, with its figures and names in place", () => {
  for (const [english, expected] of [
    [" Start over\n", " Neu anfangen\n"],
    ["That is 30 turns in a minute. Wait 12 seconds.", "Das sind 30 Fragen in einer Minute. Warten Sie 12 Sekunden."],
    ['The speech engine "$& {1}" is down.', "Das Modell „$& {1}“ ist ausgefallen."],
    ["a.wav: The audio file is empty.", "a.wav: Die Audiodatei ist leer."],
    ["2 of 5 ready · 40%", "2 von 5 bereit · 40%"],
    ["Welcome to Acme", "Welcome to Acme"],
  ]) {
    assert.equal(german(english), expected);
  }
});

test("captions follow the voice, and show every word of a long clause once", () => {
  const long = Array.from({ length: 50 }, (_, at) => `w${at}`);
  const clauses = [
    [0, 2, "one two three four"],
    [2, 12, long.join(" ")],
  ];
  assert.deepEqual(captionAt(clauses, 0.6), ["one two", "three four"]);
  const newest = long.map((_, at) =>
    captionAt(clauses, 2.1 + at / 5)[0]
      .split(" ")
      .at(-1),
  );
  assert.deepEqual(newest, long);
});
