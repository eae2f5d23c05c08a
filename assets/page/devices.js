// The microphone and the camera, and what to tell a visitor whose browser withholds them.

import { useAudioSession } from "./player.js";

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
