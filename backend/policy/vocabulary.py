"""Hears the owner's names rightly.

Whisper hears a name that its prompt has, but also hears it where nobody said it. So a clip is first heard with no
prompt, and only words that sound like a name can change. The likelier it is that they were really said, the more it
takes: "Quelora" is mended at once, "brooling" if a prompted hearing has the name, and "brewing" only if two do.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from jellyfish import metaphone

_WORD = re.compile(r"\w+(?:['’](?!s\b)\w+)*")
_WORTH_ASKING, _WORTH_ASKING_OF_A_PLAIN_WORD, _PLAINLY_IT = 0.55, 0.72, 0.8
_LEADING_PROMPT, _BARE_PROMPT = "Questions about the {0}, by {0}.", "{0}."
_MOST_IN_A_PROMPT = 4
_ALIKE = str.maketrans("BDGVZJ0", "PTKFSXT")  # a voiced sound and its twin, in Metaphone's letters


@dataclass(frozen=True)
class _Span:
    name: str
    start: int
    end: int
    likeness: float
    hearings: int  # how many prompted ones must agree

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


@dataclass(frozen=True)
class Vocabulary:
    names: Sequence[str]
    is_a_word: Callable[[str], bool]

    async def correct(self, transcript: str, hear_with: Callable[[str], Awaitable[str]]) -> str:
        """`hear_with` transcribes the same clip again, with a prompt."""
        spans = await asyncio.to_thread(self._suspects, transcript) if self.names else []
        for done, prompt in enumerate((_LEADING_PROMPT, _BARE_PROMPT)):
            if names := list(dict.fromkeys(span.name for span in spans if span.hearings > done)):
                prompted = await hear_with(prompt.format(", ".join(names[:_MOST_IN_A_PROMPT])))
                spans = [span for span in spans if span.hearings <= done or _is_borne_out(span, transcript, prompted)]
        for span in sorted(spans, key=lambda span: -span.start):
            transcript = transcript[: span.start] + span.name + transcript[span.end :]
        return transcript

    def _suspects(self, transcript: str) -> list[_Span]:
        """The stretches of a transcript that sound like a name, the likeliest first and none overlapping."""
        words, found = list(_WORD.finditer(transcript)), list[_Span]()
        for name in self.names:
            for at, first in enumerate(words):
                for last in words[at : at + len(name.split()) + 2]:
                    found += filter(None, [self._weigh(name, transcript, first.start(), last.end())])
        kept: list[_Span] = []
        for span in sorted(found, key=lambda span: -span.likeness):
            if not any(other.overlaps(span.start, span.end) for other in kept):
                kept.append(span)
        return [span for span in kept if transcript[span.start : span.end] != span.name]

    def _weigh(self, name: str, transcript: str, start: int, end: int) -> _Span | None:
        heard = transcript[start:end]
        if (likeness := _likeness(heard, name)) < _WORTH_ASKING:
            return None
        words = _WORD.findall(heard)
        if not all(map(self.is_a_word, words)):
            return _Span(name, start, end, likeness, 0 if likeness >= _PLAINLY_IT else 1)
        if len(words) == 1 and likeness < _WORTH_ASKING_OF_A_PLAIN_WORD:
            return None  # "extra" is not Xyntra
        if len(words) == 1 and likeness == 1:
            return _Span(heard, start, end, likeness, 0)  # "apple" stays as it is
        return _Span(name, start, end, likeness, 0 if likeness == 1 else 2)


def _is_borne_out(span: _Span, transcript: str, prompted: str) -> bool:
    """Whether the prompted hearing has the name in place of those words."""
    plain, again = list(_WORD.finditer(transcript)), [word.lower() for word in _WORD.findall(prompted)]
    matcher = SequenceMatcher(None, [word.group().lower() for word in plain], again, autojunk=False)
    around = len(span.name.split()) - 1  # a name's other words may have been heard rightly both times
    for change, start, end, other_start, other_end in matcher.get_opcodes():
        if change == "replace" and span.overlaps(plain[start].start(), plain[end - 1].end()):
            return _letters(span.name) in _letters("".join(again[max(0, other_start - around) : other_end + around]))
    return False


def _likeness(words: str, name: str) -> float:
    heard, wanted = _letters(words), _letters(name)
    sound, wanted_sound = (metaphone(each).translate(_ALIKE) for each in (heard, wanted))
    return (SequenceMatcher(None, heard, wanted).ratio() + SequenceMatcher(None, sound, wanted_sound).ratio()) / 2


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
