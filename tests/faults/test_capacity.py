"""A full booth, an engine that dies, and requests that are too large."""

import io
import resource
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import openai
import psutil
import pytest
import soundfile

from backend.config.profile import EngineSpec
from harness.asking import answer, ask, enrol, image, transcribe, user
from harness.crowds import blank_png
from harness.page_client import erase, page_turn
from harness.samples import speech, wav_bytes
from harness.servers import running_app, wait_until, write_profile
from tests.fakes import app_with, fake_cloner, fake_listener, fake_responder, fake_speaker

DEAD = {"error": {"message": "EngineCore encountered an issue.", "code": 500}}


def until(released):
    def script(_):
        while not released:
            yield 0.02
        yield "Done."

    return script


def test_past_capacity_visitors_see_their_place_and_the_api_gets_429(tmp_path):
    chat, released = fake_responder(), []
    chat.script = until(released)
    with (
        app_with(tmp_path, {"chat": chat}, page=True, max_turns=1, max_waiting=2) as app,
        ThreadPoolExecutor(3) as pool,
    ):
        turns, shown = [], []
        for waiting, take_turn in enumerate(
            [lambda: answer(app.client(), "Hi")] * 2 + [lambda: page_turn(app.url, "Hi", shown=shown)]
        ):
            turns.append(pool.submit(take_turn))
            wait_until(lambda waiting=waiting: chat.active and app.booth.scheduler.occupancy()[1] == waiting)
        with pytest.raises(openai.RateLimitError) as refusal:
            answer(app.client(), "Hi")
        assert refusal.value.response.headers["Retry-After"]
        assert "omnibooth_queue_depth 2.0" in httpx.get(f"{app.url}/metrics").text
        try:
            wait_until(lambda: "number 1 in line" in "".join(shown), 10)  # ahead of the other visitor's second turn
        finally:
            released.append(True)
        assert turns[2].result().text == "Done."
        assert (turns[0].result(), turns[1].result(), chat.most_active) == ("Done.", "Done.", 1)


@pytest.mark.page
def test_nothing_serialises_visitors_of_the_page(tmp_path):
    chat, released = fake_responder(), []
    chat.script = until(released)
    with app_with(tmp_path, {"chat": chat}, page=True) as app, ThreadPoolExecutor(60) as pool:
        turns = [pool.submit(page_turn, app.url, "Hi") for _ in range(60)]
        try:
            wait_until(lambda: chat.active == 60, what="60 turns at once")
        finally:
            released.append(True)
        assert all(turn.result().outcome == "done" for turn in turns)


def test_a_request_that_was_in_flight_for_two_deaths_is_not_sent_again(tmp_path):
    chat = fake_responder()

    def dies_of_poison(body):
        chat.healthy = "poison" not in str(body)
        return ["Fine."] if chat.healthy else [DEAD]

    chat.script = dies_of_poison
    with app_with(tmp_path, {"chat": chat}) as app, ThreadPoolExecutor(1) as pool:
        poisoned = pool.submit(answer, app.client(), "poison")
        for deaths in (1, 2):
            wait_until(lambda n=deaths: len(chat.requests) == n and app.fleet.engines["chat"].status.state == "down")
            chat.healthy = True
        for attempt in (poisoned.result, lambda: answer(app.client(), "poison")):
            with pytest.raises(openai.InternalServerError, match="not sent again"):
                attempt()
        assert (answer(app.client(), "Hello."), len(chat.requests)) == ("Fine.", 3)


def test_a_client_that_hangs_up_frees_the_engine(tmp_path):
    chat = fake_responder("So far", 3600)
    with app_with(tmp_path, {"chat": chat}) as app:
        ask(app.client(), "Hi", stream=True).close()
        with pytest.raises(openai.APITimeoutError):
            ask(app.client(), "Hi", timeout=1)
        wait_until(lambda: len(chat.requests) == 2 and not chat.active and not app.booth.scheduler.occupancy()[0])


