// The Pictures tab: one picture on show, and a conversation about it.

import { Conversation } from "./conversation.js";
import { closeDevice, openDevice } from "./devices.js";
import { control, isShown, part } from "./dom.js";

export function mount(root, channel) {
  const [shown, video, shutter] = [part(root, "shown"), part(root, "camera"), control(root, "camera")];
  let subject = null;

  function draw(camera = null) {
    closeDevice(video.srcObject);
    video.srcObject = camera;
    if (subject) shown.src = subject;
    else shown.removeAttribute("src");
    video.hidden = !camera;
    shown.hidden = !subject || Boolean(camera);
    part(root, "drop").hidden = Boolean(subject || camera);
    shutter.querySelector("span").textContent = camera ? "Take the picture" : "Use the camera";
    shutter.classList.toggle("primary", Boolean(camera));
  }

  const conversation = new Conversation(root, channel, {
    subject: () => subject,
    onRestart: () => ((subject = null), draw()),
    onPicture(picture) {
      subject = picture;
      conversation.forget();
      conversation.lookAhead(picture);
      draw();
      return "taken";
    },
  });
  part(root, "picture-file").multiple = false;

  async function openCamera() {
    try {
      draw(await openDevice("camera", { video: { facingMode: "environment", width: { ideal: 1280 } } }));
      await video.play();
    } catch (error) {
      if (error.name !== "AbortError") conversation.composer.alert(error.message);
    }
  }

  function takePicture() {
    if (!video.videoWidth) return;
    const canvas = Object.assign(document.createElement("canvas"), { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(video, 0, 0);
    canvas.toBlob((blob) => conversation.composer.addPictures([blob]), "image/jpeg", 0.92);
  }

  shutter.addEventListener("click", () => (video.srcObject ? takePicture() : openCamera()));
  // The camera's light goes off when the visitor leaves the tab.
  new ResizeObserver(() => video.srcObject && !isShown(root) && draw()).observe(root);
}
