// The pill that says how the models are doing, and the code that phones scan.

import { Component, morphChildren, parse } from "./component.js";
import { connect, updates } from "./connection.js";
import { limits } from "./media.js";
import { request } from "./network.js";

export class Status extends Component {
  #offers = "";

  constructor(id, gradio, config) {
    super(id, gradio, config);
    Object.assign(limits, config);
    const menu = this.find("details");
    updates.addEventListener("status", (event) => {
      const { html, offers, notice, countdown } = /** @type {CustomEvent} */ (event).detail;
      morphChildren(menu, parse(html));
      Object.assign(document.getElementById("paused") ?? {}, { textContent: notice, hidden: !notice });
      Object.assign(document.getElementById("countdown") ?? {}, { textContent: countdown, hidden: !countdown });
      if (offers !== this.#offers) gradio.trigger("change");
      this.#offers = offers;
    });
    updates.addEventListener("online", () => gradio.trigger("change"));
    addEventListener("pointerdown", ({ target }) => menu.contains(target) || menu.removeAttribute("open"));
    document.getElementById("unloaded")?.remove();
    connect();
  }

  async showJoinCode() {
    const response = await request(
      `page/join?${new URLSearchParams({ address: location.origin + location.pathname })}`,
    );
    this.find("dialog").replaceChildren(parse(await response.text()));
    this.find("dialog").showModal();
  }
}
