"""Which speech Whisper's words do not account for."""

import pytest

from backend.media.segments import Segment
from backend.worker.word_times import skipped_phrases

SKY = [Segment(10 + 0.25 * at, 10.25 + 0.25 * at, f" {word}") for at, word in enumerate("Why is the sky blue".split())]


@pytest.mark.parametrize(
    ("words", "end", "is_skipped"),
    [
        (SKY, 11.4, False),
        ([], 11.4, True),
        ([], 10.6, False),  # its word may only have been placed beside it
        ([Segment(10, 10.14, " What")], 11.4, True),  # the first word of the next sentence
        ([Segment(10, 11.4, " What")], 11.4, True),
        ([Segment(10, 13, " 1,234,567")], 13, False),
        (SKY, 15, True),
    ],
)
def test_a_phrase_is_skipped_unless_its_words_can_fill_it(words, end, is_skipped):
    assert skipped_phrases(words, [(10, end)]) == [(10, end)] * is_skipped
