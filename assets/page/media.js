// A file goes up once, under an id. The page holds on to it, in case the server has to be given it again.
// This file also owns what is attached to each draft. The components only draw that.

import { notify, request } from "./network.js";
import { outbox } from "./outbox.js";
import { drafts, randomId } from "./storage.js";

/** The booth's limits, which the Status component fills in. */
export const limits = { uploadMb: 50, clipSeconds: 600, pictures: 4, wavHeader: "" };
/** It dispatches "change". */
export const attachments = new EventTarget();
/** @type {Map<string, { kind: string, file: Blob, arrived: boolean }>} */
const held = new Map();
/** @type {Map<string, Promise<string>>} */
const previews = new Map();
/** How many components have files that are uploaded but not yet attached. */
let intakes = 0;

/** @returns {Record<string, string[]>} */
const allAttached = () => JSON.parse(drafts.get("attached") ?? "{}");
/** The ids that wait in one component. */
export const attached = (component) => allAttached()[component] ?? [];
export const isWaitingToUpload = (id) => held.get(id)?.arrived === false;

/** Over once the files that waited through a reload are held again. */
export const restored = outbox.all().then((files) => {
  const wanted = `${drafts.get("attached")}${drafts.get("sending")}`;
  for (const { id, kind, file } of files) if (wanted.includes(id)) held.set(id, { kind, file, arrived: false });
  attachments.dispatchEvent(new Event("change"));
});

export function setAttached(component, ids) {
  drafts.set("attached", JSON.stringify({ ...allAttached(), [component]: [...new Set(ids)] }));
  attachments.dispatchEvent(new Event("change"));
}

export function detach(...ids) {
  for (const [component, own] of Object.entries(allAttached())) {
    const kept = own.filter((id) => !ids.includes(id));
    if (kept.length < own.length) setAttached(component, kept);
  }
}

/** Runs `work`, which uploads files and attaches them. No file is released meanwhile, as those are in no draft yet. */
export async function takeIn(work) {
  intakes++;
  try {
    return await work();
  } finally {
    intakes--;
  }
}

/** Returns the file's id, unless the booth refuses it. With no network it is held, and delivered later. */
export async function upload(kind, file) {
  if (file.size > limits.uploadMb * 2 ** 20) {
    throw new Error(`This file is larger than ${limits.uploadMb} MB. Choose a smaller or shorter one.`);
  }
  const id = randomId();
  const arrived = await put(id, { kind, file }).catch((error) => {
    if (error.code !== "offline") throw error;
  });
  held.set(id, { kind, file, arrived: Boolean(arrived) });
  if (!arrived) await outbox.put(id, kind, file);
  return id;
}

/** Makes sure that the booth has these files. One that it refuses, or that is gone, is detached. */
export async function deliver(ids, areMissing = false) {
  for (const id of ids.filter((id) => areMissing || isWaitingToUpload(id))) {
    const entry = held.get(id);
    try {
      if (!entry) throw new Error("A picture or a recording was lost before it was sent. Please add it again.");
      entry.arrived = false;
      entry.arrived = Boolean(await put(id, entry));
      outbox.remove(id);
      attachments.dispatchEvent(new Event("change"));
    } catch (/** @type {any} */ error) {
      if (error.code === "offline" || error.status === 429) throw error;
      detach(id);
      throw Object.assign(error, { refused: id });
    }
  }
}

/** Delivers what a new connection says is missing. Only the loss of something attached is worth a notice. */
export async function deliverMissing(ids) {
  for (const id of ids) {
    const isAttached = Object.values(allAttached()).flat().includes(id);
    await deliver([id], true).catch((error) => isAttached && notify(error.message));
  }
}

/** The ids that the page still needs. It lets go of files that are in no draft and none of these conversations. */
export function mediaInUse(conversations) {
  const wanted = conversations + drafts.get("attached") + drafts.get("sending");
  const isWanted = (id) => wanted.includes(id);
  for (const id of [...held.keys()].filter((each) => !intakes && !isWanted(each))) {
    held.delete(id);
    outbox.remove(id);
  }
  return [...new Set([...[...held.keys()].filter(isWanted), ...Object.values(allAttached()).flat()])];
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
  const waiting = isWaitingToUpload(id) && held.get(id);
  const file = waiting ? waiting.file : await (await request(`page/media/${id}`)).blob();
  if (!held.has(id)) held.set(id, { kind: "picture", file, arrived: true });
  return URL.createObjectURL(file);
}

const put = (id, { kind, file }) => request(`page/media/${id}?kind=${kind}`, { method: "PUT", body: file });

export function saveFile(blob, name) {
  const url = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** A link cannot say whose a file is, so it is fetched. */
export async function download(path, name) {
  try {
    saveFile(await (await request(path)).blob(), name);
  } catch (error) {
    notify(/** @type {Error} */ (error).message);
  }
}
