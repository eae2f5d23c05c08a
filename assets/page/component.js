// What the components share. Each is a class in ui/components too.

import { notify } from "./network.js";

/** The mounted components, by their elem_id. @type {Map<string, any>} */
export const components = new Map();

export class Component {
  /** `gradio` has the element, and Gradio's trigger, props and watch. A button with data-do calls that method. */
  constructor(id, gradio, config) {
    this.id = id;
    this.gradio = gradio;
    this.config = config;
    /** @type {HTMLElement} */
    this.root = gradio.element;
    this.root.addEventListener("click", ({ target }) => {
      const button = /** @type {HTMLElement} */ (target).closest("[data-do]");
      if (button) this.attempt(() => this[button.getAttribute("data-do") ?? ""](button));
    });
    this.find("input[type=file]")?.addEventListener("change", ({ target }) => {
      const files = [...target.files];
      target.value = ""; // so that the same file can be chosen twice running
      if (files.length) this.attempt(() => this.receive(files));
    });
    new IntersectionObserver(() => this.isShown || this.leave()).observe(this.root.closest(".tabitem") ?? this.root);
  }

  get isShown() {
    return Boolean(this.root.closest(".tabitem")?.getClientRects().length);
  }

  /** @returns {any} */
  find(selector) {
    return this.root.querySelector(selector);
  }

  async attempt(work) {
    try {
      return await work();
    } catch (error) {
      notify(/** @type {Error} */ (error).message);
    }
  }

  /** Takes files that were chosen, dropped or pasted. */
  receive(_files) {}

  /** Its tab is no longer in view, or Escape was pressed. */
  leave() {}
}

/** Makes `old` like `fresh`, and leaves what is the same alone, so that a button stays under the finger. */
export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  morphChildren(old, fresh);
}

export function morphChildren(old, fresh) {
  const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
  for (const [at, child] of after.entries()) before[at] ? morph(before[at], child) : old.append(child);
  for (const child of before.slice(after.length)) child.remove();
}

/** For HTML from the server's templates, which have escaped all text. */
export const parse = (html) => Object.assign(document.createElement("template"), { innerHTML: html }).content;
