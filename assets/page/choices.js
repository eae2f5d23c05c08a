// The voice and language pickers. A choice holds in every tab.

import { make } from "./dom.js";
import { follow, listen, remembered } from "./store.js";

const GROUPS = { own: "Your voices", preset: "Presets", bundled: "Bundled voices", server: "On the server" };
const TEXT_ONLY = "none";

export function wireVoice(select, { textOnly = true } = {}) {
  let drawn;
  const showChoice = () => {
    select.value = remembered.get("voice") ?? "";
    if (select.selectedIndex < 0) select.selectedIndex = 0;
  };
  const draw = (voices) => {
    if (drawn === JSON.stringify(voices)) return; // redrawing would close an open list
    drawn = JSON.stringify(voices);
    const groups = Object.entries(GROUPS).map(([kind, label]) =>
      make("optgroup", { label }, ...voices.filter((v) => v.kind === kind).map((v) => new Option(v.name, v.id))),
    );
    select.replaceChildren(...groups.filter((group) => group.children.length));
    if (!voices.length) select.append(new Option("Default", "default"));
    if (textOnly) select.append(new Option("None (text only)", TEXT_ONLY));
    showChoice();
  };
  draw([]);
  follow("voices", draw);
  listen("voice", showChoice);
  select.addEventListener("change", () => remembered.set("voice", select.value));
  return () => (select.value === TEXT_ONLY ? null : select.value);
}

export function wireLanguage(select) {
  const showChoice = () => (select.value = remembered.get("language") ?? "");
  showChoice();
  listen("language", showChoice);
  select.addEventListener("change", () => remembered.set("language", select.value));
  return () => select.value;
}
