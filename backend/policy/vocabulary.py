"""Hears the owner's names rightly.

Whisper hears a name that its prompt has, but also hears it where nobody said it. So a clip is first heard with no
prompt. Only if some of its words sound like a name is it heard again with one, and only those words can change.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from jellyfish import metaphone

_WORD = re.compile(r"\w+(?:['’](?!s\b)\w+)*")
_WORTH_ASKING, _NEAR_ENOUGH = 0.55, 0.6
_ALIKE = str.maketrans("BDGVZJ0", "PTKFSXT")  # a voiced sound and its twin, in Metaphone's letters


@dataclass(frozen=True)
class Span:
    name: str
    start: int
    end: int
    likeness: float


def suspects(transcript: str, names: Sequence[str]) -> list[Span]:
    """The stretches of a transcript that sound like a name, the likeliest first and none overlapping."""
    words, found = list(_WORD.finditer(transcript)), []
    for name in names:
        for at, first in enumerate(words):
            for last in words[at : at + len(name.split()) + 2]:
                likeness = _likeness(transcript[first.start() : last.end()], name)
                found += [Span(name, first.start(), last.end(), likeness)] * (likeness >= _WORTH_ASKING)
    kept: list[Span] = []
    for span in sorted(found, key=lambda span: -span.likeness):
        if all(span.end <= other.start or other.end <= span.start for other in kept):
            kept.append(span)
    return [span for span in kept if transcript[span.start : span.end] != span.name]


def corrected(transcript: str, spans: Sequence[Span], prompted: str) -> str:
    """Puts a name in where the prompted hearing has it in place of the same words."""
    plain, again = list(_WORD.finditer(transcript)), list(_WORD.finditer(prompted))
    matcher = SequenceMatcher(None, [w.group().lower() for w in plain], [w.group().lower() for w in again], False)
    for change, start, end, other_start, other_end in reversed(matcher.get_opcodes()):
        if change != "replace":
            continue
        left, right = plain[start].start(), plain[end - 1].end()
        instead = _letters(prompted[again[other_start].start() : again[other_end - 1].end()])
        for span in (span for span in spans if span.start < right and left < span.end):
            if _letters(span.name) == instead and _likeness(transcript[left:right], span.name) >= _WORTH_ASKING:
                transcript = transcript[:left] + span.name + transcript[right:]
                break
            if (
                _letters(span.name) in instead
                and span.likeness >= _NEAR_ENOUGH
                and left <= span.start < span.end <= right
            ):
                transcript = transcript[: span.start] + span.name + transcript[span.end :]
                break
    return transcript


def _likeness(words: str, name: str) -> float:
    heard, wanted = _letters(words), _letters(name)
    sound, wanted_sound = (metaphone(each).translate(_ALIKE) for each in (heard, wanted))
    return (SequenceMatcher(None, heard, wanted).ratio() + SequenceMatcher(None, sound, wanted_sound).ratio()) / 2


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
