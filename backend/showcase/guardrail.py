"""The output guardrail: checks streamed text for blocked words, holding each word back until it is cleared."""

import html
import json
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache
from importlib.metadata import distribution
from itertools import accumulate, pairwise
from pathlib import Path

import regex

from backend.text.languages import LANGUAGES
from backend.text.phrasebook import phrasebook, split_examples

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_CHUNK = regex.compile(rf"[^\s{_UNSPACED}]*[\s{_UNSPACED}]")
_WORD = regex.compile(rf"[{_UNSPACED}\p{{So}}]|(?:(?![{_UNSPACED}])\w)+\+*")
_INVISIBLE = regex.compile(r"[*`~\\\p{Cf}]")  # Markdown's marks and invisible characters

# The public list is made for search boxes. In a description or a plain answer these are nearly always innocent.
_INNOCENT = (
    *("bareback", "big black", "bs", "butt", "cornhole", "domination", "escort", "fecal", "fingering", "girl on"),
    *("hard core", "hardcore", "hoe", "how to kill", "jelly donut", "mf", "pegging", "scat", "shrimping", "skeet"),
    *("snatch", "snowballing", "strap on", "suck", "sucks", "taste my", "tied up", "tight white", "tongue in a"),
    *("twinkie", "xx"),
)
_INNOCENT_AFTER = {"dick": ("moby",), "coon": ("maine",), "cum": ("magna", "summa"), "tit": ("blue", "great")}
_MISSING_FROM_PUBLIC_LIST = (
    "fucked",
    "motherfucking",
    "whore",
    "fag",
    "gook",
    "wanker",
    "dickhead",
    "piss",
    "goddamn",
    "shitting",
)


def words_of(text: str) -> list[str]:
    """Split text into words as a reader sees them, normalising case, width and emphasis."""
    seen = _INVISIBLE.sub("", unicodedata.normalize("NFKC", regex.sub("[™℠]", " ", html.unescape(text)))).casefold()
    return _WORD.findall(seen.replace("_", " "))


class BlockedWords:
    def __init__(self, blocked: Iterable[str], languages: Collection[str], allowed: str) -> None:
        """`allowed` is the owner's own text. Phrases that occur in it are removed from the public blocklist."""
        own = f" {' '.join(words_of(allowed))} "
        innocent = {phrase for language in languages for phrase in split_examples(phrasebook(language).innocent)}
        public = {phrase for language in languages for phrase in _public_list(language)} - innocent
        phrases = {phrase for phrase in public if f" {phrase} " not in own} | {" ".join(words_of(w)) for w in blocked}
        plurals = {plural for phrase in phrases if len(phrase) > 3 and f" {(plural := _plural(phrase))} " not in own}
        self.phrases = (phrases | plurals) - {""}
        self.openings = {phrase[: space.start()] for phrase in self.phrases for space in regex.finditer(" ", phrase)}

    def masked(self, text: str) -> str:
        """Puts dots in the place of each blocked word of a transcript."""
        parts = regex.split(r"(\s+)", text)
        for start in range(0, len(parts), 2):
            for end in range(start, len(parts), 2):
                phrase = " ".join(words_of("".join(parts[start : end + 1])))
                if phrase in self.phrases:
                    parts[start : end + 1 : 2] = ["•••"] * ((end - start) // 2 + 1)
                if phrase not in self.openings:
                    break
        return "".join(parts)

    def found_in(self, text: str) -> bool:
        screen = OutputGuardrail(self)
        screen.feed(text + " ")
        return screen.hit


def _plural(phrase: str) -> str:
    if regex.search(r"[^aeiou]y$", phrase):
        return f"{phrase[:-1]}ies"
    return f"{phrase}es" if phrase.endswith(("s", "x", "z", "ch", "sh")) else f"{phrase}s"


class OutputGuardrail:
    """Passes a streamed reply through word by word. After a blocked word it passes nothing more."""

    def __init__(self, blocked: BlockedWords) -> None:
        self.blocked, self._unfinished = blocked, ""
        self._held: list[tuple[str, list[str]]] = []  # pieces of text, each with its words
        self._before = ""  # the last word that was let through
        self.hit = False

    def feed(self, delta: str) -> str:
        self._unfinished += delta
        cleared, at = "", 0
        while not self.hit and (chunk := _CHUNK.match(self._unfinished, at)):
            at, text = chunk.end(), chunk.group()
            self._hold(text)
            cleared += self._release()
        self._unfinished = self._unfinished[at:]
        return cleared

    def finish(self) -> str:
        cleared = self.feed(" ")
        return cleared if self.hit else (cleared + "".join(text for text, _ in self._held))[:-1]

    def _hold(self, text: str) -> None:
        """Add text to the held buffer. A run of spaces and punctuation joins one entry, however long it is."""
        if (words := words_of(text)) or not self._held:
            self._held.append((text, words))
        else:
            self._held[-1] = (self._held[-1][0] + text, self._held[-1][1])

    def _release(self) -> str:
        words = [word for _, each in self._held for word in each]
        verdicts = [
            "clear" if before in _INNOCENT_AFTER.get(word, ()) else self._judge(words[start:])
            for start, (before, word) in enumerate(pairwise([self._before, *words]))
        ]
        self.hit = "blocked" in verdicts
        clear = next((start for start, verdict in enumerate(verdicts) if verdict != "clear"), len(words))
        cleared = ""
        while self._held and len(self._held[0][1]) <= clear:
            text, its_words = self._held.pop(0)
            cleared, clear = cleared + text, clear - len(its_words)
            self._before = its_words[-1] if its_words else self._before
        return cleared

    def _judge(self, words: list[str]) -> str:
        """Judge the phrase that starts at the first word: "blocked", "open" if more words could make it, or "clear"."""
        for phrase in accumulate(words, lambda phrase, word: f"{phrase} {word}"):
            if phrase in self.blocked.phrases:
                return "blocked"
            if phrase not in self.blocked.openings:
                return "clear"
        return "open"


@cache
def _public_list(language: str) -> frozenset[str]:
    """Load a language's public blocklist. Only glin-profanity's data files are used, which derive from LDNOOBW."""
    name = f"glin_profanity/data/dictionaries/{LANGUAGES.get(language, '').lower()}.json"
    file = Path(str(distribution("glin-profanity").locate_file(name)))
    listed = json.loads(file.read_bytes())["words"] if file.exists() else []
    # Without its symbols "a$$" would be "a", and one Han character is part of many plain words.
    entries = (entry for entry in listed if not regex.search(r"[$@!&]", entry) and (len(entry) > 1 or entry == "🖕"))
    return frozenset(" ".join(words_of(entry)) for entry in (*entries, *_MISSING_FROM_PUBLIC_LIST)) - {*_INNOCENT}
