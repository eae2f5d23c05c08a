// Chooses the words of a reply to show, so that they keep time with its voice.

const MOST_WORDS = 22;

/**
 * Returns the words that have been said and those that follow, of the clause that is being played.
 * A voice gives no times for its words, so they are taken as evenly spread.
 * @param {[number, number, string][]} clauses each with its start and end, in seconds
 */
export function captionAt(clauses, seconds) {
  const [start, end, text] = clauses.findLast(([from]) => from <= seconds) ?? clauses[0];
  const words = text.split(/\s+/).filter(Boolean);
  const said = Math.min(words.length, Math.floor((words.length * (seconds - start)) / (end - start || 1)) + 1);
  const size = Math.ceil(words.length / Math.ceil(words.length / MOST_WORDS)); // a long clause is shown in even parts
  const first = Math.floor((said - 1) / size) * size;
  return [words.slice(first, said).join(" "), words.slice(said, first + size).join(" ")];
}
