"""Remote engines on servers that have only OpenAI's routes. tests/llama has a real llama-server and Ollama."""

from contextlib import contextmanager

import httpx
import openai
import pytest
from fastapi import FastAPI, Request
from fastapi.responses import Response

from backend.config.profile import EngineSpec
from backend.media.audio import decode_audio
from backend.wire.http import sse
from harness.asking import answer, image, say, transcribe, words
from harness.samples import noise, wav_bytes
from harness.servers import free_port, wait_until
from tests.fakes import app_with, serving


@contextmanager
def remote(server, folder, ready=True, **keys):
    spec = EngineSpec(kind="remote", urls=[f"http://127.0.0.1:{(port := free_port())}/v1"], **keys)
    with serving(server, port), app_with(folder, {}, specs={"theirs": spec}, ready=ready) as app:
        yield app


def speech_server(respond):
    """It has one route: no /health, no list of models and no list of voices."""
    server, bodies = FastAPI(), []

    @server.post("/v1/audio/speech")
    async def speak(request: Request):
        bodies.append(await request.json())
        return Response(await respond(bodies[-1]))

    return server, bodies


@pytest.mark.slow
def test_real_speech_from_a_server_that_has_only_openais_route(cpu_app, client, tmp_path):
    async def from_piper(body):
        async with httpx.AsyncClient(timeout=120) as http:
            return (await http.post(f"{cpu_app.url}/v1/audio/speech", json=body)).content

    server, bodies = speech_server(from_piper)
    with remote(server, tmp_path, role="speak", family="openai-speech", model="piper", voices=["John", "cori"]) as app:
        assert "morning" in words(transcribe(client, say(app.client(), "Good morning to you all.", "john")))
        say(app.client(), "Hello.", "cori", speed=1.5)
        with pytest.raises(openai.BadRequestError, match="john, cori"):
            say(app.client(), "Hello.", "nobody")
    assert bodies[-2:] == [
        {"model": "piper", "input": "Good morning to you all.", "voice": "John", "response_format": "wav"},
        {"model": "piper", "input": "Hello.", "voice": "cori", "response_format": "wav", "speed": 1.5},
    ]


@pytest.mark.parametrize("stated_size", [None, b"\xff\xff\xff\xff", b"\0\0\0\0"], ids=["file", "stream", "stream of 0"])
def test_sound_at_another_rate_keeps_its_length(tmp_path, stated_size):
    wav = wav_bytes(noise(2.75625), 44_100)  # one second

    async def respond(_):
        return wav[:4] + stated_size + wav[8:40] + stated_size + wav[44:] if stated_size else wav

    with remote(speech_server(respond)[0], tmp_path, role="speak", family="openai-speech", model="kokoro") as app:
        assert len(decode_audio(say(app.client(), "Hello there."), 60)) == pytest.approx(16_000, abs=50)


def test_a_wrong_address_is_not_ready_and_says_so(tmp_path):
    with remote(FastAPI(), tmp_path, ready=False, role="speak", family="openai-speech", model="kokoro") as app:
        engine = app.fleet.engines["theirs"]
        wait_until(lambda: engine.status.state == "failed")
        assert "URL" in engine.status.advice


def test_a_server_that_answers_as_lm_studios_docs_say(tmp_path):
    """LM Studio cannot be installed here. It lists many models, and gives 200 for a route that it lacks."""
    server, bodies = FastAPI(), []
    model = {"id": "qwen2-vl-7b", "type": "vlm", "arch": "qwen2_vl", "loaded_context_length": 6000}
    server.get("/v1/models")(lambda: {"data": [{"id": "nomic-embed"}, {"id": model["id"]}]})
    server.get("/api/v0/models")(lambda: {"data": [{"id": "nomic-embed", "type": "embeddings"}, model]})

    @server.post("/v1/chat/completions")
    async def chat(request: Request):
        bodies.append(await request.json())
        return Response(sse({"choices": [{"delta": {"content": "Red."}, "finish_reason": "stop"}]}))

    server.api_route("/{other:path}", methods=["GET", "POST"])(lambda: {"error": "Unexpected endpoint or method."})
    with remote(server, tmp_path, role="respond", model=model["id"]) as app:
        assert answer(app.client(), image("house.png"), "Colour?") == "Red."
        assert app.fleet.loaded("respond")["theirs"].context_tokens == 6000
    assert {body["model"] for body in bodies} == {model["id"]}
    assert max(body["max_tokens"] for body in bodies) < 100  # vLLM's probe would run for ever here