def hours_of_silence():
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", 8000, 1, format="FLAC") as flac:
        for _ in range(180):
            flac.write(np.zeros(480_000, np.int16))
    return file.getvalue()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="caps memory in Linux's way")
@pytest.mark.slow
def test_each_limit_is_refused_before_its_memory_is_spent(tmp_path):
    chat = fake_responder(family="vision").start()
    profile = write_profile(tmp_path, chat=chat.spec().model_dump(exclude_unset=True))
    with running_app(profile, tmp_path / "data", env={"MALLOC_ARENA_MAX": "1"}) as app:
        answer(app.client(), image("house.png"))
        room = psutil.Process(app.process.pid).memory_info().data + 300 * 2**20
        resource.prlimit(app.process.pid, resource.RLIMIT_DATA, (room, room))

        def refusal(path, **content):
            response = httpx.post(f"{app.url}/v1/{path}", timeout=60, **content)
            return response.status_code, response.json()["error"]["code"]

        def asking(*parts):
            return refusal("chat/completions", json={"messages": [user(*parts)]})

        assert refusal("audio/transcriptions", files={"file": bytes(51 * 2**20)}) == (413, "too_large")
        assert refusal("chat/completions", content=(bytes(2**20) for _ in range(400))) == (413, "too_large")
        assert refusal("audio/transcriptions", files={"file": hours_of_silence()}) == (400, "clip_too_long")
        assert asking(image(blank_png(30_000))) == (400, "picture_too_large")
        assert asking(*[image(blank_png(10_000))] * 5) == (400, "too_many_pictures")
        assert asking("word " * 2_000_000) == (400, "text_too_long")
        assert answer(app.client(), "Still there?") == "This is the answer."
    chat.stop()


def test_long_recordings_share_a_budget_of_memory_and_a_short_one_still_gets_in(tmp_path):
    ears, released = fake_listener(), []
    ears.script = until(released)
    long = wav_bytes(np.resize(speech(), 39 * 16_000))
    with app_with(tmp_path, {"ears": ears}, max_clip_seconds=40) as app, ThreadPoolExecutor(8) as pool:
        turns = [pool.submit(transcribe, app.client(), long) for _ in range(6)]
        wait_until(lambda: app.booth.scheduler.occupancy()[0] == 6)
        with pytest.raises(openai.RateLimitError, match="other long recordings"):
            transcribe(app.client(), long)
        turns.append(pool.submit(transcribe, app.client(), wav_bytes(speech())))
        released.append(True)
        assert all(turn.result() for turn in turns)
        assert transcribe(app.client(), long)


def test_an_engine_that_never_came_up_delays_no_text_and_is_named_to_those_who_need_it(tmp_path):
    chat, absent = fake_responder(), fake_speaker()
    broken = EngineSpec(role="respond", kind="embedded", model=str(tmp_path))
    specs = {"chat": chat.spec(), "voice": absent.spec(), "eyes": broken}
    with app_with(tmp_path, {"chat": chat}, specs=specs, ready=False, restart_wait_seconds=3600) as app:
        wait_until(lambda: [each.status.state for each in app.fleet.engines.values()] == ["ready", "down", "failed"])
        with ask(app.client(), "Hi", stream=True, modalities=["text", "audio"]) as stream:
            assert any(chunk.choices[0].delta.content for chunk in stream)
        with pytest.raises(openai.InternalServerError, match='"eyes" cannot start'):
            answer(app.client(), image("house.png"))


@pytest.mark.page
def test_erasing_ends_an_enrolment_that_is_under_way(tmp_path):
    ears = fake_listener()
    ears.script = lambda _: [3600]
    with app_with(tmp_path, {"ears": ears, "clone": fake_cloner()}, page=True) as app, ThreadPoolExecutor(1) as pool:
        enrolling = pool.submit(enrol, app, "me", wav_bytes(np.tile(speech(), 4)))
        wait_until(lambda: ears.active)
        erase(app.url, "me")
        assert enrolling.result().json()["error"]["code"] == "erased"
    assert not list(tmp_path.glob("voices/*"))
