// Reads a stream of server-sent events.

/** Gives each event's JSON, however the network has cut the bytes. */
export async function* readEvents(body) {
  const [reader, decoder] = [body.getReader(), new TextDecoder()];
  let pending = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const parts = (pending + decoder.decode(chunk.value, { stream: true })).split("\n\n");
    pending = parts.pop() ?? "";
    yield null; // a long event on a slow network is a sign of life too
    for (const part of parts) yield JSON.parse(part.slice("data: ".length));
  }
}

export const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
