// Translates the page's English, a sentence at a time, from words.tsv. There "{}" stands for a figure or a name.

const BETWEEN_SENTENCES = /((?<=[.?!])\s+| ?· ?|\n)/;

/** Returns the function that translates into one of the table's languages. What it does not know stays as it is. */
export function translator(table, language) {
  const [header, ...rows] = table
    .trim()
    .split("\n")
    .map((row) => row.split("\t"));
  const exact = new Map(rows.map((row) => [row[0], row[header.indexOf(language)]]));
  const patterns = [...exact]
    .filter(([english]) => english.includes("{}"))
    .sort(([a], [b]) => b.length - a.length)
    .map(([english, translation]) => ({ pattern: asPattern(english), translation }));

  function sentence(text) {
    if (exact.has(text)) return exact.get(text);
    for (const { pattern, translation } of patterns) {
      const found = pattern.exec(text);
      if (found) return translation.replace(/\{(\d)\}/g, (_, at) => sentence(found[at]));
    }
    const [, label, rest] = /^(.+?): (.+)$/.exec(text) ?? [];
    return label ? `${exact.get(label) ?? label}: ${sentence(rest)}` : text;
  }

  if (language === "en") return (text) => text;
  return (text) =>
    text.replace(/\S(?:.*\S)?/s, (words) => exact.get(words) ?? words.split(BETWEEN_SENTENCES).map(sentence).join(""));
}

/** One with few words of its own, such as "{} to {}", is only for figures. */
function asPattern(english) {
  const blank = english.replace(/\P{L}/gu, "").length < 6 ? "(\\d[\\d:.,]*(?: s)?)" : "(.*?)";
  const literals = english.split("{}").map((each) => each.replace(/[.*+?^$()|[\]\\]/g, "\\$&"));
  return new RegExp(`^${literals.join(blank)}$`);
}
