// A file goes up once, under an id. The page holds on to it, in case the server has to be given it again.

import { request } from "./network.js";
import { drafts, randomId } from "./storage.js";

/** The booth's limits, which the Status component fills in. */
export const limits = { uploadMb: 50, clipSeconds: 600, pictures: 4, wavHeader: "" };
/** @type {Map<string, { kind: string, file: Blob }>} */
const held = new Map();
/** @type {Map<string, Promise<string>>} */
const previews = new Map();

const put = (id, { kind, file }) => request(`page/media/${id}?kind=${kind}`, { method: "PUT", body: file });

/** Gives the id, and whether the booth has it. Without a network it is held, and sent when that is back. */
export async function upload(kind, file) {
  if (file.size > limits.uploadMb * 2 ** 20) {
    throw new Error(`This file is larger than ${limits.uploadMb} MB. Choose a smaller or shorter one.`);
  }
  const id = randomId();
  const arrived = await put(id, { kind, file }).catch((error) => {
    if (error.code !== "offline") throw error;
  });
  held.set(id, { kind, file });
  return { id, arrived: Boolean(arrived) };
}

/** The ids of what is held, once whatever is in neither a draft nor these conversations has been let go. */
export function heldMedia(conversations) {
  const wanted = conversations + drafts.get("media");
  for (const id of held.keys()) if (!wanted.includes(id)) held.delete(id);
  return [...held.keys()];
}

export async function uploadAgain(ids) {
  for (const id of ids) await put(id, held.get(id) ?? { kind: "", file: new Blob() }).catch(() => {});
}

/** Remembers a component's unsent ids over a reload. Without `value`, it gives them. */
export function draftMedia(component, value) {
  const all = JSON.parse(drafts.get("media") ?? "{}");
  if (value !== undefined) drafts.set("media", JSON.stringify({ ...all, [component]: value }));
  return all[component];
}

/** Gives each picture under `root` its source. An <img> cannot say whose it is, so they are fetched. */
export function showPictures(root) {
  for (const image of root.querySelectorAll("img[data-media]:not([src])")) {
    const id = image.dataset.media;
    if (!previews.has(id)) previews.set(id, preview(id));
    previews.get(id)?.then(
      (url) => image.setAttribute("src", url),
      () => previews.delete(id),
    );
  }
}

async function preview(id) {
  const file = await (await request(`page/media/${id}`)).blob();
  if (!held.has(id)) held.set(id, { kind: "picture", file });
  return URL.createObjectURL(file);
}

export function saveFile(blob, name) {
  const url = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
