// The Compare tab: the same question goes to two responders at once.

import { encode } from "./channel.js";
import { Composer } from "./composer.js";
import { part } from "./dom.js";
import { Question, Reply } from "./reply.js";
import { listen, remembered } from "./store.js";

export function mount(root, channel) {
  const sides = [...root.querySelectorAll(".side")];
  let turn = new AbortController();
  const composer = new Composer(root, channel, { onSend: ask, onStop: () => turn.abort(), onPicture: () => {} });

  function clear() {
    turn.abort();
    part(root, "welcome").hidden = false;
    [part(root, "asked"), ...sides.map((side) => part(side, "answer"))].forEach((place) => place.replaceChildren());
  }

  /** Gives the error of a side that said nothing. */
  async function answer(side, question, shown, signal) {
    const reply = new Reply();
    part(side, "answer").replaceChildren(reply.element);
    try {
      const clip = question.clip && (await encode(question.clip));
      const model = side.querySelector("select").value;
      const data = { ...question, clip, model, voice: null, language: remembered.get("language") ?? "" };
      await channel.stream("answer", data, (event) => (shown.handle(event), reply.handle(event)), signal);
    } catch (error) {
      reply.note(error.message, "alert");
      return reply.text ? null : error;
    } finally {
      reply.end();
    }
  }

  async function ask(question) {
    if (!question.text && !question.clip && !question.pictures.length) {
      return composer.alert("There is nothing to send yet. Speak, type or add a picture.");
    }
    clear();
    const { signal } = (turn = new AbortController());
    const shown = new Question(question);
    part(root, "asked").append(shown.element);
    part(root, "welcome").hidden = composer.busy = true;
    const errors = await Promise.all(sides.map((side) => answer(side, question, shown, signal)));
    if (signal === turn.signal) composer.busy = false;
    if (errors.every(Boolean)) clear(), composer.restore(question, errors[0]);
  }

  listen("erased", () => (clear(), composer.clear()));
}
