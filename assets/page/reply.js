// A question on the page, and its answer: the words as they come, the sound, the notes and where the time went.

import { icon, make, say, tool } from "./dom.js";
import { Speech } from "./player.js";

const STAGES = [
  ["admitted", "in line"],
  ["heard", "listening"],
  ["first_word", "thinking"],
  ["first_sound", "voicing"],
];

export class Question {
  #transcript = make("span", { class: "transcript" }, "…");

  constructor({ text, clip, pictures }, sendAgain) {
    const label = "Send this recording again, for example in another language";
    const again = sendAgain && clip instanceof Blob && tool("restart", label, sendAgain);
    this.element = make(
      "div",
      { class: "question", hidden: !text && !clip && !pictures.length },
      ...pictures.map((src) => make("img", { src, alt: "Your picture" })),
      text && make("p", {}, text),
      clip && make("p", { class: "heard" }, icon("wave"), this.#transcript, again),
    );
  }

  handle(event) {
    if (event.type === "heard") this.#transcript.textContent = event.text;
  }
}

export class Reply {
  #words = make("div", { class: "words" });
  #status = make("p", { class: "status" });
  #notes = make("div", { class: "notes" });
  #timings = make("div", { class: "timings" });
  #sound;
  #onChange;
  writing = true;
  text = "";

  constructor(onChange = () => {}) {
    this.#onChange = onChange;
    this.speech = new Speech(() => this.#changed());
    this.#sound = make(
      "span",
      { class: "sound", hidden: true },
      tool("play", "Replay", () => this.speech.replay()),
      tool("download", "Download", () => this.speech.download("omnibooth-synthetic.wav")),
      make("span", { class: "bars", "aria-hidden": "true" }, make("i"), make("i"), make("i"), make("i")),
    );
    const footer = make("div", { class: "reply-footer" }, this.#sound, this.#timings);
    this.element = make("div", { class: "reply", "aria-busy": "true" }, this.#words, this.#status, this.#notes, footer);
    this.wait("Thinking");
  }

  get busy() {
    return this.writing || this.speech.playing;
  }

  wait(label) {
    say(this.#status, label);
  }

  note(message, kind = "note") {
    this.#notes.append(make("p", { class: kind, role: kind === "alert" && "alert" }, message));
  }

  handle(event) {
    if (event.type === "progress") {
      this.wait(event.fraction == null ? event.label : `${event.label}: ${Math.round(100 * event.fraction)}%`);
      if (event.fraction != null) this.#status.append(make("progress", { value: event.fraction, "aria-hidden": "true" }));
    } else if (event.type === "text") {
      this.wait();
      this.#words.textContent = this.text += event.delta;
    } else if (event.type === "formatted") {
      this.#words.innerHTML = event.html; // escaped by the server's Markdown renderer
      this.#words.classList.add("formatted");
    } else if (event.type === "sound") {
      this.wait();
      this.speech.add(event.pcm);
    } else if (event.type === "written") {
      this.element.dataset.engine = event.engine;
      if (event.finish_reason === "length") this.note("The reply reached its length limit. Ask it to go on.");
      if (!this.text) this.note("The model gave an empty reply. Ask in another way.");
    } else if (event.type === "note") this.note(event.message);
    else if (event.type === "timings") this.#showTimings(event.seconds);
  }

  end() {
    this.writing = false;
    this.wait();
    this.element.setAttribute("aria-busy", "false");
    this.#changed();
  }

  #changed() {
    this.#sound.hidden = this.speech.empty;
    this.element.classList.toggle("playing", this.speech.playing);
    this.#onChange();
  }

  #showTimings(seconds) {
    let before = 0;
    const stages = [];
    for (const [name, label] of STAGES) {
      // A transcript that was made alongside cost the answer no time.
      if (!(name in seconds) || (name === "heard" && seconds.heard > seconds.first_word)) continue;
      if (name === "first_sound" && !("first_word" in seconds)) continue; // speech alone has one stage
      const spent = seconds[name] - before;
      if (spent >= 0.05) stages.push(make("span", { "data-stage": name }, `${spent.toFixed(1)} s ${label}`));
      before = Math.max(before, seconds[name]);
    }
    const [label, total] = "first_sound" in seconds ? ["sound", seconds.first_sound] : ["word", seconds.first_word];
    if (total == null) return;
    this.#timings.replaceChildren(make("span", { class: "total" }, `First ${label} in ${total.toFixed(1)} s`), ...stages);
  }
}
