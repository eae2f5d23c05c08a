"""Engines that run elsewhere: keys, replicas, and servers that misbehave."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import openai
import pytest
from fastapi import FastAPI
from fastapi.responses import JSONResponse

from backend.config.profile import EngineSpec
from backend.engines.client import EngineClient
from backend.engines.discovery import discover
from backend.errors import SetupError
from harness.asking import answer, ask, clip, image, say, user
from harness.servers import free_port, running_app, wait_until, write_profile
from tests.fakes import app_with, fake_listener, fake_responder, fake_speaker, serving, tone
from tests.hubs import gated_hub

DEAD = {"error": {"message": "EngineCore encountered an issue.", "code": 500}}


@pytest.fixture
def replicas(tmp_path, monkeypatch):
    monkeypatch.setenv("THEIR_KEY", "secret")
    one, two = fake_responder(0.3, "one"), fake_responder(0.3, "two")
    spec = one.spec(urls=[*one.spec().urls, *two.spec().urls], api_key_env="THEIR_KEY")
    with app_with(tmp_path, {"one": one, "two": two}, specs={"chat": spec}) as app:
        yield SimpleNamespace(app=app, one=one, two=two)


def test_replicas_share_the_load_and_a_conversation_stays_on_one(replicas):
    client = replicas.app.client()
    with ThreadPoolExecutor(4) as pool:
        homes = list(pool.map(lambda number: answer(client, f"I am {number}."), range(4)))
    assert set(homes) == {"one", "two"}
    for number, home in enumerate(homes):
        assert answer(client, "And?", history=[user(f"I am {number}."), {"role": "assistant", "content": home}]) == home
    assert replicas.one.headers[0]["authorization"] == "Bearer secret"


def test_a_conversation_fails_over_when_its_replica_goes(replicas):
    home = answer(replicas.app.client(), "Hello.")
    getattr(replicas, home).stop()
    assert answer(replicas.app.client(), "Hello.") == {"one": "two", "two": "one"}[home]


def test_an_error_inside_a_200_stream_is_an_error(tmp_path):
    chat = fake_responder("Half an ans", DEAD)
    with app_with(tmp_path, {"chat": chat}) as app:
        text = ""
        with pytest.raises(openai.APIError, match="stopped in the middle"):
            for chunk in ask(app.client(), "Hello.", stream=True):
                text += chunk.choices[0].delta.content or ""
    assert (text, len(chat.requests)) == ("Half an ans", 1)


def test_a_responder_that_hears_gets_the_audio_and_does_not_wait_for_the_transcript(tmp_path):
    # https://github.com/timmyy123/LLM-Hub/issues/64
    ears, chat = fake_listener(), fake_responder(family="gemma4")
    ears.script = lambda _: [3600]
    with (
        app_with(tmp_path, {"ears": ears, "chat": chat}) as app,
        ask(app.client(), clip("sky.flac"), stream=True) as stream,
    ):
        assert next(filter(None, (chunk.choices[0].delta.content for chunk in stream))) == "This is the answer."
        wait_until(lambda: ears.active == 1)
    assert chat.requests[0]["messages"][0]["content"][-1]["type"] == "input_audio"


def test_gemma_gets_pictures_then_words_then_sound_and_a_bare_clip_comes_with_an_instruction(tmp_path):
    with app_with(tmp_path, {"chat": (chat := fake_responder(family="gemma4"))}) as app:
        history = [user(clip("sky.flac"), "Translate this."), {"role": "assistant", "content": "No."}]
        ask(app.client(), clip("colour.flac"), image("house.png"), history=history)
    worded, _, bare = (message["content"] for message in chat.requests[0]["messages"])
    assert [part["type"] for part in bare] == ["image_url", "text", "input_audio"]
    assert (worded[0]["text"], bare[1]["text"].startswith("Answer what is said")) == ("Translate this.", True)


@pytest.mark.parametrize("stated", [{"max_requests": 2}, {}], ids=["limit stated", "limit learned from refusals"])
def test_eight_at_once_queue_for_a_server_that_permits_two(tmp_path, stated):
    # https://github.com/vllm-project/vllm/issues/44933
    speaker = fake_speaker(lambda _: [0.2, tone(0.2)])
    speaker.refuse = lambda _: speaker.active >= 2 and {"code": 429, "message": "Too many."}
    with (
        app_with(tmp_path, {"voice": speaker}, specs={"voice": speaker.spec(**stated)}) as app,
        ThreadPoolExecutor(8) as pool,
    ):
        assert (
            list(pool.map(lambda _: say(app.client(), "Hello there.", response_format="pcm"), range(8)))
            == [tone(0.2)] * 8
        )
        assert not stated or len(speaker.requests) == 8
        speaker.stop()
        waiting = pool.submit(say, app.client(), "Are you back?")
        wait_until(lambda: app.booth.scheduler.occupancy()[0])
        speaker.start()
        assert waiting.result()


def discovered(spec, root, version="0.30.0"):
    """What the app makes of a server that tells little about itself."""
    server, port = FastAPI(), free_port()
    server.get("/v1/models")(lambda: {"data": [{"id": "served", "root": root}]})
    server.get("/version")(lambda: {"version": version})
    server.get("/v1/audio/voices")(lambda: {"voices": ["default", "ryan"], "uploaded_voices": []})
    server.post("/v1/audio/speech")(lambda: JSONResponse({"error": {"message": "Input text cannot be empty"}}, 400))
    server.post("/v1/chat/completions")(lambda: JSONResponse({"error": {"message": "At most 2 audio(s)"}}, 400))
    with serving(server, port), ThreadPoolExecutor(1) as thread:
        spec = EngineSpec(kind="remote", model="tuned", urls=[f"http://127.0.0.1:{port}/v1"], **spec)
        return thread.submit(asyncio.run, discover(spec, EngineClient("it", spec.urls[0], None), {})).result()


def test_an_unknown_variant_is_asked_for_and_never_guessed():
    with pytest.raises(SetupError, match="Set variant"):
        discovered({"role": "speak"}, "/base_models/tuned")
    assert discovered({"role": "speak", "variant": "Base"}, "/base_models/tuned").task == "Base"
    assert discovered({"role": "speak"}, "/x/Qwen3-TTS-CustomVoice/20260623_01").presets == ("ryan",)


def test_an_old_vllm_is_refused_for_gemma_and_a_servers_own_cap_is_learned():
    with pytest.raises(SetupError, match=r"upgrade it to 0\.28"):
        discovered({"role": "respond"}, "google/gemma-4-E2B-it", "0.27.1")
    assert discovered({"role": "respond"}, "google/gemma-4-E2B-it").max_clips == 2


@pytest.mark.slow
def test_a_gated_model_says_how_to_get_it_before_anything_is_installed(tmp_path):
    profile = write_profile(tmp_path, gemma={"role": "respond", "kind": "vllm", "model": "maker/gated"})
    with gated_hub(tmp_path) as variables:
        variables["OMNIBOOTH_VLLM_ENV"] = str(tmp_path / "missing")
        with running_app(profile, tmp_path / "data", env=variables, ready=False) as app:
            wait_until(lambda: app.health()["engines"]["gemma"]["state"] == "failed")
            assert "no token is set" in app.health()["engines"]["gemma"]["detail"]
