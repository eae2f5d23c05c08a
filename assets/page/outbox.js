// Files that could not be uploaded wait in IndexedDB, so that a reload during an outage does not lose them.

import { choices } from "./storage.js";

const NAME = "omnibooth-outbox";

/** A browser that refuses the storage still has the file in memory. */
function withStore(work) {
  return new Promise((done, failed) => {
    const opening = indexedDB.open(NAME);
    opening.onupgradeneeded = () => opening.result.createObjectStore("files", { keyPath: "id" });
    opening.onerror = failed;
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("files", "readwrite");
      const asked = work(transaction.objectStore("files"));
      transaction.oncomplete = () => done(asked.result);
      transaction.onabort = failed;
      opening.result.close();
    };
  }).catch(() => []);
}

export const outbox = {
  put(id, kind, file) {
    choices.set("outbox", "used");
    return withStore((store) => store.put({ id, kind, file }));
  },
  remove: (id) => choices.get("outbox") && withStore((store) => store.delete(id)),
  /** @returns {Promise<any>} */
  all: async () => (choices.get("outbox") ? withStore((store) => store.getAll()) : []),
  erase: async () => choices.get("outbox") && withStore((store) => store.clear()),
};
