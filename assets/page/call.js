// The call view: Talk's conversation, recorder and player, as one shape and its captions on a whole screen.

import { captionAt } from "./captions.js";
import { Component, components, parse } from "./component.js";
import { stop } from "./composer.js";
import { conversations, updates } from "./connection.js";
import { closeDevice, frameOf, live, openCamera } from "./devices.js";
import { showPictures } from "./media.js";
import { request } from "./network.js";
import { isSounding, level, playback } from "./player.js";
import { inThePagesLanguage } from "./words.js";

const LABELS = { idle: "Press to speak", listening: "Listening", thinking: "Thinking", speaking: "Speaking" };
const TALK_KEYS = [" ", "PageDown", "PageUp", "ArrowRight", "ArrowLeft"]; // a presenter's clicker sends the last four
const HELD_MS = 700;

export const isCallLink = () => new URLSearchParams(location.search).has("call");

export class Call extends Component {
  #dialog = this.find("dialog");
  #video = this.find("video");
  /** @type {WakeLockSentinel | undefined} */
  #wakeLock;
  #level = 0;
  #pressedAt = 0;
  #announced = new Set();
  /** The text that each part was last given. */
  #given = new Map();

  constructor(id, gradio, config) {
    super(id, gradio, config);
    updates.addEventListener(`conversation:${config.conversation}`, () => this.#dialog.open && this.#showMedia());
    this.#dialog.addEventListener("close", () => this.#end());
    this.#dialog.addEventListener("keydown", (event) => this.#onKey(event));
    this.#dialog.addEventListener("keyup", (event) => this.#onKey(event));
    addEventListener("visibilitychange", () => this.#stayAwake());
    if (isCallLink()) updates.addEventListener("status", () => this.open(), { once: true });
  }

  open() {
    if (this.#dialog.open) return;
    const startsHandsFree = new URLSearchParams(location.search).get("call") === "hands-free";
    this.#setLink(true); // so that a reload, or the next visitor, is in the call too
    this.#dialog.showModal();
    this.#dialog.append(document.getElementById("notices")); // all else is under a dialog
    live.wantsWords = true;
    for (const each of this.#items) this.#announced.add(each.saved.id);
    this.#fillTheScreen();
    this.#stayAwake();
    this.#showMedia();
    this.#invite();
    this.#draw();
    if (startsHandsFree && !this.#switch.checked) this.switchHandsFree();
  }

  close() {
    this.#dialog.close();
  }

  /** The shape's press: it stops a reply, or else starts or ends a recording. */
  async press() {
    this.#fillTheScreen();
    if (!this.#switch.checked) return this.#recorder.record();
    if (["thinking", "speaking"].includes(this.#dialog.dataset.state)) stop(this.config.conversation);
    else this.switchHandsFree();
  }

  switchHandsFree() {
    this.#switch.click();
  }

  async switchCamera() {
    if (this.#video.srcObject) return this.#closeCamera();
    const stream = await openCamera();
    if (!this.#dialog.open || this.#video.srcObject) return closeDevice(stream);
    this.#video.srcObject = stream;
    live.takeFrame = () => frameOf(this.#video);
  }

  tryExample(button) {
    this.#inTheTab(`.example-${button.dataset.index}`).click();
  }

  nextVisitor() {
    request("page/next-visitor", { method: "POST" });
  }

  leave() {
    if (document.hidden) this.#closeCamera();
  }

  get #recorder() {
    return components.get(`${this.config.conversation}-recorder`);
  }

  get #switch() {
    return this.#inTheTab(".hands-free input");
  }

  get #items() {
    const { order = [], items = {} } = conversations[this.config.conversation] ?? {};
    return order.map((id) => items[id]);
  }

  /** @returns {any} */
  #inTheTab(selector) {
    return this.root.closest(".tabitem")?.querySelector(selector);
  }

  #end() {
    this.#setLink(false);
    document.body.append(/** @type {HTMLElement} */ (document.getElementById("notices")));
    live.wantsWords = false;
    this.#closeCamera();
    this.#recorder.leave();
    this.#wakeLock?.release();
    stop(this.config.conversation);
    if (document.fullscreenElement) document.exitFullscreen();
  }

  #setLink(isInACall) {
    const address = new URL(location.href);
    if (!isInACall) address.searchParams.delete("call");
    else if (!isCallLink()) address.searchParams.set("call", "");
    history.replaceState(null, "", address);
  }

  /** A browser allows this only after a press, and an iPhone or a frame may not at all. */
  #fillTheScreen() {
    if (!document.fullscreenElement) document.documentElement.requestFullscreen?.().catch(() => {});
  }

  async #stayAwake() {
    if (!this.#dialog.open || document.hidden) return;
    this.#wakeLock = await navigator.wakeLock?.request("screen").catch(() => undefined);
  }

  #closeCamera() {
    closeDevice(this.#video.srcObject);
    [this.#video.srcObject, live.takeFrame] = [null, undefined];
  }

  /** A short press starts a recording and the next ends it. A key that is held records until it is let go. */
  #onKey(event) {
    const isAnotherButtons = event.key === " " && event.target.matches("button:not(.shape)");
    if (!TALK_KEYS.includes(event.key) || isAnotherButtons) return;
    event.preventDefault();
    if (event.repeat) return;
    const wasHeld = this.#recorder.isRecording && event.timeStamp - this.#pressedAt > HELD_MS;
    if (event.type === "keydown") this.#pressedAt = event.timeStamp;
    if (event.type === "keydown" || wasHeld) this.attempt(() => this.press());
  }

  async #invite() {
    if (!this.find(".join")) return;
    const query = new URLSearchParams({ address: location.origin + location.pathname });
    const code = parse(await (await request(`page/join?${query}`)).text()).querySelector("img");
    this.find(".join").hidden = !code;
    if (code) this.find(".join img").src = code.src;
  }

  /** The frame that the last question was about, and any table that its answer points to. */
  #showMedia() {
    const [picture = ""] = this.#items.findLast((each) => each.saved.kind === "question")?.saved.picture_ids ?? [];
    const frame = this.find(".frame");
    if (frame.dataset.shows !== picture) {
      frame.replaceChildren(...(picture ? [this.find("template").content.cloneNode(true)] : []));
      frame.dataset.shows = picture;
      if (picture) frame.firstElementChild.dataset.media = picture;
    }
    showPictures(frame);
    this.find(".rows").replaceChildren(...parse(this.#items.at(-1)?.html ?? "").querySelectorAll("table"));
  }

  #draw() {
    if (!this.#dialog.open) return;
    requestAnimationFrame(() => this.#draw());
    if (this.#video.srcObject && !live.takeFrame) this.#closeCamera();
    const items = this.#items;
    const reply = items.at(-1)?.saved.kind === "reply" ? items.at(-1) : undefined;
    const state = this.#state(reply);
    Object.assign(this.#dialog.dataset, { state, isEmpty: !items.length && !live.isHearing });
    this.find("[data-do=switchHandsFree]").ariaPressed = this.#switch.checked;
    this.find("[data-do=switchCamera]").ariaPressed = Boolean(this.#video.srcObject);
    const heard = state === "speaking" ? level() : state === "listening" ? live.level : 0;
    this.#level += (heard > this.#level ? 0.4 : 0.12) * (heard - this.#level);
    this.#dialog.style.setProperty("--level", this.#level.toFixed(3));
    this.#write(".state", LABELS[state]);
    this.#caption(items, reply, state);
    this.#announce(reply, state);
  }

  #state(reply) {
    if (live.isHearing) return "listening";
    if (isSounding()) return "speaking";
    const isRunning = reply?.saved.outcome === "running";
    if (isRunning && reply.clauses.length) return "speaking"; // between two clauses
    if (isRunning || this.#recorder.root.classList.contains("opening")) return "thinking";
    return this.#switch.checked ? "listening" : "idle";
  }

  #caption(items, reply, state) {
    const question = items.findLast((each) => each.saved.kind === "question")?.saved;
    const { playing, played } = playback();
    const answer = live.isHearing ? undefined : reply?.saved;
    const isWaitingForItsVoice = answer?.spoken && answer.outcome === "running" && !reply.clauses.length;
    const isPlaying = state === "speaking" && answer?.id === playing && reply.clauses.length;
    const whole = isWaitingForItsVoice ? "" : (answer?.heard ?? answer?.text ?? "").replaceAll("*", "");
    const [said, coming] = isPlaying ? captionAt(reply.clauses, Number(played)) : [whole, ""];
    this.#write(".asked", live.isHearing ? live.words : question?.text || question?.heard || live.words);
    this.#write(".said b", said);
    this.#write(".said span", coming);
    this.find(".said").dataset.isLong = !isPlaying && whole.length > 150;
    this.#write(".sources span", (said && answer.sources.join("; ")) || "");
    this.#write(".trouble", answer?.error ?? (state === "thinking" ? reply?.progress : answer?.notes.join(" ")) ?? "");
  }

  /** A screen reader hears each state and each reply once, and nothing while the booth speaks. */
  #announce(reply, state) {
    const isOver = reply && reply.saved.outcome !== "running" && !this.#announced.has(reply.saved.id);
    if (state === "speaking" || (this.#announced.has(state) && !isOver)) return;
    const words = isOver ? [reply.saved.text, inThePagesLanguage(reply.saved.error ?? "")] : [];
    for (const each of Object.keys(LABELS)) this.#announced.delete(each);
    this.#announced.add(state).add(isOver ? reply.saved.id : "");
    this.find("[role=status]").textContent = [...words, inThePagesLanguage(LABELS[state])].join(" ").trim();
  }

  #write(selector, text) {
    if (this.#given.get(selector) !== text) this.find(selector).textContent = text;
    this.#given.set(selector, text);
  }
}
