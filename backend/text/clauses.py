"""Cuts a reply into clauses that can be spoken while the rest is still being written."""

import re
import textwrap

from backend.text.speakable import BREAK, CJK_PAUSES, CJK_STOPS, SpeakableWords, is_punctuated

LONGEST_CLAUSE = 240
# A lone word or digit makes some voices ramble, so it waits for its neighbour.
_MIN_CLAUSE = 10
# For each clause in order: the minimum length to end at a comma, and to end before a joining word. The first
# clauses are short so that audio starts soon; each plays while a longer one is synthesised.
_CUT_LENGTHS = [(14, 15), (24, 40), (40, 80), (70, 150)]
_QUICK_CUT_LENGTHS = [(10, 10), (14, 18), (24, 30), (36, 48), (50, 80), (70, 150)]

_JOINING_WORDS = frozenset(
    "and but or because which that while when where who with so if although as "
    "by for from in into on at to about".split()
)
_QUICK_JOINING_WORDS = _JOINING_WORDS | set("is are was were has have had can will of".split())
_ABBREVIATION = re.compile(
    r"(?i:mr|mrs|ms|dr|prof|sr|jr|st|mt|ft|vs|etc|inc|ltd|co|corp|approx|dept|fig|vol|gen|sgt|capt|rev|ave"
    r"|jan|feb|apr|aug|sept?|oct|nov|dec)\.|No\.|(?:[A-Za-z]{1,2}\.){2,}|[A-Z]\."
)
_SENTENCE_END = re.compile(rf"[.!?…{CJK_STOPS}][\"'”’)]*$")
_PAUSE = re.compile(rf"(?:\D[,;:]|[{CJK_PAUSES}—])[\"'”’)]*$")  # not the comma of "May 4, 1883"


class ClauseSplitter:
    def __init__(self) -> None:
        self._words = SpeakableWords()
        self._pending = ""
        self._ready: list[str] = []
        self._count = 0
        self._cut_lengths, self._joining_words = _CUT_LENGTHS, _JOINING_WORDS

    def start_quickly(self) -> None:
        """Cut the first clauses shorter, so that a slow voice starts sooner at the cost of more breaks."""
        self._cut_lengths, self._joining_words = _QUICK_CUT_LENGTHS, _QUICK_JOINING_WORDS

    def feed(self, delta: str) -> list[str]:
        return self._take(self._words.feed(delta))

    def finish(self) -> list[str]:
        clauses = self._take(self._words.finish())
        self._cut()
        return clauses + self._take([])

    def _take(self, words: list[str]) -> list[str]:
        for word in words:
            if word == BREAK:
                self._end_line()
            else:
                for part in textwrap.wrap(word, LONGEST_CLAUSE - 1, break_on_hyphens=False):
                    self._add(part)
        ready, self._ready = self._ready, []
        return ready

    def _add(self, word: str) -> None:
        if not self._pending and _is_only_punctuation(word):  # it followed something that is not spoken
            return
        at_comma, at_joint = self._cut_lengths[min(self._count, len(self._cut_lengths) - 1)]
        joining_words = self._joining_words if self._count < 2 else _JOINING_WORDS
        is_full = len(self._pending) + len(word) + 2 > LONGEST_CLAUSE
        if is_full or (word in joining_words and spoken_length(self._pending) >= at_joint):
            self._cut()
        joins_directly = not self._pending or self._pending[-1] in CJK_STOPS + CJK_PAUSES or _is_only_punctuation(word)
        self._pending += word if joins_directly else " " + word
        length = spoken_length(self._pending)
        ends_sentence = _SENTENCE_END.search(word) and not _ABBREVIATION.fullmatch(word.lstrip("(\"'"))
        if (ends_sentence and length >= _MIN_CLAUSE) or (_PAUSE.search(word) and length >= at_comma):
            self._cut()

    def _end_line(self) -> None:
        if self._pending and not is_punctuated(self._pending):
            self._pending += "."
        if spoken_length(self._pending) >= _MIN_CLAUSE:
            self._cut()

    def _cut(self) -> None:
        if any(character.isalnum() for character in self._pending):
            self._ready.append(self._pending)
            self._count += 1
        self._pending = ""


def split_clauses(text: str) -> list[str]:
    """Split a finished text into clauses. A short last one joins the one before."""
    splitter = ClauseSplitter()
    clauses = splitter.feed(text) + splitter.finish()
    if len(clauses) > 1 and spoken_length(clauses[-1]) < _MIN_CLAUSE:
        clauses[-2:] = [" ".join(clauses[-2:])]
    return clauses


def split_sentences(text: str) -> list[str]:
    """Split a finished text into sentences, leaving its words unchanged."""
    sentences: list[list[str]] = [[]]
    for word in re.sub(f"([{CJK_STOPS}])", r"\1 ", text).split():
        before = sentences[-1][-1].lstrip("(\"'") if sentences[-1] else ""
        is_abbreviation = _ABBREVIATION.fullmatch(before) and (before != "No." or word[0].isdigit())
        if _SENTENCE_END.search(before) and not is_abbreviation and (before[-1] != "." or not word.islower()):
            sentences.append([])
        sentences[-1].append(word)
    return [" ".join(words) for words in sentences if words]


def spoken_length(text: str) -> int:
    """Estimate how long a text takes to say, in Latin letters. A CJK character counts as three."""
    return sum(3 if character >= "\u2e80" else 1 for character in text)


def _is_only_punctuation(word: str) -> bool:
    return not word.strip(".,!?;:)")
