"""Whose turn it is on Realtime: hesitations, murmurs over a reply, and turns that start early. Smart Turn is real."""

import asyncio
import time
from types import SimpleNamespace

import numpy as np
import pytest

from backend.helper.smart_turn import smart_turn
from backend.media.audio import resample
from backend.media.data_urls import to_base64
from backend.media.output import to_pcm
from harness.hall import crowd, levelled
from harness.realtime_client import open_line
from harness.samples import silence, speech
from harness.servers import wait_until
from tests.fakes import app_with, fake_listener, fake_responder, fake_speaker, tone

STORY = "One two three four five. Six seven eight nine ten. Eleven twelve thirteen fourteen."
QUESTION = levelled(speech()[16_000:])  # without its greeting
WORD = levelled(speech()[:12_000])


@pytest.fixture
def app(tmp_path):
    asyncio.run(smart_turn.load())
    engines = {"ears": fake_listener("What is the capital?"), "chat": fake_responder(STORY)}
    engines["voice"] = fake_speaker(lambda _: [tone(5)])
    with app_with(tmp_path, engines, operator_key="backstage") as app:
        yield SimpleNamespace(**vars(app), **engines)


def listen(line, kind="semantic_vad", **settings):
    line.send("session.update", session={"audio": {"input": {"turn_detection": {"type": kind, **settings}}}})
    line.until("session.updated")


def seen(line, kind):
    """The events of a kind, up to the server's answer to one more."""
    line.send("session.update", session={})
    line.until("session.updated")
    return [event for event in line.events if event.type.endswith(kind)]


def asked(app):
    return [message["content"] for message in app.chat.requests[-1]["messages"] if message["role"] == "user"]


def test_a_finished_question_ends_its_turn_sooner_than_silence_would(app):
    with open_line(app) as line:
        listen(line)
        line.speak(QUESTION, then_silence=1.5)
        assert line.until("speech_stopped").audio_end_ms < len(QUESTION) / 16 + 600
        assert line.answer() == STORY


@pytest.mark.parametrize(("half", "pause"), [("What is the", 0.9), ("What is the", 1.8), ("What is the capital?", 0.8)])
def test_a_question_with_a_hesitation_is_answered_once_and_whole(app, half, pause):
    app.ears.script = lambda form: ["The whole?" if form["file"].size > 2.8 * 32_000 else half]
    app.chat.script = lambda _: [1, STORY]
    with open_line(app) as line:
        listen(line)
        line.speak(np.concatenate([QUESTION, silence(pause), QUESTION]), then_silence=1.5)
        while line.until("response.done").response.status != "completed":
            pass
        assert len(seen(line, "committed")) - len(seen(line, "item.deleted")) == 1
        assert half.endswith("?") or len(seen(line, "committed")) == 1
    assert asked(app) == ["The whole?"]


def test_a_turn_ends_though_the_client_sends_too_little_silence(app):
    app.ears.script = lambda _: ["Tell me about"]
    with open_line(app) as line:
        listen(line)
        line.speak(QUESTION, then_silence=0.4)
        assert line.answer() == STORY


def speak_over_a_reply(app, line, words, seconds_in=0):
    line.speak(QUESTION, then_silence=2)
    line.answer()
    time.sleep(seconds_in)
    app.ears.script = lambda _: [words]
    line.speak(np.concatenate([silence(1), WORD]), then_silence=2)


@pytest.mark.parametrize("words", ["Mm-hmm.", "Okay.", "Uh-huh, I see.", "Ja, genau.", "[cough]"])
def test_a_murmur_lets_the_reply_go_on(app, words):
    with open_line(app, conversation="talk") as line:
        listen(line)
        speak_over_a_reply(app, line, words)
        assert len(seen(line, "speech_started")) == len(seen(line, "response.created")) == 1
        _, reply = app.booth.conversations.get("a-visitor", "talk").items
        assert reply.is_active


