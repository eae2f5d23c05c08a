"""Splits phonemes into phrases, to bound a voice's memory for one run. Even a short text can have many phonemes."""

import re
from collections.abc import Iterator

_MIN_PART = 12


def split_phonemes(phonemes: str, longest: int) -> Iterator[str]:
    """Halve the phonemes until each part fits: at a pause if there is one, or else between words."""
    if len(phonemes) <= longest:
        yield phonemes
        return
    middle = len(phonemes) // 2
    pauses, spaces = (
        [gap.end() for gap in re.finditer(mark, phonemes) if abs(gap.end() - middle) < middle - _MIN_PART]
        for mark in ("[,;:] ", " ")
    )
    cut = min(pauses or spaces or [middle], key=lambda place: abs(place - middle))
    yield from split_phonemes(phonemes[:cut].strip(), longest)
    yield from split_phonemes(phonemes[cut:].strip(), longest)
