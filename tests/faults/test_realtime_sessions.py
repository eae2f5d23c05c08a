"""The Realtime protocol in detail, on engines that show what they were sent."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosedOK, InvalidStatus
from websockets.sync.client import connect

from backend.voices.catalogue import bundled_voices
from harness.asking import enrol, image
from harness.page_client import page_turn
from harness.realtime_client import open_line
from harness.samples import noise, silence, speech
from harness.servers import wait_until
from tests.fakes import app_with, fake_cloner, fake_listener, fake_responder, fake_speaker, tone

LONG = "One two three four five. Six seven eight nine ten. Eleven twelve thirteen fourteen."


@pytest.fixture
def app(tmp_path, request):
    engines = {"ears": fake_listener("Hello there."), "chat": fake_responder(LONG, family="vision")}
    engines |= {"voice": fake_speaker(lambda _: [tone(2)]), "clone": fake_cloner()}
    with app_with(tmp_path, engines, page=bool(request.node.get_closest_marker("page"))) as app:
        yield SimpleNamespace(**vars(app), **engines)


def history(app):
    return [message["content"] for message in app.chat.requests[-1]["messages"] if message["role"] != "system"]


def detection(**settings):
    return {"type": "realtime", "audio": {"input": {"turn_detection": settings or None}}}


def test_the_turn_starts_in_the_pause_unseen_and_is_not_done_twice(app):
    with open_line(app) as line:
        line.send("session.update", session=detection(type="server_vad", silence_duration_ms=2000))
        line.speak(np.concatenate([noise(2, 0.01), speech()]), then_silence=0.6)
        wait_until(lambda: app.voice.requests)
        line.send("session.update", session={})
        line.until("session.updated")
        line.until("session.updated")
        assert not any(event.type.startswith(("response", "conversation")) for event in line.events)
        before = len(app.ears.requests), len(app.chat.requests)
        line.speak(silence(2))
        assert line.answer() == LONG
        assert (len(app.ears.requests), len(app.chat.requests)) == before
    started = next(event for event in line.events if event.type.endswith("speech_started"))
    assert 1500 < started.audio_start_ms < 2200


def test_speech_that_could_not_be_made_out_gets_a_note_on_the_transcript_and_on_the_answer(app):
    app.ears.script = lambda _: [{"text": "Hello there.", "unheard": [[0.6, 1.5]]}]
    with open_line(app) as line:
        line.speak(speech())
        for kind in ("transcription.completed", "response.done"):
            assert "could not be made out" in line.until(kind).omnibooth["notes"][0]


def test_speech_after_a_short_pause_belongs_to_the_same_turn(app):
    app.ears.script = lambda form: [f"{form['file'].size // 32_000} seconds"]
    with open_line(app) as line:
        line.send("session.update", session=detection(type="server_vad", silence_duration_ms=1500))
        line.speak(np.concatenate([speech(), silence(0.5), speech(), silence(1)]))
        line.answer()
    assert [int(text.split()[0]) >= 4 for text in history(app)] == [True]


def test_the_history_keeps_only_what_was_heard_and_an_interruption_frees_the_engine(app):
    app.chat.script = lambda _: [LONG + " And ", 3600]
    with open_line(app) as line:
        line.speak(speech())
        for _ in range(3):
            item = line.until("output_audio.delta").item_id
        line.speak(speech()[:8000], then_silence=0)  # a quarter of a second of voice is enough
        assert line.until("response.done").response.status == "cancelled"
        wait_until(lambda: not app.chat.active)
        line.send("conversation.item.truncate", item_id=item, content_index=0, audio_end_ms=2800)
        line.until("truncated")
        line.speak(speech()[8000:])
        line.until("output_audio.delta")
    assert history(app) == ["Hello there.", "One two three four five. Six seven", "Hello there."]


def test_a_client_can_take_turns_by_hand_with_text_and_pictures(app):
    with open_line(app) as line:
        line.send("session.update", session=detection())
        line.speak(speech("sky.flac"))
        line.send("input_audio_buffer.clear")
        line.send("input_audio_buffer.commit")
        assert line.until("error").error.code == "input_audio_buffer_commit_empty"
        line.add({"type": "input_image", "image_url": image("house.png")["image_url"]["url"]}, "Look.")
        line.speak(speech())
        line.send("input_audio_buffer.commit")
        line.send("response.create", response={"output_modalities": ["text"], "instructions": "Be brief."})
        assert line.answer() == LONG
        system, question = (message["content"] for message in app.chat.requests[-1]["messages"])
        assert (system, question[0]["type"], question[1]["text"]) == ("Be brief.", "image_url", "Look.\nHello there.")
        assert not app.voice.requests

        app.chat.script = lambda _: ["So far", 3600]
        line.add("Go on.")
        line.send("response.create")
        line.until("transcript.delta")
        line.send("response.cancel")
        assert line.until("response.done").response.status_details.reason == "client_cancelled"


def test_a_bad_event_gets_an_error_and_the_line_stays_open(app):
    bad = [
        {"type": "output_audio_buffer.clear"},
        {"type": "session.update", "session": {"tools": [{"type": "function"}]}},
        {"type": "session.update", "session": {"audio": {"input": {"format": {"type": "audio/pcmu"}}}}},
        {"type": "session.update", "session": detection(type="telepathy")},
        {"type": "input_audio_buffer.append", "audio": "not base64!"},
        {
            "type": "conversation.item.create",
            "item": {"type": "message", "role": "user", "content": [{"type": "input_image", "image_url": "a.png"}]},
        },
        {"type": "conversation.item.truncate", "item_id": "none", "audio_end_ms": 1},
        {"type": "response.create"},
        {"type": "response.cancel"},
    ]
    with open_line(app) as line:
        for number, event in enumerate(bad):
            line.connection.send(event | {"event_id": str(number)})
            error = line.until("error").error
            assert (error.event_id, error.type) == (str(number), "invalid_request_error")
        line.connection.send_raw("[")
        assert line.until("error").error.code == "invalid_json"
        line.speak(speech())
        assert line.answer() == LONG


@pytest.mark.page
def test_a_conversation_outlives_its_line_is_shared_with_the_page_and_is_its_owners(app):
    app.voice.script = lambda _: [tone(0.1)]
    with open_line(app, "me", conversation="talk") as line:
        line.speak(speech())
        line.answer()
        wait_until(lambda: not app.booth.conversations.get("me", "talk").active_replies, what="the reply to be played")
    page_turn(app.url, "Typed.", visitor="me")
    for visitor, expected in (("me", ["Hello there.", LONG, "Typed.", LONG, "Again."]), ("you", ["Again."])):
        with open_line(app, visitor, conversation="talk") as line:
            line.add("Again.")
            line.send("response.create")
            line.answer()
        assert history(app) == expected


def test_a_voice_on_a_line_is_its_owners_alone(app):
    voice = enrol(app, "me", bundled_voices()["ada"].reference.wav).json()["id"]
    for visitor, outcome in (("you", "error"), ("me", "output_audio.delta")):
        assert not app.clone.requests
        with open_line(app, visitor) as line:
            line.send("session.update", session={"audio": {"output": {"voice": {"id": voice}}}})
            line.speak(speech())
            line.until(outcome)
    assert app.clone.requests


def test_a_line_is_locked_like_the_routes_and_silence_times_out(tmp_path):
    with app_with(tmp_path, {"chat": fake_responder()}, api_key="key", line_idle_seconds=1) as app:
        url, key = app.url.replace("http", "ws") + "/v1/realtime", {"Authorization": "Bearer key"}
        for options, status in (({}, 401), ({"additional_headers": key, "origin": "https://elsewhere.example"}, 403)):
            with pytest.raises(InvalidStatus, match=str(status)):
                connect(url, proxy=None, **options)
        with connect(url, proxy=None, subprotocols=["realtime", "openai-insecure-api-key.key"]) as socket:
            assert json.loads(socket.recv(60))["type"] == "session.created"
            socket.send(json.dumps({"type": "input_audio_buffer.append", "audio": "AAAA" * 2000}))
            assert json.loads(socket.recv(60))["error"]["code"] == "idle"
            with pytest.raises(ConnectionClosedOK):
                socket.recv(60)
