// The microphone and the camera, and what to tell a visitor whose browser withholds them.

import { useAudioSession } from "./player.js";

/** What the call view and the microphone tell each other. */
export const live = {
  level: 0, // of the microphone, from 0 to 1
  isHearing: false, // the visitor is speaking or recording
  wantsWords: false,
  words: "", // of the visitor, so far
  /** Set while the call's camera is on. @type {(() => Promise<Blob>) | undefined} */
  takeFrame: undefined,
};

export async function frameOf(video) {
  if (!video.videoWidth) await new Promise((ready) => video.addEventListener("loadeddata", ready));
  const canvas = Object.assign(document.createElement("canvas"), {
    width: video.videoWidth,
    height: video.videoHeight,
  });
  canvas.getContext("2d")?.drawImage(video, 0, 0);
  return new Promise((done) => canvas.toBlob(done, "image/jpeg", 0.92));
}

export const openCamera = () => openDevice("camera", { video: { facingMode: "environment", width: { ideal: 1280 } } });

export async function openDevice(name, constraints) {
  const instead = `You can still upload ${name === "camera" ? "a picture" : "a recording"}.`;
  if (!navigator.mediaDevices?.getUserMedia) {
    throw new Error(`Browsers allow the ${name} only over HTTPS or on localhost, and this page is not. ${instead}`);
  }
  try {
    if (constraints.audio) useAudioSession("play-and-record");
    return await navigator.mediaDevices.getUserMedia(constraints);
  } catch (error) {
    if (constraints.audio) useAudioSession("playback");
    const causes = {
      NotFoundError: `No ${name} was found. Connect one and try again.`,
      NotReadableError: `Another program is using the ${name}. Close it and try again.`,
    };
    const blocked = `The ${name} is blocked. Allow it from the icon beside the address, then try again.`;
    throw new Error(`${causes[/** @type {Error} */ (error).name] ?? blocked} ${instead}`);
  }
}

export function closeDevice(stream) {
  if (stream?.getAudioTracks().length) useAudioSession("playback");
  for (const track of stream?.getTracks() ?? []) track.stop();
}
