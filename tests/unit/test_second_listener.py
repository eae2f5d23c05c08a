"""Which of two listeners has the last word."""

import asyncio

import pytest

from backend.gate.jobs import ListenJob
from backend.media.segments import Transcription
from backend.turns.second_listener import hear_with_both

SENTENCE, OTHER = "A large latte, please.", "A lot of tea, please."


def heard(first, whisper, spoken="en", language=None, seconds=3):
    asked = []

    async def listen(job):
        asked.append(job.engine)
        if spoken in job.unless:
            return Transcription("", spoken, is_left=True)
        text, confidence = first if job.engine == "first" else whisper
        return Transcription(text, confidence=confidence)

    result = asyncio.run(hear_with_both(ListenJob("whisper", b"", language), seconds, "first", ("en",), listen))
    return result.text, asked


@pytest.mark.parametrize(
    ("first", "whisper", "right"),
    [
        ((SENTENCE, -0.1), (OTHER, -0.1), SENTENCE),
        ((SENTENCE, -0.35), (OTHER, -0.3), OTHER),
        ((SENTENCE, -0.35), (OTHER, -0.9), SENTENCE),
        (("Ясно, это так.", -0.1), (OTHER, -0.3), OTHER),
        (("Okej", -0.1), ("Okay.", -0.8), "Okay."),
        ((SENTENCE, -0.6), (OTHER, -0.9), ""),
        (("", None), (OTHER, -0.7), ""),
    ],
)
def test_whisper_has_the_last_word_on_what_is_short_or_doubtful_and_babble_has_none(first, whisper, right):
    assert heard(first, whisper)[0] == right


def test_another_language_never_reaches_the_first_listener_and_a_known_one_needs_no_finding():
    assert heard((SENTENCE, 0), ("Un café, s'il vous plaît.", -0.7), "fr") == ("Un café, s'il vous plaît.", ["whisper"])
    assert heard((SENTENCE, 0), (OTHER, 0), language="en") == (SENTENCE, ["first"])
