import numpy as np
import pytest

from backend.errors import BadInput
from backend.media.audio import decode_audio
from backend.voices.catalogue import bundled_voices
from backend.voices.consent import Challenge, objection_to
from backend.voices.reference import choose_excerpt
from harness.readings import REFUSALS, challenge_of
from harness.samples import noise, shared, silence, wav_bytes

READING = decode_audio(bundled_voices()["ada"].reference.wav, 60)


def piece_of(data):
    return choose_excerpt(data, 600, 2.8, 15)


def test_a_clean_reading_is_taken_whole_with_no_advice():
    piece = piece_of(wav_bytes(np.concatenate([silence(20), READING, silence(5)])))
    assert (piece.is_whole, piece.advice) == (True, ())
    assert piece.clip.seconds == pytest.approx(len(READING) / 16_000, abs=0.6)


@pytest.mark.parametrize(
    ("samples", "cure"),
    [(np.clip(6 * READING, -1, 1), "Move back"), (READING / 2 + noise(len(READING) / 16_000, 0.025), "quieter spot")],
)
def test_a_poor_recording_gets_advice(samples, cure):
    assert [cure in advice for advice in piece_of(wav_bytes(samples)).advice] == [True]


def test_a_short_recording_is_refused():
    with pytest.raises(BadInput, match="5 seconds"):
        piece_of(wav_bytes(READING[:32_000]))


@pytest.mark.parametrize("repeats", [1, 8])
@pytest.mark.parametrize("source", ["ours", "real"])
def test_a_long_recording_gives_a_piece_that_ends_in_a_pause(source, repeats):
    # https://github.com/QwenLM/Qwen3-TTS/issues/341 and https://github.com/SWivid/F5-TTS/issues/311
    real = source == "real" and decode_audio(shared("data/speech/ls-3080-5032-0009.flac").read_bytes(), 60)
    piece = piece_of(wav_bytes(np.tile(np.tile(READING, 3) if real is False else real, repeats)))
    assert 8 <= piece.clip.seconds <= 13.5
    assert "is used" in piece.advice[0]
    assert piece.clip.chances[-10:].max() < 0.5


@pytest.mark.parametrize(
    ("change", "passes"),
    [
        (lambda passage: passage, True),
        (lambda passage: passage.upper().replace("COPIED", "COPY").replace("TIGER", "TIGHTER"), True),
        (lambda passage: passage.replace("tiger", "lemon").replace("river", "piano"), False),
        (lambda passage: passage.replace("I agree", "I do not agree"), False),
        (lambda passage: passage.replace("I agree", "I'd read").replace("garden", "guard in"), True),
        (lambda passage: passage.replace("I agree", "I doubt"), False),
        *((refusal, False) for refusal in REFUSALS),
        (lambda passage: passage + " Now I take that bag.", False),
        (lambda passage: passage.partition(". ")[2], False),
        (lambda passage: passage + " And here is a long speech by somebody else entirely.", False),
    ],
)
def test_consent_needs_the_sentence_and_the_fresh_words(change, passes):
    challenge = Challenge("id", ("apple", "river", "tiger", "window", "garden"))
    assert (objection_to(challenge, change(challenge.passage)) is None) == passes


def test_no_other_passage_passes_and_the_visitor_is_told_the_words_that_were_missed():
    assert all(objection_to(challenge_of(seed), challenge_of(seed + 1).passage) for seed in range(1000))
    challenge = Challenge("id", ("apple", "river", "tiger", "window", "garden"))
    assert objection_to(challenge, challenge.passage.replace("river, tiger, ", "")).endswith("words: river, tiger.")
