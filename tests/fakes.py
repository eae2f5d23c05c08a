"""Stand-in engines, for the faults that a real model cannot be made to have, and an app to hold them."""

import asyncio
import io
import json
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from types import SimpleNamespace

import numpy as np
import openai
import soundfile
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response

from backend.api import create_api
from backend.booth import Booth
from backend.config.profile import EngineSpec, Profile
from backend.config.settings import Settings
from backend.engines import warm_up
from backend.engines.fleet import Fleet
from backend.gate.capabilities import Task
from backend.gate.families import FAMILIES
from backend.media.data_urls import to_base64
from backend.media.output import to_pcm
from backend.showcase.edit_store import EditedShowcase
from backend.voices.catalogue import default_reference
from backend.wire.http import EventStream, sse
from harness.servers import free_port, wait_until


def tone(seconds, level=0.3, hertz=440):
    return to_pcm(level * np.sin(2 * np.pi * hertz * np.arange(round(seconds * 24_000)) / 24_000))


@contextmanager
def serving(app, port):
    config = uvicorn.Config(app, "127.0.0.1", port, log_level="critical", timeout_graceful_shutdown=0.1)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    wait_until(lambda: server.started)
    try:
        yield server.servers[0].get_loop()
    finally:
        server.should_exit = True
        thread.join(20)


class FakeEngine:
    """Answers each request with what `script(body)` yields: text, PCM, a pause in seconds, or a raw event."""

    def __init__(self, family, script, **capabilities):
        self.role, self.script = FAMILIES[family].role, script
        self.capabilities = replace(FAMILIES[family].capabilities, model=f"fake-{family}", **capabilities)
        self.port, self.requests, self.headers = free_port(), [], []
        self.active = self.most_active = 0
        self.refuse = lambda body: None
        self.warm_ups, self.refuse_warm_up = [], lambda body: None  # kept apart from what a test asks
        self.warm_up_script = lambda body: [tone(0.1), "Hello."]
        self.healthy, self.metrics = True, lambda: ""
        self._running = ExitStack()

    def spec(self, **keys):
        urls = [f"http://127.0.0.1:{self.port}/v1"]
        keys = {"urls": urls, "family": self.capabilities.family, **keys}
        return EngineSpec(role=self.role, kind="remote", model="/", **keys)

    def start(self):
        app, self.is_warm = FastAPI(), False
        app.get("/metrics")(lambda: Response(self.metrics()))
        app.get("/health")(lambda: Response(status_code=200 if self.healthy else 503))
        app.get("/v1/models")(lambda: {"data": [{"id": "fake", "capabilities": asdict(self.capabilities)}]})
        app.post("/v1/audio/transcriptions")(self._transcribe)
        app.post("/v1/chat/completions")(self._stream)
        app.post("/v1/audio/speech")(self._stream)
        self._running.enter_context(serving(app, self.port))
        return self

    def stop(self):
        self._running.close()

    async def _transcribe(self, request: Request):
        form = dict(await request.form())
        if (clip := await form["file"].read()) == warm_up.CLIP and not self.is_warm:
            self.is_warm = True
            return {"text": "Warm."}
        self.requests.append({**form, "seconds": soundfile.info(io.BytesIO(clip)).duration})
        pieces = [piece async for piece in self._play(form)]
        return pieces[0] if pieces and isinstance(pieces[0], dict) else {"text": "".join(pieces)}

    async def _stream(self, request: Request):
        body = await request.json()
        if warm_up.TEXT in json.dumps(body):
            self.warm_ups.append(body)
            return self.refuse_warm_up(body) or EventStream(self._events(body, self.warm_up_script(body)))
        self.requests.append(body)
        self.headers.append(request.headers)
        if refusal := self.refuse(body):
            return JSONResponse({"error": refusal}, refusal["code"])
        return EventStream(self._events(body, None))

    async def _play(self, body, pieces=None):
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        try:
            for piece in pieces or self.script(body):
                if isinstance(piece, int | float):
                    await asyncio.sleep(piece)
                else:
                    yield piece
        finally:
            self.active -= 1

    async def _events(self, body, pieces):
        async for piece in self._play(body, pieces):
            if isinstance(piece, str):
                piece = {"choices": [{"delta": {"content": piece}}]}
            elif isinstance(piece, bytes):
                piece = {"type": "speech.audio.delta", "audio": to_base64(piece)}
            yield sse(piece)
            if "error" in piece:
                return
        yield sse({"type": "speech.audio.done", "choices": [{"delta": {}, "finish_reason": "stop"}]})


def fake_listener(text="What did I say?"):
    return FakeEngine("whisper", lambda _: [text])


def fake_responder(*pieces, family="text", **capabilities):
    return FakeEngine(family, lambda _: pieces or ["This is the answer."], **capabilities)


def fake_reader():
    """A responder that passes the reading check."""

    def reads(body):
        question = str(body["messages"][-1]["content"])
        return ["The Heron." if "cheapest" in question else "It seats 5." if "How many" in question else "NONE"]

    engine = fake_responder("NONE")
    engine.warm_up_script = reads
    return engine


def fake_speaker(script=lambda _: [tone(0.3)]):
    return FakeEngine("piper", script, presets=("anna",), languages=("en",))


def fake_cloner():
    return FakeEngine("qwen3-tts", lambda _: [tone(0.3)], task=Task.CLONE, takes_x_vector=True)


@contextmanager
def app_with(data_dir, engines, page=False, specs=None, ready=True, port=None, **settings):
    """The real app, in this process, on these fake engines."""
    port = port or free_port()
    specs = specs or {name: engine.spec() for name, engine in engines.items()}
    chosen = Settings(data_dir=data_dir, port=port, **settings)
    fleet = Fleet(Profile("fake", specs), chosen, None, default_reference())
    booth = Booth(chosen, fleet, EditedShowcase.open(chosen))
    app = create_api(booth)
    if page:
        from ui import mount_page

        app = mount_page(app, booth)
    with ExitStack() as running:
        for engine in engines.values():
            running.callback(engine.start().stop)
        loop = running.enter_context(serving(app, port))
        wait_until(
            lambda: not ready or all(r.status.state == "ready" for e in fleet.engines.values() for r in e.replicas)
        )
        url = f"http://127.0.0.1:{port}"

        def client(visitor="a-visitor"):
            return openai.OpenAI(base_url=f"{url}/v1", api_key=visitor, max_retries=0, timeout=60)

        def run(work):
            return asyncio.run_coroutine_threadsafe(work, loop).result(600)

        yield SimpleNamespace(url=url, booth=booth, fleet=fleet, client=client, data_dir=data_dir, run=run)
