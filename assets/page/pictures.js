// Pictures that wait to be sent, or the one that a conversation is about, with a camera to take it.

import { Component, parse } from "./component.js";
import { composer } from "./composer.js";
import { conversations, updates } from "./connection.js";
import { closeDevice, frameOf, live, openCamera } from "./devices.js";
import {
  attached,
  attachments,
  detach,
  isWaitingToUpload,
  limits,
  setAttached,
  showPictures,
  takeIn,
  upload,
} from "./media.js";

export class Pictures extends Component {
  /** Over once every picture so far has been uploaded or refused. */
  #busy = Promise.resolve();
  #video = this.find("video");
  #discards = 0;
  #composer = composer(this.id.replace(/-pictures$/, ""));

  constructor(id, gradio, config) {
    super(id, gradio, config);
    attachments.addEventListener("change", () => this.#draw());
    updates.addEventListener("online", () => {
      showPictures(this.root);
      if (config.subjectOf && attached(id).length) this.#composer.show(attached(id)[0]);
    });
    // The server owns a conversation's subject. A new picture is attached here only until it has become that.
    updates.addEventListener(`conversation:${config.subjectOf}`, () => {
      detach(conversations[config.subjectOf].subject);
      this.#draw();
    });
    this.#draw();
  }

  choose() {
    this.find("input").click();
  }

  remove(button) {
    detach(button.previousElementSibling.dataset.media);
  }

  /** Drops what is attached, and what is still being uploaded. */
  discard() {
    this.#discards++;
    this.closeCamera();
    setAttached(this.id, []);
  }

  receive(files, announces = true) {
    if (this.config.subjectOf && files.length > 1) throw new Error("This tab shows one picture. Choose one of them.");
    this.root.classList.add("opening");
    const add = (file, discards) => this.attempt(() => takeIn(() => this.#add(file, announces, discards)));
    for (const file of files) this.#busy = this.#busy.then(add.bind(null, file, this.#discards));
    this.#busy.then(() => this.root.classList.remove("opening"));
  }

  async openCamera() {
    const stream = await openCamera();
    this.closeCamera();
    if (!this.isShown) return closeDevice(stream);
    this.#video.srcObject = stream;
    this.root.classList.add("camera-on");
    await this.#video.play().catch(() => {}); // it was closed before its first frame
  }

  closeCamera() {
    if (!this.#video) return;
    closeDevice(this.#video.srcObject);
    this.#video.srcObject = null;
    this.root.classList.remove("camera-on");
  }

  async shoot(announces) {
    if (!this.#video?.srcObject) return;
    const frame = await frameOf(this.#video);
    this.closeCamera();
    this.receive([frame], Boolean(announces));
  }

  leave() {
    this.closeCamera();
  }

  /** A question asked before an open camera is about what the camera sees. */
  async settle() {
    await this.shoot(false);
    if (live.takeFrame && !attached(this.id).length) this.receive([await live.takeFrame()], false);
    await this.#busy;
  }

  async #add(file, announces, discards) {
    const others = () => (this.config.subjectOf ? [] : attached(this.id));
    if (others().length >= limits.pictures)
      throw new Error(`A turn can have ${limits.pictures} pictures. Remove one first.`);
    const id = await upload("picture", file);
    if (discards !== this.#discards) return;
    this.closeCamera();
    setAttached(this.id, [...others(), id]);
    if (announces && attached(this.id).length === 1 && this.config.prefills) this.#composer.show(id);
  }

  #draw() {
    const subject = conversations[this.config.subjectOf]?.subject;
    const ids = attached(this.id).length || !subject ? attached(this.id) : [subject];
    const images = () => [...this.root.querySelectorAll(".chips img")].map((image) => /** @type {any} */ (image));
    if (String(ids) !== String(images().map((image) => image.dataset.media))) {
      this.find(".chips").replaceChildren(...ids.map(() => this.find("template").content.cloneNode(true)));
      for (const [at, image] of images().entries()) image.dataset.media = ids[at];
    }
    this.find(".unsent").hidden = !ids.some(isWaitingToUpload);
    showPictures(this.root);
    if (this.config.subjectOf) this.#mark(ids[0] === subject);
  }

  /** Lays the newest reply's marks over the picture on show. */
  #mark(isShown) {
    const { order = [], items = {} } = conversations[this.config.subjectOf] ?? {};
    const html = items[order.at(-1) ?? ""]?.html ?? "";
    const marks = isShown && html.includes("<svg") && parse(html).querySelector(".marks");
    this.root.querySelector(".marks")?.remove();
    if (marks) this.find(".picture-frame").append(marks);
  }
}
