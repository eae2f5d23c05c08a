"""English text as phrases of phonemes, each short enough to be said soon."""

import re
from collections.abc import Iterator
from functools import cache

from piper.phonemize_espeak import EspeakPhonemizer

from backend.worker.pronounce import say_in_english

_SHORTEST_PART = 12


@cache
def _espeak() -> EspeakPhonemizer:
    return EspeakPhonemizer()


def phrases_of(text: str, longest: int) -> list[str]:
    # espeak-ng reads C strings, and would stop at a NUL.
    sentences = _espeak().phonemize("en-us", say_in_english(text).replace("\0", " "))
    phrases = (phrase for sentence in sentences for phrase in _halved("".join(sentence).strip(), longest))
    return [phrase.replace("r", "ɹ") for phrase in phrases if any(map(str.isalpha, phrase))]


def _halved(phonemes: str, longest: int) -> Iterator[str]:
    if len(phonemes) <= longest:
        yield phonemes
        return
    middle = len(phonemes) // 2
    pauses, spaces = (
        [gap.end() for gap in re.finditer(mark, phonemes) if abs(gap.end() - middle) < middle - _SHORTEST_PART]
        for mark in ("[,;:] ", " ")
    )
    cut = min(pauses or spaces or [middle], key=lambda place: abs(place - middle))
    yield from _halved(phonemes[:cut].strip(), longest)
    yield from _halved(phonemes[cut:].strip(), longest)
