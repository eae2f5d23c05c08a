// What the tabs share: the visitor's token and choices, the limits, and news from the server.

const fallback = new Map(); // a frame on another site may be given no storage

export const remembered = {
  get(key) {
    try {
      return localStorage.getItem(`omnibooth.${key}`) ?? fallback.get(key);
    } catch {
      return fallback.get(key);
    }
  },
  set(key, value) {
    try {
      localStorage.setItem(`omnibooth.${key}`, value);
    } catch {
      fallback.set(key, value);
    }
    announce(key, value);
  },
};

const news = new EventTarget();
const latest = new Map();

export function announce(topic, detail) {
  latest.set(topic, detail);
  news.dispatchEvent(new CustomEvent(topic, { detail }));
}

export const listen = (topic, react) => news.addEventListener(topic, (event) => react(event.detail));

/** Like listen, but starts with what was last announced: a tab is mounted when it is first opened. */
export function follow(topic, react) {
  listen(topic, react);
  if (latest.has(topic)) react(latest.get(topic));
}

export const randomId = () =>
  [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

export function visitor() {
  if (!remembered.get("visitor")) remembered.set("visitor", randomId());
  return remembered.get("visitor");
}

export const limits = () => JSON.parse(document.querySelector("[data-limits]").dataset.limits);
