"""When an engine counts as ready, when as hung, and who hears why it is neither."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest
from fastapi.responses import JSONResponse

from harness.asking import answer, ask, clip, image, say
from harness.page_client import page_event, page_status, page_turn
from harness.servers import cpu_engines, run_command, running_app, wait_until, write_profile
from tests.fakes import app_with, fake_listener, fake_responder


def refusing(kind):
    return lambda body: kind in json.dumps(body) and JSONResponse({"error": {"message": "No /srv/mmproj."}}, 500)


def test_an_engine_has_answered_a_request_of_each_kind_when_it_is_ready(tmp_path):
    chat = fake_responder(family="gemma4")
    with app_with(tmp_path, {"chat": chat}):
        contents = [body["messages"][0]["content"] for body in chat.warm_ups]
    kinds = [{"text"} if isinstance(content, str) else {part["type"] for part in content} for content in contents]
    assert kinds == [
        {"text"},
        {"text", "image_url"},
        {"text", "input_audio"},
        {"text"},
    ]  # the last is the reading check


def test_a_healthy_server_that_answers_nothing_is_not_ready(tmp_path):
    chat = fake_responder()
    chat.refuse_warm_up = refusing("user")
    with app_with(tmp_path, {"chat": chat}, ready=False) as app:
        wait_until(lambda: app.fleet.engines["chat"].status.state == "failed")
        health = httpx.get(f"{app.url}/health")
        through_a_proxy = httpx.get(f"{app.url}/health", headers={"Host": "booth.example"})
    assert (health.status_code, "first request failed (No /srv/mmproj)" in health.text) == (503, True)
    assert "mmproj" not in through_a_proxy.text


def test_a_server_that_refuses_clips_gets_transcripts_and_its_owner_is_told(tmp_path):
    chat = fake_responder(family="gemma4")
    chat.refuse_warm_up = refusing("input_audio")
    with app_with(tmp_path, {"chat": chat, "ears": fake_listener("Why?")}) as app:
        answer(app.client(), clip("sky.flac"))
        assert answer(app.client(), image("house.png"))
        assert "transcripts" in app.fleet.engines["chat"].kind.advice[0]
    assert chat.requests[0]["messages"][0]["content"] == "Why?"


def test_one_passing_fault_does_not_cost_an_engine_its_sight(tmp_path):
    chat = fake_responder(family="vision")
    chat.refuse_warm_up = lambda body: len(chat.warm_ups) == 2 and refusing("image_url")(body)
    with app_with(tmp_path, {"chat": chat}) as app:
        assert answer(app.client(), image("house.png"))


def test_a_request_that_gets_nowhere_moves_to_another_replica_though_health_is_200(tmp_path):
    stuck, well = fake_responder(3600), fake_responder("Well.")
    spec = stuck.spec(urls=[*stuck.spec().urls, *well.spec().urls])
    with app_with(tmp_path, {"stuck": stuck, "well": well}, specs={"chat": spec}, stall_seconds=2) as app:
        assert answer(app.client(), "Hello?") == "Well."
    assert len(stuck.requests) == 1


def test_a_hang_is_noticed_even_if_every_visitor_gives_up_first(tmp_path):
    with app_with(tmp_path, {"chat": fake_responder(3600)}, stall_seconds=4) as app:

        def noticed():
            with pytest.raises(openai.APIError):
                ask(app.client().with_options(timeout=1.5), "Hello?")
            return app.fleet.engines["chat"].restarts

        wait_until(noticed)


@pytest.mark.slow
def test_slow_words_and_a_long_queue_are_not_a_hang(tmp_path):
    slow, queued = fake_responder(*[1, "word "] * 7), fake_responder(7, "At last.")
    queued.metrics = lambda count=itertools.count(): f"vllm:generation_tokens_total {next(count)}\n"  # noqa: B008
    with app_with(tmp_path, {"slow": slow, "queued": queued}, stall_seconds=4.5) as app, ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(lambda name: answer(app.client(), "Hello?", model=name), ["slow", "queued"]))
        assert (replies, len(slow.requests), len(queued.requests)) == (["word " * 7, "At last."], 1, 1)


def test_visitors_are_not_told_what_only_the_owner_can_mend(tmp_path, caplog):
    chat = fake_responder()
    chat.refuse_warm_up = refusing("user")
    with app_with(tmp_path, {"chat": chat}, page=True, ready=False, share=True) as app:
        wait_until(lambda: app.fleet.engines["chat"].status.state == "failed")
        seen = [httpx.get(app.url + path).text for path in ("/health", "/v1/models", "/config")]
        seen += [page_status(app.url), *page_event(app.url, "read")["data"], vars(page_turn(app.url, "Hello?"))]
        seen += [httpx.get(f"{app.url}/page/join", params={"address": app.url}).raise_for_status().text]
        with pytest.raises(openai.BadRequestError) as refusal:
            say(app.client(), "Hello.")
    shown = json.dumps([*seen, refusal.value.message]).replace("&#34;", r"\"")
    assert "cannot start" in shown
    assert [advice for advice in ("/srv/mmproj", "the profile", "--share", "role \\") if advice in shown] == []
    assert "/srv/mmproj" in caplog.text and 'role "speak"' in caplog.text


@pytest.mark.slow
def test_a_missing_piper_voice_leaves_the_others_speaking(tmp_path):
    piper = cpu_engines("piper")["piper"] | {"voices": ["en_US-nobody-medium", "en_US-john-medium"]}
    with running_app(write_profile(tmp_path, piper=piper), tmp_path / "data") as app:
        assert say(app.client(), "Hello there.", "john")
        assert "en_US-nobody-medium" in app.log
        assert "nobody" not in page_status(app.url)


@pytest.mark.slow
def test_a_fallback_answers_in_place_of_a_model_that_cannot_be_had_and_the_page_says_so(tmp_path):
    small = fake_responder("Small.").start()
    (tmp_path / "small").mkdir()
    fallback = write_profile(tmp_path / "small", small=small.spec().model_dump(exclude_unset=True))
    big = {"role": "respond", "kind": "llama.cpp", "model": str(tmp_path / "big.gguf"), "fallback": str(fallback)}
    with running_app(write_profile(tmp_path, big=big, twin=big), tmp_path / "data") as app:
        assert answer(app.client(), "Hello?") == "Small."
        (engine,) = page_status(app.url).split("<li ")[1:]
        assert "<span>Standing in for big.gguf, which could not be loaded.</span>" in engine
        assert "big: failed" in app.log
        assert len(app.health()["engines"]) == 1
    assert run_command("download", "--profile", tmp_path / "profile.toml", "--data-dir", tmp_path).returncode == 1
    small.stop()
