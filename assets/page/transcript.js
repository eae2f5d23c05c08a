// Shows a conversation as the server renders it, and plays, replays and saves its sound.

import { Component, morph, parse } from "./component.js";
import { conversations, updates } from "./connection.js";
import { fromBase64 } from "./events.js";
import { download, limits, saveFile, showPictures } from "./media.js";
import { request } from "./network.js";
import { nowPlaying, player, replay, silence, sounds, wavFile } from "./player.js";

const PHRASE = "phrase"; // in place of a reply's id

export class Transcript extends Component {
  /** @type {Map<string, { element: HTMLElement, html: string }>} */
  #shown = new Map();
  #list = this.find(".turns");
  /** @type {HTMLElement | undefined} */
  #phrase;

  constructor(id, gradio, config) {
    super(id, gradio, config);
    updates.addEventListener(`conversation:${config.conversation}`, () => this.#draw());
    updates.addEventListener("online", () => showPictures(this.root));
    player.addEventListener("change", () => this.#markPlaying());
    this.#draw();
  }

  retry(button) {
    this.gradio.trigger("retry", { id: button.dataset.id });
  }

  async mark(button) {
    const helpful = button.getAttribute("aria-pressed") === "true" ? null : button.dataset.helpful === "true";
    const body = JSON.stringify({ reply: button.dataset.id, helpful });
    await request(`page/${this.config.conversation}/mark`, { method: "POST", body });
  }

  async vote(button) {
    const body = JSON.stringify({ reply: button.dataset.id, is_a_tie: "tie" in button.dataset });
    await request(`page/${this.config.conversation}/vote`, { method: "POST", body });
  }

  /** Plays a stretch of the clip that a listener was given. */
  async playPhrase(button) {
    const { clip, start, end } = button.dataset;
    const response = await request(`page/clips/${clip}?start=${start}&end=${end}`);
    sounds.set(PHRASE, [new Int16Array(await response.arrayBuffer())]);
    replay(PHRASE);
    this.#phrase = button;
    this.#markPlaying();
  }

  saveTranscript(button) {
    const { id, format } = button.dataset;
    return download(`page/transcripts/${this.config.conversation}/${id}/${format}`, `transcript.${format}`);
  }

  async replay(button) {
    replay(await this.#fetchSound(button));
  }

  silence() {
    silence();
  }

  async download(button) {
    const { name } = button.dataset; // it says whether this is only a part, so it is read with the sound
    const pieces = (sounds.get(await this.#fetchSound(button)) ?? []).filter(Boolean);
    saveFile(wavFile(fromBase64(limits.wavHeader), pieces), name);
  }

  /** Fetches what this page has not been sent of a reply's sound, as after a reload, and returns the reply's id. */
  async #fetchSound(button) {
    const [id] = [...this.#shown].find(([, { element }]) => element.contains(button)) ?? [""];
    const { conversation } = this.config;
    if ((sounds.get(id) ?? []).filter(Boolean).length >= conversations[conversation].items[id].saved.pieces) return id;
    silence(id);
    const response = await request(`page/sound/${conversation}/${id}`);
    const [whole, count] = [new Int16Array(await response.arrayBuffer()), Number(response.headers.get("X-Pieces"))];
    sounds.set(id, [whole, ...Array(count - 1).fill(new Int16Array()), ...(sounds.get(id) ?? []).slice(count)]);
    return id;
  }

  #draw() {
    const { order = [], items = {} } = conversations[this.config.conversation] ?? {};
    const list = this.#list;
    let follows = list.scrollHeight - list.scrollTop - list.clientHeight < 60; // unless the visitor has scrolled up
    for (const [id, { element }] of this.#shown) {
      if (id in items) continue;
      element.remove();
      this.#shown.delete(id);
      sounds.delete(id);
      silence(id);
    }
    for (const id of order) {
      const [{ html }, old] = [items[id], this.#shown.get(id)];
      if (old?.html === html) continue;
      const fresh = /** @type {HTMLElement} */ (parse(html).firstElementChild);
      const wasInterrupted = old?.element.hasAttribute("data-interrupted");
      if (fresh.hasAttribute("data-interrupted") && !wasInterrupted) silence(id);
      if (old) morph(old.element, fresh);
      else list.append(fresh);
      follows ||= !old;
      if (!old && this.root.closest(".player")) fresh.scrollIntoView({ block: "nearest" }); // on a phone it is far below
      this.#shown.set(id, { element: old?.element ?? fresh, html });
    }
    showPictures(list);
    this.#markPlaying();
    if (follows) list.scrollTop = list.scrollHeight;
  }

  #markPlaying() {
    const playing = nowPlaying();
    this.find(".phrase.sounding")?.classList.remove("sounding");
    this.#phrase?.classList.toggle("sounding", playing?.id === PHRASE);
    for (const [id, { element }] of this.#shown) {
      element.classList.toggle("playing", playing?.id === id);
      element.classList.toggle("replaying", playing?.id === id && playing.isReplay);
    }
  }
}
