// Small helpers for the page. Text always goes in as text.

export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.filter((child) => child));
  return element;
}

export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "use")).setAttribute("href", `page/icons.svg#${name}`);
  return svg;
}

export const tool = (name, label, onclick) =>
  make("button", { type: "button", class: "tool", "aria-label": label, title: label, onclick }, icon(name));

export const part = (root, name) => root.querySelector(`[data-part="${name}"]`);
export const control = (root, name) => root.querySelector(`[data-do="${name}"]`);
export const isShown = (element) => element.offsetParent !== null;

export function say(element, message) {
  element.textContent = message ?? "";
  element.hidden = !message;
}

/** Calls `use` with the chosen files, also when the same file is chosen twice running. */
export function onFiles(input, use) {
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) use(files);
  });
}

export function save(blob, name) {
  const url = URL.createObjectURL(blob);
  make("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
