"""The turn detector in a hall, and the cues in a transcript."""

import asyncio

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.media.audio import resample
from backend.media.meter import Meter
from backend.media.output import to_pcm
from backend.media.turn_detection import BY_MEANING, TurnDetector
from backend.text.turn_cues import is_a_backchannel, is_unfinished, may_be_a_whole_question
from harness.hall import babble, crowd, levelled, questions
from harness.samples import RATE, noise, silence, speech

QUESTION = levelled(speech("bridge.flac"))


def new_detector():
    meter = Meter()

    async def measure(frames):
        return meter.measure(frames)

    return TurnDetector(120, measure)


def heard(samples, detector=None, piece=48_000):
    """Returns the number of starts, and the length of each turn in seconds."""
    detector, pcm = detector or new_detector(), to_pcm(resample(samples, RATE, 24_000))

    async def feed():
        pieces = (pcm[at : at + piece] for at in range(0, len(pcm), piece))
        return [event for each in pieces for event in await detector.feed(each, BY_MEANING["auto"])]

    events = asyncio.run(feed())
    turns = [len(each.samples) / RATE for each in events if each.kind == "stopped" and each.samples is not None]
    return sum(each.kind == "started" for each in events), turns


def is_heard_once(samples, question):
    turns = heard(samples)[1]
    return len(turns) == 1 and -0.2 < turns[0] - len(question) / RATE < 2


@pytest.mark.parametrize("below", [15, 20, 30])
@pytest.mark.parametrize(("quiet", "lead"), [(0, 6), (0, 0), (2, 3)], ids=["all along", "at once", "it arrives"])
def test_a_question_in_babble_is_one_turn(below, quiet, lead):
    said = np.concatenate([silence(lead), QUESTION, silence(6)])
    assert is_heard_once(np.concatenate([silence(quiet), said + crowd(len(said) / RATE, below)]), QUESTION)


def test_real_questions_in_real_babble_are_one_turn_each():
    rng, results = np.random.default_rng(0), []
    for question in questions(for_tuning=True):
        said = np.concatenate([silence(3), question.samples, silence(3)])
        hall = babble(rng, len(said) / RATE, 15, without=question.speaker)
        results.append(is_heard_once(said + hall, question.samples))
    assert all(results)


@pytest.mark.parametrize("seed", range(3))
def test_babble_alone_is_no_turn_and_only_a_loud_one_is_called_too_loud(seed):
    for below, is_too_loud in ((15, False), (0, True)):
        assert heard(crowd(20, below, seed), detector := new_detector())[1] == []
        assert detector.room.is_too_loud == is_too_loud


@pytest.mark.parametrize("gain", [1, 0.1])
def test_a_bang_does_not_deafen_it_and_a_faint_visitor_is_heard_in_a_quiet_room(gain):
    assert is_heard_once(np.concatenate([noise(0.7, 0.2), silence(0.3), QUESTION * gain, silence(2)]), QUESTION)


def test_a_far_fainter_voice_does_not_cut_into_a_reply():
    heard(np.concatenate([QUESTION, silence(2)]), detector := new_detector())
    detector.is_answering = True
    assert heard(np.concatenate([QUESTION / 8, silence(6)]), detector) == (0, [])
    assert heard(np.concatenate([QUESTION / 2, silence(2)]), detector)[0] == 1


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(999, 200_000))
def test_how_the_sound_is_cut_up_changes_nothing(piece):
    said = np.concatenate([silence(2), QUESTION, silence(2)])
    assert heard(said := said + crowd(len(said) / RATE, 15), piece=piece) == heard(said)


@pytest.mark.parametrize(
    ("text", "is_one"),
    [("Mm-hmm.", True), ("M.H.M.", True), ("Oh, okay!", True), ("Sí, claro.", True), ("Okay, stop.", False)]
    + [(text, False) for text in ("No.", "Why?", "Wait.", "Okay, and the price?", "Me?", "A", "")]
    + [(text, False) for text in ("Am I right?", "Huh?", "I am.", "Ham.", "You see it?")]
    + [(text, True) for text in ("Really?", "Uh-huh.", "Aha!", "Um, okay.")],
)
def test_backchannels(text, is_one):
    assert is_a_backchannel(text) == is_one


def test_unfinished_sentences():
    assert all(is_unfinished(text, "en") for text in ("What is the difference between?", "I wanted...", "How old is"))
    assert is_unfinished("Quel est le prix du", "fr") and not is_unfinished("What does it cost?", "en")
    assert may_be_a_whole_question("What is it made of?", "en") and not may_be_a_whole_question("What is the?", "en")


@pytest.mark.parametrize("seed", range(3))
def test_one_soft_word_does_not_make_the_room_too_loud(seed):
    said = np.concatenate([silence(5), QUESTION, silence(4), 0.3 * levelled(speech()[:12_000]), silence(4)])
    heard(said + crowd(len(said) / RATE + 1, 18, seed)[: len(said)], detector := new_detector())
    assert not detector.room.is_too_loud


def test_a_soft_start_after_a_long_pause_is_still_the_visitor():
    said = np.concatenate(
        [QUESTION, silence(1.3), QUESTION * np.linspace(0.1, 1, len(QUESTION), dtype="f"), silence(3)]
    )
    events = asyncio.run(new_detector().feed(to_pcm(resample(said, RATE, 24_000)), BY_MEANING["low"]))
    assert [each.kind for each in events if each.kind in ("started", "stopped")] == ["started", "stopped"]
