// Sends a tab's draft. Send takes the draft out of the bar at once, and only a failure puts it back, so nothing that the
// server answers later can overwrite what the visitor has done since. Commands reach the server in their order.

import { components } from "./component.js";
import { conversations, updates } from "./connection.js";
import { attached, deliver, detach, setAttached } from "./media.js";
import { notify, request } from "./network.js";
import { nowPlaying, silence } from "./player.js";
import { drafts, randomId } from "./storage.js";

/** @typedef {{ id: string, text: string, clip: string | null, pictures: string[] }} Question */

const NOT_ERASED = "Starting over needs the booth, so nothing has been erased.";
const post = (name, command, body = {}) =>
  request(`page/${name}/${command}`, { method: "POST", body: JSON.stringify(body) });
/** The questions that are on their way, which a reload must not lose. @type {Record<string, [string, Question]>} */
const sending = JSON.parse(drafts.get("sending") ?? "{}");
const composers = new Map();

/** @returns {Composer} */
export function composer(name) {
  if (!composers.has(name)) composers.set(name, new Composer(name));
  return composers.get(name);
}

/** Silences a conversation's replies at once, and has the server stop them as soon as it can be reached. */
export async function stop(name) {
  const playing = nowPlaying();
  const isActive = ({ id, outcome }) => outcome === "running" || (id === playing?.id && !playing?.isReplay);
  const items = Object.values(conversations[name]?.items ?? {}).map((item) => item.saved);
  const replies = items.filter(isActive).map(({ id }) => id);
  for (const id of [...replies, playing?.id]) if (id) silence(id);
  while (replies.length && (await post(name, "stop", { replies }).catch((error) => error)).code === "offline") {
    await new Promise((resume) => setTimeout(resume, 500));
  }
}

class Composer {
  #queue = Promise.resolve();
  #startedOver = 0;
  /** The last question that was put back. It may have arrived all the same. @type {Question | undefined} */
  #unsure;
  /** The draft when Enter was pressed. Gradio's event comes a moment later, when more may have been typed. */
  #entered = "";

  constructor(name) {
    this.name = name;
    this.pictures = `${name}-pictures`;
    this.recorder = `${name}-recorder`;
    updates.addEventListener(`conversation:${name}`, () => this.#takeOutIfArrived());
  }

  enter() {
    this.#entered = this.#text;
  }

  send(choices) {
    const text = this.#entered && this.#text.startsWith(this.#entered) ? this.#entered : this.#text;
    const startedOver = this.#startedOver;
    this.#entered = "";
    const parts = [components.get(this.recorder), components.get(this.pictures)];
    const question = { id: randomId(), text, clip: null, pictures: [] };
    this.#track(question, true);
    this.#text = this.#text.slice(text.length);
    // A recording is finished, an open camera takes its picture, and uploads arrive, before the question goes.
    const taken = Promise.all(parts.map((part) => part.settle())).then(() => this.#takeMedia(question, startedOver));
    this.#inOrder(async () => {
      await taken;
      try {
        if (startedOver !== this.#startedOver) return;
        await this.#withMedia([...question.pictures, question.clip].filter(Boolean), "ask", { ...question, choices });
      } catch (/** @type {any} */ error) {
        if (startedOver !== this.#startedOver || this.#hasArrived(question)) return;
        this.putBack(question);
        detach(error.refused);
        throw error;
      } finally {
        this.#track(question, false);
      }
    });
  }

  /** Its label goes along as the visitor sees it, so that a typed example is asked in their language. */
  tryExample(example, choices) {
    const text = document.querySelector(`#${this.name} .example-${example}`)?.textContent?.trim();
    if (this.#hasStage) setAttached(this.pictures, []);
    this.#inOrder(() => post(this.name, "ask", { id: randomId(), example, text, choices }));
  }

  /** Shows the booth a picture before the question about it, so that the model can start on it. */
  show(picture) {
    this.#inOrder(() => {
      const isStillThere = attached(this.pictures).includes(picture);
      return isStillThere && this.#withMedia([picture], "show", { picture, is_subject: this.#hasStage });
    });
  }

  startOver() {
    if (document.body.classList.contains("offline")) return notify(NOT_ERASED);
    const draft = { id: "", text: this.#text, clip: attached(this.recorder)[0], pictures: attached(this.pictures) };
    this.#startedOver++;
    this.#text = "";
    for (const part of [this.recorder, this.pictures]) components.get(part).discard();
    for (const id of conversations[this.name]?.order ?? []) silence(id);
    this.#inOrder(() =>
      post(this.name, "clear").catch((error) => {
        this.putBack(draft);
        throw error.code === "offline" ? new Error(NOT_ERASED) : error;
      }),
    );
  }

  putBack(question) {
    this.#text = [question.text, this.#text].filter(Boolean).join(" ");
    if (!this.#hasStage) setAttached(this.pictures, [...question.pictures, ...attached(this.pictures)]);
    if (question.clip && !attached(this.recorder).length) setAttached(this.recorder, [question.clip]);
    this.#unsure = question;
    this.#track(question, false);
  }

  get #hasStage() {
    return Boolean(components.get(this.pictures)?.config.subjectOf);
  }

  /** @returns {HTMLTextAreaElement | null} */
  get #box() {
    return document.querySelector(`#${this.name}-draft textarea`);
  }

  get #text() {
    return this.#box?.value ?? drafts.get(this.name) ?? "";
  }

  set #text(text) {
    drafts.set(this.name, text);
    if (this.#box) Object.assign(this.#box, { value: text }).dispatchEvent(new Event("input", { bubbles: true }));
  }

  #takeMedia(question, startedOver) {
    if (startedOver !== this.#startedOver) return;
    [question.clip = null] = attached(this.recorder);
    question.pictures = attached(this.pictures);
    detach(question.clip, ...(this.#hasStage ? [] : question.pictures));
    const [unsure, content] = [this.#unsure, (each) => JSON.stringify({ ...each, id: "" })];
    this.#track(question, false);
    if (unsure && content(unsure) === content(question)) question.id = unsure.id; // so that it is not answered twice
    this.#unsure = undefined;
    this.#track(question, true);
  }

  async #withMedia(ids, command, body) {
    await deliver(ids);
    await post(this.name, command, body).catch(async (error) => {
      if (error.code !== "media_not_found") throw error;
      await deliver(ids, true);
      await post(this.name, command, body);
    });
  }

  #hasArrived(question) {
    return Boolean(conversations[this.name]?.order.includes(question.id));
  }

  #takeOutIfArrived() {
    const question = this.#unsure;
    if (!(question && this.#hasArrived(question))) return;
    this.#unsure = undefined;
    if (this.#text.startsWith(question.text)) this.#text = this.#text.slice(question.text.length).trimStart();
    detach(question.clip, ...question.pictures);
  }

  #track(question, isOnItsWay) {
    if (isOnItsWay) sending[question.id] = [this.name, question];
    else delete sending[question.id];
    drafts.set("sending", JSON.stringify(sending));
  }

  #inOrder(command) {
    this.#queue = this.#queue.then(command).catch((error) => notify(error.message));
  }
}

const onKey = (event) => {
  const box =
    event.key === "Enter" && !event.shiftKey && !event.isComposing && event.target.closest?.("[id$='-draft']");
  if (box) composer(box.id.slice(0, -"-draft".length)).enter();
};
addEventListener("keydown", onKey, { capture: true });
for (const [name, question] of Object.values(sending).reverse()) composer(name).putBack(question);
