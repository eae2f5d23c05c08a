// A conversation on the page: sends each question, and shows it with its answer.

import { encode } from "./channel.js";
import { wireLanguage, wireVoice } from "./choices.js";
import { Composer } from "./composer.js";
import { control, make, part } from "./dom.js";
import { silence } from "./player.js";
import { Question, Reply } from "./reply.js";
import { listen, randomId } from "./store.js";

/** It dispatches "stop" before it stops, and "forgotten" once it has a new id. */
export class Conversation extends EventTarget {
  #root;
  #channel;
  #tab;
  #replies = new Set();
  #noted = new Set();
  #turn = new AbortController();
  #looking = new AbortController();
  #following = true;
  id = randomId();
  continues = false;

  /** A tab that keeps a picture on show gives `onPicture`, `subject` and `onRestart`. */
  constructor(root, channel, tab = {}) {
    super();
    this.#root = root;
    this.#channel = channel;
    this.#tab = tab;
    this.voice = wireVoice(part(root, "voice"));
    this.language = wireLanguage(part(root, "language"));
    this.composer = new Composer(root, channel, {
      onSend: (question) => this.#ask(question),
      onStop: () => this.stop(),
      onPicture: tab.onPicture ?? ((picture, before) => !before && this.lookAhead(picture)),
    });
    const restart = () => (this.forget(), this.composer.clear(), tab.onRestart?.());
    control(root, "restart").addEventListener("click", restart);
    listen("erased", restart);
    this.#followTheEnd();
  }

  get busy() {
    return [...this.#replies].some((reply) => reply.busy);
  }

  stop() {
    this.dispatchEvent(new Event("stop"));
    this.#turn.abort();
    silence();
  }

  forget() {
    this.stop();
    this.#looking.abort();
    this.#channel.call("forget", { conversation: this.id }).catch(() => {}); // it expires anyway
    this.id = randomId();
    this.continues = false;
    this.#noted.clear();
    this.#replies.clear();
    part(this.#root, "turns").replaceChildren();
    part(this.#root, "welcome").hidden = false;
    this.dispatchEvent(new Event("forgotten"));
  }

  /** Lets the model study a picture while the visitor is still thinking of a question. */
  lookAhead(picture) {
    this.#looking.abort();
    this.#looking = new AbortController();
    const data = { picture, conversation: this.id };
    this.#channel.stream("look", data, () => {}, this.#looking.signal).catch(() => {}); // the question will say why
  }

  /** Adds a question and an empty answer to the page. */
  show({ text, clip, pictures }) {
    const question = new Question({ text, clip, pictures }, () => this.composer.restore({ text: "", clip, pictures: [] }));
    const reply = new Reply(() => (this.composer.busy = this.busy));
    const element = make("div", { class: "turn" }, question.element, reply.element);
    this.#replies.add(reply);
    this.#following = this.composer.busy = true;
    part(this.#root, "welcome").hidden = true;
    part(this.#root, "turns").append(element);
    const handle = (event) => {
      question.handle(event);
      if (event.type === "heard" && !reply.text) reply.wait("Thinking");
      if (event.type === "text") this.continues = true;
      // What the model no longer remembers is said once, not under every answer.
      if (event.type === "note" && event.lasting) {
        if (this.#noted.has(event.message)) return;
        this.#noted.add(event.message);
      }
      reply.handle(event);
    };
    const remove = () => {
      element.remove();
      part(this.#root, "welcome").hidden = part(this.#root, "turns").children.length > 0;
    };
    return { reply, handle, remove };
  }

  async #ask(question) {
    const subject = this.#tab.subject?.();
    if (subject === null) return this.composer.restore(question, new Error("Add a picture first, then ask about it."));
    if (!question.text && !question.clip && !question.pictures.length && (!subject || this.continues)) {
      return this.composer.alert("There is nothing to send yet. Speak, type or add a picture.");
    }
    this.stop();
    const { signal } = (this.#turn = new AbortController());
    const { reply, handle, remove } = this.show(question);
    reply.wait(question.clip ? "Listening" : subject && !this.continues ? "Looking" : "Thinking");
    const send = async () => {
      const data = {
        text: question.text,
        clip: question.clip && (await encode(question.clip)),
        pictures: subject && !this.continues ? [subject] : question.pictures,
        voice: this.voice(),
        language: this.language(),
        conversation: this.id,
        continues: this.continues,
      };
      await this.#channel.stream("ask", data, handle, signal);
    };
    try {
      await send().catch((error) => {
        if (error.code !== "conversation_expired") throw error;
        reply.note(error.message);
        this.continues = false;
        return send();
      });
      if (signal.aborted && !reply.element.dataset.engine) reply.note("Stopped.");
    } catch (error) {
      if (reply.text) reply.note(error.message, "alert");
      else remove(), this.composer.restore(question, error);
    } finally {
      reply.end();
    }
  }

  /** Keeps the newest words in view, unless the visitor has scrolled up to read. */
  #followTheEnd() {
    const scroll = part(this.#root, "scroll");
    let lastTop = 0;
    scroll.addEventListener("scroll", () => {
      const atEnd = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 40;
      this.#following = atEnd || (this.#following && scroll.scrollTop >= lastTop);
      lastTop = scroll.scrollTop;
    });
    const turns = part(this.#root, "turns");
    new ResizeObserver(() => {
      if (this.#following && turns.children.length) scroll.scrollTop = scroll.scrollHeight;
    }).observe(turns);
  }
}