@pytest.mark.parametrize(("words", "answer"), [("Why?", STORY), ("Okay, stop.", "Okay, I'll be quiet.")])
def test_a_word_that_means_something_cuts_in(app, words, answer):
    with open_line(app) as line:
        listen(line)
        speak_over_a_reply(app, line, words)
        line.until("speech_started")
        line.events.clear()
        assert line.answer() == answer
        assert bool(seen(line, "output_audio.delta")) == (answer == STORY)


def test_server_vad_stops_at_a_murmur_and_the_booth_then_goes_on_from_there(app):
    with open_line(app) as line:
        speak_over_a_reply(app, line, "Mm-hmm.", seconds_in=1.5)
        before = len(app.chat.requests)
        assert line.answer() == STORY
        assert (len(app.chat.requests), line.events[-1].omnibooth["answered_by"]) == (before, "booth")


def test_a_turn_that_began_in_a_pause_is_dropped_uncounted_when_the_visitor_goes_on(app):
    with open_line(app) as line:
        listen(line, "server_vad", silence_duration_ms=3000)
        line.speak(QUESTION, then_silence=0.5)
        wait_until(lambda: app.voice.requests)
        assert not app.booth.monitor.latest()
        app.ears.script = lambda _: ["And of Spain?"]
        line.speak(QUESTION, then_silence=4)
        line.answer()
        assert [record.question for record in app.booth.monitor.latest()] == asked(app) == ["And of Spain?"]
    wait_until(lambda: not app.booth.scheduler.running)


def test_an_early_turn_is_not_used_once_the_settings_have_changed(app):
    with open_line(app) as line:
        listen(line, "server_vad", silence_duration_ms=3000)
        line.speak(QUESTION, then_silence=0.5)
        wait_until(lambda: app.voice.requests)
        line.send("session.update", session={"instructions": "Be brief."})
        line.speak(silence(3))
        line.answer()
        assert app.chat.requests[-1]["messages"][0]["content"] == "Be brief."


def at_once(line, *parts):
    line.send("input_audio_buffer.append", audio=to_base64(to_pcm(resample(np.concatenate(parts), 16_000, 24_000))))


def test_an_early_turn_that_is_kept_and_spoken_over_at_once_gives_up_its_place(app):
    with open_line(app, conversation="talk") as line:
        listen(line, "server_vad")
        line.speak(QUESTION, then_silence=0.3)
        wait_until(lambda: app.voice.requests)
        at_once(line, silence(0.6), WORD)
        line.speak(silence(1))
        line.until("response.done")
    wait_until(lambda: not app.booth.scheduler.running, 10)


def test_a_question_is_not_lost_to_a_crowd_that_seemed_its_second_half(app):
    app.chat.script = lambda _: [2, STORY]
    with open_line(app) as line:
        listen(line)
        line.speak(QUESTION, then_silence=0.7)
        line.speak(crowd(12, 3, 1), then_silence=3)
        while line.until("response.done").response.status != "completed":
            pass
    assert asked(app) == ["What is the capital?"]


@pytest.mark.parametrize("kind", ["server_vad", "semantic_vad"])
def test_a_yes_over_the_end_of_a_question_answers_it(app, kind):
    app.chat.script, app.voice.script = lambda _: ["Would you like a story?"], lambda _: [tone(1.4)]
    with open_line(app) as line:
        listen(line, kind)
        line.speak(QUESTION, then_silence=2)
        line.answer()
        time.sleep(0.5)
        app.ears.script, app.chat.script = lambda _: ["Yes."], lambda _: [STORY]
        line.speak(WORD, then_silence=2)
        assert line.answer() == STORY


def test_a_question_that_was_refused_does_not_break_the_line_later(app):
    app.ears.script = lambda _: [2, "What is the capital?"]
    with open_line(app) as line:
        listen(line, create_response=False)
        at_once(line, *[QUESTION, silence(1.3)] * 5)
        assert line.until("error").error.code == "full"
        app.ears.script = lambda _: ["Why?"]
        line.send("response.create")
        line.answer()
        line.speak(np.concatenate([silence(1), WORD]), then_silence=2)
        assert seen(line, "committed")
