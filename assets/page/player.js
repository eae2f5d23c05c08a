// Plays 16-bit PCM through Web Audio, one reply at a time, each piece starting on the sample where the last ends.

const RATE = 24_000;
const HEAD_START = 0.05; // seconds
const DUCKED = 0.2;

/** It dispatches "change" when a reply starts or stops sounding. */
export const player = new EventTarget();
/** Each reply's pieces, by its id. @type {Map<string, Int16Array<ArrayBuffer>[]>} */
export const sounds = new Map();
const silenced = new Set();
/** @type {Set<AudioBufferSourceNode>} */
const sources = new Set();
/** @type {AudioContext} */
let context;
/** @type {GainNode} */
let volume;
/** @type {AnalyserNode | undefined} */
let meter;
let current = { id: "", isReplay: false };
let nextFrame = 0;
let framesScheduled = 0; // of the current reply

export const isSounding = () => sources.size > 0;
export const nowPlaying = () => (isSounding() ? current : null);

/** How much of a reply has come out of the speakers, which only the page can know. A replay does not count. */
export function playback() {
  if (current.isReplay || silenced.has(current.id)) return { playing: "", played: "0" };
  const ahead = isSounding() ? Math.max(0, nextFrame - context.currentTime * RATE) : 0;
  return { playing: current.id, played: (Math.max(0, framesScheduled - ahead) / RATE).toFixed(2) };
}

/** How loud the speakers are now, from 0 to 1. */
export function level() {
  const samples = new Float32Array(1024);
  meter?.getFloatTimeDomainData(samples);
  return Math.min(1, 1.5 * Math.max(...samples));
}

/** An iPhone's silent switch mutes Web Audio unless it is told that this is playback, which bars the microphone. */
export function useAudioSession(type) {
  const { audioSession } = /** @type {any} */ (navigator);
  if (audioSession) audioSession.type = type;
}

/** Browsers allow sound only after a click or a key, so this is called from those. */
export function unlock() {
  // At the voice's own rate, pieces are not resampled one by one, which would click at the seams.
  context ??= new AudioContext({ sampleRate: RATE });
  if (!volume) {
    volume = new GainNode(context);
    meter = new AnalyserNode(context, { fftSize: 1024 });
    volume.connect(meter).connect(context.destination);
  }
  if (context.state !== "running") context.resume();
}

/** Lowers the reply while somebody speaks over it, until it is known whether they mean to stop it. */
export function duck(isLow) {
  volume?.gain.setTargetAtTime(isLow ? DUCKED : 1, context.currentTime, isLow ? 0.02 : 0.1);
}

/** A piece can come twice, after a lost connection. */
export function addSound(id, index, samples) {
  const pieces = sounds.get(id) ?? [];
  if (pieces[index] || !samples.length) return;
  pieces[index] = samples;
  sounds.set(id, pieces);
  if (!silenced.has(id)) schedule(id, samples, id === current.id && current.isReplay);
}

/** Plays a reply from its start, and goes on with whatever of it is still to come. */
export function replay(id) {
  silence();
  silenced.delete(id);
  for (const samples of sounds.get(id) ?? []) if (samples?.length) schedule(id, samples, true);
}

/** Stops what is sounding. The rest of that reply is kept as it comes, but not played. */
export function silence(id = current.id) {
  silenced.add(id);
  if (id !== current.id) return;
  for (const source of sources) source.stop();
  sources.clear();
  nextFrame = framesScheduled = 0;
  player.dispatchEvent(new Event("change"));
}

/** `header` is the server's, which holds the "synthetic" tag. */
export function wavFile(header, pieces) {
  const bytes = pieces.reduce((sum, samples) => sum + samples.byteLength, 0);
  const sizes = new DataView(header.buffer);
  sizes.setUint32(4, header.length - 8 + bytes, true);
  sizes.setUint32(header.length - 4, bytes, true);
  return new Blob([header, ...pieces], { type: "audio/wav" });
}

function schedule(id, samples, isReplay) {
  if (id !== current.id) silence();
  current = { id, isReplay };
  unlock();
  const buffer = context.createBuffer(1, samples.length, RATE);
  buffer.copyToChannel(
    Float32Array.from(samples, (sample) => Number(sample) / 32768),
    0,
  );
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(volume);
  source.onended = () => sources.delete(source) && !isSounding() && player.dispatchEvent(new Event("change"));
  if (nextFrame <= context.currentTime * RATE) nextFrame = Math.ceil((context.currentTime + HEAD_START) * RATE);
  source.start(nextFrame / RATE);
  nextFrame += samples.length;
  framesScheduled += samples.length;
  sources.add(source);
  player.dispatchEvent(new Event("change"));
}
