// Keeps the whole page in the visitor's language, whether Gradio, the server or our script wrote the words.
// What visitors, models and the owner wrote is marked translate="no", or has the class "own-words".

import { translator } from "./phrases.js";
import { choices } from "./storage.js";

const ATTRIBUTES = ["title", "placeholder", "aria-label", "alt"];
const LEFT_ALONE = "[translate=no], .own-words, script, style";
const listed = document.querySelector("meta[name=omnibooth-languages]")?.getAttribute("content")?.split(" ") ?? [];
/** For each node, and each of its texts: the English, and what was put in its place. */
const written = new WeakMap();
let [table, language] = ["", "en"];
let translate = (text) => text;

const loaded = fetch("page/words.tsv", { cache: "no-cache" })
  .then((response) => (response.ok ? response.text() : ""))
  .catch(() => "")
  .then((text) => {
    table = text;
    followTheChoice();
  });

/** The visitor's choice, or else the browser's, or else the booth's first. */
export function followTheChoice() {
  const known = table.split("\n")[0].split("\t");
  const offered = listed[0] ? known.filter((each) => listed.includes(each)) : known;
  const wanted = [choices.get("language"), ...navigator.languages.map((each) => each.slice(0, 2)), ...listed];
  language = wanted.find((each) => each && offered.includes(each)) ?? "en";
  translate = translator(table, language);
  translateAll(document.body);
}

/** Returns an English text in the page's language. */
export const inThePagesLanguage = (text) => translate(text);

/** Returns a field's text in the page's language, if it is still this sample in any language. */
export async function sample(english, text) {
  await loaded;
  const row = table.split("\n").find((each) => each.startsWith(`${english}\t`));
  return row?.split("\t").includes(text) ? translate(english) : text;
}

/** A picker shows its choice in a field, whose changes cannot be observed. */
export function translatePickers() {
  document.documentElement.lang = language; // Gradio sets it to the browser's
  for (const field of document.querySelectorAll(".picker input")) {
    const picker = /** @type {HTMLInputElement} */ (field);
    rewrite(picker, "value", picker.value, (text) => (picker.value = text));
  }
}

function rewrite(node, key, now, write) {
  const texts = written.get(node) ?? {};
  const english = texts[key]?.shown === now ? texts[key].english : now;
  const shown = english === "English" ? english : translate(english); // the picker names a language in itself
  if (shown !== english || texts[key]) written.set(node, { ...texts, [key]: { english, shown } });
  if (shown !== now) write(shown);
}

function translateOne(node) {
  if (node.nodeType === Node.TEXT_NODE) {
    const isOurs = node.parentElement && !node.parentElement.closest(`${LEFT_ALONE}, textarea`);
    if (isOurs && node.data.trim()) rewrite(node, "text", node.data, (text) => (node.data = text));
  } else if (node.dataset?.words) {
    const words = JSON.parse(node.dataset.words);
    const own = words[language] ?? words["*"] ?? Object.values(words)[0];
    if (node.textContent !== own) node.textContent = own;
  } else if (node.nodeType === Node.ELEMENT_NODE && !node.closest(LEFT_ALONE)) {
    for (const name of ATTRIBUTES.filter((each) => node.hasAttribute(each))) {
      rewrite(node, name, node.getAttribute(name), (text) => node.setAttribute(name, text));
    }
  }
}

function translateAll(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
  for (let node = root; node; node = walker.nextNode()) translateOne(node);
}

new MutationObserver((changes) => {
  for (const { type, target, addedNodes } of changes) {
    if (type === "childList") addedNodes.forEach(translateAll);
    else translateOne(target);
  }
}).observe(document.body, { subtree: true, childList: true, characterData: true, attributeFilter: ATTRIBUTES });
