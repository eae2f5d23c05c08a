// Pictures that wait to be sent, or the one that a conversation is about, with a camera to take it.

import { Component } from "./component.js";
import { conversations, updates } from "./connection.js";
import { closeDevice, openDevice } from "./devices.js";
import { draftMedia, limits, showPictures, upload } from "./media.js";
import { LOST } from "./network.js";

export class Pictures extends Component {
  /** @type {string[]} */
  ids = [];
  /** Over once every picture so far has been uploaded or refused. */
  #busy = Promise.resolve();
  #video = this.find("video");
  /** @type {string | null | undefined} */
  #subject;

  constructor(id, gradio, config) {
    super(id, gradio, config);
    gradio.watch("value", () => this.#set(gradio.props.value ?? []));
    updates.addEventListener("online", () => showPictures(this.root));
    updates.addEventListener(`conversation:${config.subjectOf}`, () => {
      const { subject } = conversations[config.subjectOf];
      if (subject !== this.#subject && (subject || this.#subject)) this.#set(subject ? [subject] : []);
      this.#subject = subject;
    });
    this.#set(draftMedia(id) ?? []);
  }

  choose() {
    this.find("input").click();
  }

  remove(button) {
    this.drop([button.previousElementSibling.dataset.media]);
  }

  drop(ids) {
    this.#set(this.ids.filter((id) => !ids.includes(id)));
  }

  receive(files, announces = true) {
    if (this.config.subjectOf && files.length > 1) throw new Error("This tab shows one picture. Choose one of them.");
    this.root.classList.add("opening");
    for (const file of files) this.#busy = this.#busy.then(() => this.attempt(() => this.#add(file, announces)));
    this.#busy.then(() => this.root.classList.remove("opening"));
  }

  async openCamera() {
    const stream = await openDevice("camera", { video: { facingMode: "environment", width: { ideal: 1280 } } });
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
    if (!this.#video.videoWidth) await new Promise((ready) => this.#video.addEventListener("loadeddata", ready));
    const { videoWidth: width, videoHeight: height } = this.#video;
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    canvas.getContext("2d")?.drawImage(this.#video, 0, 0);
    this.closeCamera();
    this.receive([await new Promise((done) => canvas.toBlob(done, "image/jpeg", 0.92))], Boolean(announces));
  }

  leave() {
    this.closeCamera();
  }

  /** A question asked before an open camera is about what the camera sees. */
  async settle() {
    await this.shoot(false);
    await this.#busy;
  }

  async #add(file, announces) {
    const kept = this.config.subjectOf ? [] : this.ids;
    if (kept.length >= limits.pictures)
      throw new Error(`A turn can have ${limits.pictures} pictures. Remove one first.`);
    const { id, arrived } = await upload("picture", file);
    this.closeCamera();
    this.#set([...(this.config.subjectOf ? [] : this.ids), id]);
    if (!arrived) throw new Error(LOST);
    if (announces) this.gradio.trigger("upload");
  }

  #set(ids) {
    this.ids = [...ids];
    this.gradio.props.value = this.ids;
    draftMedia(this.id, this.ids);
    const chips = this.ids.map((id) => {
      const chip = this.find("template").content.cloneNode(true);
      chip.querySelector("img").dataset.media = id;
      return chip;
    });
    this.find(".chips").replaceChildren(...chips);
    showPictures(this.root);
  }
}
