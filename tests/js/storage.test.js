import assert from "node:assert/strict";
import test from "node:test";

import { choices, currentVisitor, drafts } from "../../assets/page/storage.js";

class Storage {
  getItem(key) {
    return this[key] ?? null;
  }
  setItem(key, value) {
    if (String(value).length > 100) throw new Error("full");
    this[key] = String(value);
  }
  removeItem(key) {
    delete this[key];
  }
}
test.beforeEach(() => Object.assign(globalThis, { localStorage: new Storage(), sessionStorage: new Storage() }));

test("a visitor keeps token and drafts, and the next one gets neither", () => {
  const first = currentVisitor();
  drafts.set("talk", "A secret");
  assert.deepEqual([currentVisitor(), drafts.get("talk")], [first, "A secret"]);
  choices.clear();
  assert.notEqual(currentVisitor(), first);
  assert.equal(drafts.get("talk"), null);
});

test("what does not fit is still there for this page", () => {
  drafts.set("long", "x".repeat(200));
  assert.equal(drafts.get("long").length, 200);
});
