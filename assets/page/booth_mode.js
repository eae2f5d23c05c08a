// Booth mode: one visitor after another at the same screen, each starting with nothing of the last.

import { control, part, say } from "./dom.js";
import { announce, listen } from "./store.js";

const WARNING_SECONDS = 15;

export function mountBoothMode(root) {
  const button = control(root, "next");
  if (!button) return;
  const idleSeconds = Number(button.dataset.idleSeconds);
  let lastSign = Date.now(); // a page that is loaded again may hold the last visitor's voice
  const erase = () => announce("erase", (message) => say(part(root, "alert"), message));

  for (const kind of ["pointerdown", "keydown", "input", "wheel", "drop"]) {
    document.addEventListener(kind, () => (lastSign = Date.now()), true);
  }
  listen("erased", () => {
    lastSign = null;
    say(part(root, "alert"));
    document.querySelector("#tabs [role=tab]").click();
  });
  button.addEventListener("click", erase);
  setInterval(() => {
    if (document.querySelector(".playing, .recording, .reply[aria-busy=true]")) lastSign = Date.now();
    const left = lastSign ? Math.ceil(idleSeconds - (Date.now() - lastSign) / 1000) : Infinity;
    button.querySelector("span").textContent = left <= WARNING_SECONDS ? `Next visitor in ${Math.max(left, 0)}` : "Next visitor";
    if (left <= 0) erase();
  }, 1000);
}
