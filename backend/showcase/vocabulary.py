"""Corrects the owner's vocabulary, such as product names, in transcripts.

Whisper recognises a name that is in its prompt, but also hallucinates it. So a clip is first transcribed with no
prompt, and only words that sound like a name can change. The likelier it is that they were really said, the more
evidence is needed: "Quelora" is corrected at once, "brooling" if one prompted transcription has the name, and
"brewing" only if two do.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache

from jellyfish import metaphone
from tokenizers import Tokenizer

from backend.hub.files import fetch

_WORD = re.compile(r"\w+(?:['’](?!s\b)\w+)*")
_MIN_LIKENESS, _MIN_LIKENESS_OF_A_REAL_WORD, _SURE_LIKENESS = 0.55, 0.72, 0.8
_LEADING_PROMPT, _BARE_PROMPT = "Questions about the {0}, by {0}.", "{0}."
_MAX_NAMES_IN_PROMPT = 4
_WORD_LIST, _REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
_ENDINGS = ("##s", "##es", "##ed", "##d", "##ing", "##er", "##ly")
_SMALL_WORDS = frozenset("a an is the in on at to for of by up out my your i it go we and or no one all".split())
_ALIKE = str.maketrans("BDGVZJ0", "PTKFSXT")  # maps voiced consonants to their unvoiced twins, in Metaphone's letters


@dataclass(frozen=True)
class _Span:
    name: str
    start: int
    end: int
    likeness: float
    confirmations: int  # how many prompted transcriptions must have the name

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


@dataclass(frozen=True)
class Vocabulary:
    names: Sequence[str]
    is_a_word: Callable[[str], bool]

    async def correct(self, transcript: str, hear_with: Callable[[str], Awaitable[str]]) -> str:
        """Correct the misheard names in a transcript. `hear_with` transcribes the clip again, with a prompt."""
        spans = await asyncio.to_thread(self._suspects, transcript) if self.names else []
        for done, prompt in enumerate((_LEADING_PROMPT, _BARE_PROMPT)):
            if names := list(dict.fromkeys(span.name for span in spans if span.confirmations > done)):
                prompted = await hear_with(prompt.format(", ".join(names[:_MAX_NAMES_IN_PROMPT])))
                spans = [
                    span for span in spans if span.confirmations <= done or _is_confirmed(span, transcript, prompted)
                ]
        for span in sorted(spans, key=lambda span: -span.start):
            transcript = transcript[: span.start] + span.name + transcript[span.end :]
        return transcript

    def _suspects(self, transcript: str) -> list[_Span]:
        """Find the spans of a transcript that sound like a name, the likeliest first and none overlapping."""
        words, found = list(_WORD.finditer(transcript)), list[_Span]()
        parts = (part for name in self.names for part in name.split() if len(part) > 4 and not self.is_a_word(part))
        for name in dict.fromkeys([*self.names, *parts]):  # people say "Halmora" for "Halmora Beam"
            for at, first in enumerate(words):
                for last in words[at : at + len(name.split()) + 2]:
                    found += filter(None, [self._weigh(name, transcript, first.start(), last.end())])
        kept: list[_Span] = []
        for span in sorted(found, key=lambda span: (-span.likeness, span.start - span.end)):
            if not any(other.overlaps(span.start, span.end) for other in kept):
                kept.append(span)
        return [span for span in kept if transcript[span.start : span.end] != span.name]

    def _weigh(self, name: str, transcript: str, start: int, end: int) -> _Span | None:
        heard = transcript[start:end]
        words, wanted = _WORD.findall(heard), _WORD.findall(name)
        if _letters(heard) == _letters(name):
            is_a_plain_phrase = all(map(self.is_a_word, words)) and (
                len(words) == 1 or {*heard.lower().split()} & _SMALL_WORDS
            )
            return _Span(heard if is_a_plain_phrase else name, start, end, 1, 0)  # "apple" and "in stock" stay
        if (figures := re.findall(r"\d+", heard)) and figures != re.findall(r"\d+", name):
            return None  # "K3" is another model than "K2"
        if (likeness := _likeness(heard, name)) < _MIN_LIKENESS:
            return None
        # Compare only the words that differ: "Brewlink free" looks much like "Brewlink Pro", but is not it.
        for edge in (0, -1):
            while words and wanted and _letters(words[edge]) == _letters(wanted[edge]):
                del words[edge], wanted[edge]
        said, meant = " ".join(words), " ".join(wanted)
        are_plain, only_small = all(map(self.is_a_word, words)), {*said.lower().split()} <= _SMALL_WORDS
        least = _MIN_LIKENESS_OF_A_REAL_WORD if are_plain and (len(words) == 1 or only_small) else _MIN_LIKENESS
        if not (said and meant) or _likeness(said, meant) < least:
            return None  # "extra" is not Xyntra
        sounds_the_same = _likeness(said, meant) >= _SURE_LIKENESS and _sound(said) == _sound(meant)
        likeness = 1 if meant != " ".join(_WORD.findall(name)) else likeness  # its other words were heard
        return _Span(name, start, end, likeness, are_plain + (not sounds_the_same))


@cache
def english_words() -> Callable[[str], bool]:
    """Return a test of whether a word is one of BERT's 20,000 or so English words, perhaps with a suffix."""
    folder = fetch(_WORD_LIST, ["tokenizer.json"], lambda *_: None, revision=_REVISION)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()

    def is_a_word(word: str) -> bool:
        _, *endings = tokenizer.encode(word, add_special_tokens=False).tokens or [""]
        return all(piece in _ENDINGS or not piece.startswith("##") for piece in endings)

    return is_a_word


def _is_confirmed(span: _Span, transcript: str, prompted: str) -> bool:
    """Whether the prompted transcription has the name in place of the span's words."""
    plain, again = list(_WORD.finditer(transcript)), [word.lower() for word in _WORD.findall(prompted)]
    matcher = SequenceMatcher(None, [word.group().lower() for word in plain], again, autojunk=False)
    around = len(span.name.split()) - 1  # a name's other words may have been heard rightly both times
    for change, start, end, other_start, other_end in matcher.get_opcodes():
        if change == "replace" and span.overlaps(plain[start].start(), plain[end - 1].end()):
            return _letters(span.name) in _letters("".join(again[max(0, other_start - around) : other_end + around]))
    return False


def _likeness(words: str, name: str) -> float:
    return sum(SequenceMatcher(None, form(words), form(name)).ratio() for form in (_letters, _sound)) / 2


def _sound(text: str) -> str:
    return metaphone(_letters(text)).translate(_ALIKE)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
