// What the browser keeps: choices for every visit, and drafts for as long as this browser tab is open.

/** @param {() => Storage} open */
function shelf(open) {
  const fallback = new Map(); // a frame on another site may be given no storage, and storage can be full
  const attempt = (work) => {
    try {
      return work(open());
    } catch {
      return null;
    }
  };
  return {
    /** @returns {string | null} */
    get: (key) => fallback.get(key) ?? attempt((storage) => storage.getItem(`omnibooth.${key}`)),
    set(key, value) {
      fallback.delete(key);
      if (attempt((storage) => storage.setItem(`omnibooth.${key}`, value)) === null) fallback.set(key, String(value));
    },
    isLasting: (key) => !fallback.has(key),
    clear(...kept) {
      const isOurs = (key) => key.startsWith("omnibooth.") && !kept.includes(key.slice("omnibooth.".length));
      attempt((storage) => {
        for (const key of Object.keys(storage).filter(isOurs)) storage.removeItem(key);
      });
    },
  };
}

export const choices = shelf(() => localStorage);
export const drafts = shelf(() => sessionStorage);

export const randomId = () =>
  [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** The visitor's token. A new one leaves nothing that ties the next visitor at this browser to the last. */
export function currentVisitor() {
  const visitor = choices.get("visitor") || randomId();
  choices.set("visitor", visitor);
  if (drafts.get("visitor") !== visitor) drafts.clear(...(drafts.get("tab") === "engine_room" ? ["tab"] : []));
  drafts.set("visitor", visitor);
  return visitor;
}
