"""Word timestamps for a transcript, from Whisper's cross-attention alignment."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import regex
from tokenizers import Tokenizer

from backend.media.audio import Samples
from backend.media.segments import Segment
from backend.media.vad import FRAME_SECONDS, speech_chances, speech_spans
from backend.text.clauses import spoken_length

Phrase = tuple[float, float]  # the start and end of speech between two pauses

_SECONDS_PER_STEP = 0.02
_INSIDE_A_WORD = 0.1
_MIN_PAUSE = 0.3
_MIN_SKIPPED = 1  # seconds; a shorter phrase may only have had its word placed beside it
_MAX_TAIL = 1  # seconds of a phrase after its last word; more is speech that was not written down
_HAS_NO_SPACES = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")


def word_times(
    tokens: Sequence[int], path: Sequence[tuple[int, int]], tokenizer: Tokenizer, phrases: list[Phrase]
) -> list[Segment]:
    """Group tokens into timed words. `path` is the alignment: ordered pairs of token index and encoder step."""
    places, steps = np.array(path).T
    starts = steps[np.searchsorted(places, np.arange(len(tokens) + 1)).clip(max=len(steps) - 1)] * _SECONDS_PER_STEP
    words: list[Segment] = []
    first = 0
    for last in range(1, len(tokens) + 1):
        text = tokenizer.decode(list(tokens[first:last]))
        if "\ufffd" in text and last < len(tokens):  # half of a character
            continue
        if not words or text.startswith(" ") or _HAS_NO_SPACES.match(text):
            words.append(Segment(float(starts[first]), float(starts[last]), text))
        else:  # a full stop takes no time, though the pause after it is aligned to it
            end = float(starts[last]) if any(map(str.isalnum, text)) else words[-1].end
            words[-1] = Segment(words[-1].start, end, words[-1].text + text)
        first = last
    return _within_their_phrases(words, phrases) if phrases else words


def find_phrases(samples: Samples) -> list[Phrase]:
    phrases: list[Phrase] = []
    for first, last in speech_spans(speech_chances(samples)):
        start, end = first * FRAME_SECONDS, last * FRAME_SECONDS
        if phrases and start - phrases[-1][1] < _MIN_PAUSE:
            start = phrases.pop()[0]
        phrases.append((start, end))
    return phrases


def skipped_phrases(words: Sequence[Segment], phrases: list[Phrase]) -> list[Phrase]:
    """Return the phrases that Whisper skipped: those with no word for a second, or for half their length.

    The alignment moves or stretches a neighbour's word over a skipped sentence, so a word counts only for as long as
    it can take to say.
    """

    def longest_gap(start: float, end: float) -> float:
        own = [word for word in words if word.start < end and word.end > start]
        ends = [start, *(min(word.end, word.start + _slowest_seconds(word.text)) for word in own)]
        return max(after - before for before, after in zip(ends, [*(word.start for word in own), end], strict=True))

    long_enough = ((start, end) for start, end in phrases if end - start >= _MIN_SKIPPED)
    return [(start, end) for start, end in long_enough if longest_gap(start, end) >= min(1, (end - start) / 2)]


def _slowest_seconds(word: str) -> float:
    return 0.1 * spoken_length(word) + 0.5 * sum(map(str.isdigit, word))


def _within_their_phrases(words: list[Segment], phrases: list[Phrase]) -> list[Segment]:
    """Fit word times to the VAD's phrases. Alignment is too early for the words on either side of a pause."""

    def phrase_of(word: Segment) -> Phrase:
        moment = word.end - _INSIDE_A_WORD
        return min(phrases, key=lambda phrase: max(phrase[0] - moment, moment - phrase[1]))

    fitted: list[Segment] = []
    for (first, last), group in groupby(words, phrase_of):
        for word in group:
            start = min(max(word.start, first), last - FRAME_SECONDS)
            fitted.append(Segment(start, max(min(word.end, last), start + FRAME_SECONDS), word.text))
        if last - fitted[-1].end < _MAX_TAIL:
            fitted[-1] = replace(fitted[-1], end=last)
    return fitted
