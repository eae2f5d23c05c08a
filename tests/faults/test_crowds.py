"""Heavy and greedy clients, and faults that must not spread."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import httpx
import numpy as np
import openai
import pytest
from websockets.sync.client import connect

from backend.api import limits
from backend.engines.client import EngineClient
from backend.media.data_urls import to_base64
from harness.asking import answer, ask, ask_aloud, enrol, image, say
from harness.crowds import (
    LONG_TEXT,
    all_at_once,
    empty_parts,
    heavy_bodies,
    large_messages,
    long_requests,
    silent_lines,
    watching_memory,
)
from harness.realtime_client import open_line
from harness.samples import picture, picture_bytes, speech, wav_bytes
from harness.servers import running_app, wait_until, write_profile
from tests.fakes import app_with, fake_cloner, fake_listener, fake_responder, fake_speaker, tone

DEAD = {"error": {"message": "EngineCore encountered an issue.", "code": 500}}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="memory is given back in glibc's way")
def test_the_web_process_grows_by_under_a_gigabyte_and_gives_it_back(tmp_path):
    chat, ears = fake_responder(family="vision").start(), fake_listener().start()
    specs = {name: each.spec().model_dump(exclude_unset=True) for name, each in {"chat": chat, "ears": ears}.items()}
    with running_app(write_profile(tmp_path, **specs), tmp_path / "data") as app:
        answer(app.client(), image("house.png"))
        parts, wav, png = heavy_bodies().values()
        with watching_memory(app.process.pid) as memory:
            assert all_at_once(app.url, [parts]) == {400: 1}
        assert memory.growth < 150
        with watching_memory(app.process.pid) as memory, ThreadPoolExecutor(1) as pool:
            sockets = pool.submit(large_messages, app.url, 8)
            statuses = all_at_once(app.url, [parts] * 4 + [wav] * 6 + [png] * 2)
            assert statuses[200] >= 2 and statuses[200] + statuses[429] + statuses[400] == 12 and statuses[400] <= 4
            assert set(sockets.result()) - {"answered"}
        assert memory.growth < 1000
        assert large_messages(app.url, 1) == {"answered": 1}
        wait_until(lambda: memory.kept() < 200, what="the memory to be given back")
    chat.stop()
    ears.stop()


@pytest.fixture(scope="module")
def shared_app(tmp_path_factory):
    engines = {"ears": fake_listener(), "chat": fake_responder(family="vision"), "voice": fake_speaker()}
    engines["clone"] = fake_cloner()
    with app_with(tmp_path_factory.mktemp("crowds"), engines, page=True, max_turns=12, max_waiting=4) as app:
        vars(app).update(engines)
        yield app


@pytest.fixture
def app(shared_app):
    for engine, new in ((shared_app.chat, fake_responder()), (shared_app.voice, fake_speaker())):
        engine.script, engine.requests = new.script, []
    yield shared_app
    wait_until(lambda: shared_app.booth.scheduler.occupancy() == (0, 0))


def test_too_many_values_are_refused_on_every_route_but_commas_in_a_text_are_not_counted(app):
    for path in ("v1/chat/completions", "v1/audio/speech", "gradio_api/run/predict", "page/updates", "gradio_api/mcp/"):
        assert (
            httpx.post(f"{app.url}/{path}", content=empty_parts(500_000)).json()["error"]["code"] == "too_many_values"
        )
    refusal = httpx.post(f"{app.url}/v1/chat/completions", content=empty_parts(900)).json()["error"]
    assert refusal["message"].count("content.") == 1
    with open_line(app) as line:
        line.send("conversation.item.create", item=json.loads(empty_parts(200_000)))
        assert line.until("error").error.code == "too_many_values"
    history = [{"role": role, "content": '[{"1,' * 3000} for role in ("user", "assistant") * 10]
    assert answer(app.client(), "Hi", history=history) == "This is the answer."
    assert httpx.head(f"{app.url}/health").status_code == 200


def test_a_visitor_is_served_beside_one_who_has_filled_the_room_and_the_line(app):
    app.voice.script = lambda body: [0.2 if "tide" in body["input"] else 0, tone(0.3)]
    with long_requests(app.url, 16, input=LONG_TEXT, stream=True):
        wait_until(lambda: app.booth.scheduler.occupancy() == (12, 4))
        assert ask_aloud(app.client(), "Hi").pcm
        with pytest.raises(openai.RateLimitError):
            say(app.client("greedy"), "One more.")


def test_a_silent_line_makes_way_for_a_newcomer_and_is_told_so(app):
    with silent_lines(app.url, 16) as lines, open_line(app) as line:
        line.add("Hi")
        line.send("response.create")
        assert line.answer() == "This is the answer."
        assert "made way" in [json.loads(event) for event in lines[0]][-1]["error"]["message"]


def test_a_silent_microphone_on_the_page_makes_way_too(app):
    def listen(visitor, offset=0):
        query, headers = (
            {"conversation": "talk", "session": "s", "offset": offset},
            {"X-Visitor": visitor, "X-Page": "p"},
        )
        return httpx.post(f"{app.url}/page/listen", params=query, headers=headers, content=bytes(4800))

    assert {listen(f"visitor {number}").status_code for number in range(17)} == {200}
    assert "made way" in listen("visitor 0", 4800).json()["error"]["message"]


def test_a_stream_that_nobody_reads_is_ended_and_so_is_an_upload_that_stalls(app, monkeypatch):
    monkeypatch.setattr(limits, "UNREAD_SECONDS", 1)
    monkeypatch.setattr(limits, "_GRACE_SECONDS", 1)
    app.voice.script = lambda _: [tone(5)]
    with long_requests(app.url, 1, input=LONG_TEXT, stream=True):
        wait_until(lambda: app.voice.requests)
        wait_until(lambda: app.booth.scheduler.occupancy() == (0, 0))
        assert len(app.voice.requests) < 50  # of 100
    address = app.url.replace("http", "ws") + "/v1/realtime"
    with connect(address, max_queue=1, close_timeout=0, compression=None) as line:  # a tone would shrink to nothing
        app.chat.script, app.voice.requests = lambda _: [LONG_TEXT], []
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Tell me a story."}]}
        line.send(json.dumps({"type": "conversation.item.create", "item": item}))
        line.send(json.dumps({"type": "response.create"}))
        wait_until(lambda: app.voice.requests)
        wait_until(lambda: app.booth.scheduler.occupancy() == (0, 0))
        assert len(app.voice.requests) < 50
    connection = HTTPConnection(app.url.removeprefix("http://"), timeout=60)
    connection.request("POST", "/v1/chat/completions", b"{", {"Content-Length": "60000000"})
    assert b"stalled" in connection.getresponse().read()


def test_text_between_pictures_keeps_its_place_and_a_files_notes_reach_the_answer(app):
    # https://github.com/ollama/ollama/issues/10274
    tall = image(picture_bytes(picture().resize((500, 20_000)), "JPEG"))
    reply = ask(app.client(), "Before:", image("house.png"), "After:", tall, "What changed?")
    parts = [part.get("text", "picture") for part in app.chat.requests[-1]["messages"][-1]["content"]]
    assert parts == ["Before:", "picture", "After:", "picture", "What changed?"]
    assert "Crop it" in reply.omnibooth["notes"][0]


def test_one_refused_probe_ends_no_stream(app, monkeypatch):
    refusals, healthy = [False], EngineClient.healthy

    async def refusing_once(client):
        return refusals.pop() if refusals and client.name == "chat" and app.chat.active else await healthy(client)

    def script(_):
        yield "Before, "
        while refusals:
            yield 0.05
        yield from (0.5, "and after.")

    monkeypatch.setattr(EngineClient, "healthy", refusing_once)
    app.chat.script = script
    assert (answer(app.client(), "Hi"), app.fleet.engines["chat"].restarts) == ("Before, and after.", 0)


def test_a_voice_with_a_cut_recording_is_refused_by_name(app):
    voice = enrol(app, "cut", wav_bytes(np.tile(speech(), 4)), name="Grandpa").json()["id"]
    fields = json.loads((file := next(app.data_dir.rglob(f"{voice}.json"))).read_bytes())
    file.write_text(json.dumps(fields | {"wav": to_base64(wav_bytes(speech())[:9000])}))
    with pytest.raises(openai.BadRequestError, match=r"Grandpa.*cut off"):
        say(app.client("cut"), "Hello there.", voice)


def test_deleting_a_voice_ends_its_turn_and_no_fit_of_it_is_left(app, monkeypatch):
    voice = enrol(app, "owner", wav_bytes(np.tile(speech(), 5))).json()["id"]
    digest = app.booth.voice_store.get("owner", voice).reference.digest
    (fit := app.data_dir / "fits" / f"{digest}-method.npz").parent.mkdir(exist_ok=True)
    monkeypatch.setattr(app.clone, "script", lambda _: fit.touch() or [0.05, tone(0.3)])
    with ThreadPoolExecutor(1) as pool:
        speaking = pool.submit(say, app.client("owner"), LONG_TEXT, voice)
        wait_until(fit.exists)
        httpx.delete(f"{app.url}/v1/audio/voices/{voice}", headers={"X-Visitor": "owner"}).raise_for_status()
        assert "deleted" in str(speaking.exception())
    wait_until(lambda: not app.clone.active)
    fit.touch()  # as a request that was on its way would
    app.booth.voice_store.sweep()
    assert not fit.exists()


def test_requests_that_only_shared_a_death_with_a_bad_one_are_answered(tmp_path):
    chat = fake_responder()

    def script(body):
        while len(chat.requests) < 4:
            yield 0.02
        chat.healthy &= "poison" not in str(body)
        yield 0.2
        yield "Fine." if chat.healthy else DEAD

    def outcome(question):
        try:
            return answer(app.client(question), question)
        except openai.InternalServerError as error:
            return error.code

    chat.script = script
    with app_with(tmp_path, {"chat": chat}) as app, ThreadPoolExecutor(4) as pool:
        turns = [pool.submit(outcome, question) for question in ("one", "poison", "two", "three")]

        def revived_until_done():
            chat.healthy |= app.fleet.engines["chat"].status.state == "down" and not app.fleet.engines["chat"].load
            return all(turn.done() for turn in turns)

        wait_until(revived_until_done)
        assert [turn.result() for turn in turns] == ["Fine.", "request_quarantined", "Fine.", "Fine."]
