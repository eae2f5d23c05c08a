"""The worker's HTTP routes, compatible with vLLM and vLLM-Omni."""

import asyncio
import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, FastAPI, Form, Header, Request, UploadFile
from fastapi.responses import JSONResponse, Response
from prometheus_client import generate_latest

from backend.config.profile import Role
from backend.errors import BoothError, EngineDown, SetupError, Unauthorized
from backend.events import Progress
from backend.media.audio import decode_audio
from backend.media.data_urls import to_base64
from backend.media.output import to_pcm
from backend.wire.http import EventStream, collect, sse
from backend.worker.requests import LONGEST_AUDIO_SECONDS, Alternatives, ChatBody, ListenBody, SpeechBody
from backend.worker.runner import Model, Runner

_MAX_HOLD_SECONDS = 2
_LONG_CLIP_SECONDS = 14


@dataclass
class WorkerState:
    name: str
    runners: tuple[Runner, ...] = ()  # none until the model has loaded

    def serve(self, model: Model) -> None:
        """A listener that allows it gets a second thread for long clips, so that no shorter one waits for them."""
        self.runners = tuple(Runner(model) for _ in range(2 if getattr(model, "is_thread_safe", False) else 1))

    def ready(self) -> Runner:
        if not self.runners or any(runner.is_stuck for runner in self.runners):
            raise EngineDown("The model is not ready.")
        return self.runners[0]

    async def results(self, *request: object, is_long: bool = False) -> AsyncGenerator[Any, None]:
        """Check and prepare a request now, so that a bad one is refused before any stream starts."""
        model: Any = self.ready().model
        return self.runners[-1 if is_long else 0].results(await asyncio.to_thread(model.prepare, *request))


def create_worker_app(state: WorkerState, role: Role, api_key: str) -> FastAPI:
    async def check_key(authorization: Annotated[str, Header()] = "") -> None:
        if not secrets.compare_digest(authorization.encode(), f"Bearer {api_key}".encode()):
            raise Unauthorized("This engine answers only the app that started it.")

    app = FastAPI(openapi_url=None, dependencies=[Depends(check_key)])

    @app.exception_handler(BoothError)
    async def refuse(_: Request, error: BoothError) -> Response:
        return JSONResponse(error.as_openai(), error.status)

    @app.get("/health")
    async def health() -> Response:
        state.ready()
        return Response()

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(state.ready().model.activity.registry), media_type="text/plain")

    @app.get("/activity")
    async def activity() -> dict[str, object]:
        return {"batches": [asdict(batch) for batch in list(state.ready().model.activity.recent)]}

    @app.get("/v1/models")
    async def models() -> dict[str, object]:
        capabilities = state.ready().model.capabilities
        return {
            "object": "list",
            "data": [{"id": state.name, "root": capabilities.model, "capabilities": asdict(capabilities)}],
        }

    routes = {"listen": _listen_routes, "respond": _respond_routes, "speak": _speak_routes, "retrieve": _search_routes}
    app.include_router({**routes, "read": _read_routes, "check": _search_routes}[role](state))
    return app


def _listen_routes(state: WorkerState) -> APIRouter:
    router = APIRouter()

    @router.post("/v1/audio/transcriptions")
    async def transcribe(
        request: Request,
        file: UploadFile,
        language: Annotated[str | None, Form()] = None,
        among: Annotated[str, Form()] = "",
        unless: Annotated[str, Form()] = "",
        can_wait: Annotated[bool, Form()] = False,
        prompt: Annotated[str, Form()] = "",
        response_format: Annotated[str, Form()] = "json",
    ) -> dict[str, object]:
        samples = await asyncio.to_thread(decode_audio, await file.read(), LONGEST_AUDIO_SECONDS)
        is_timed = response_format == "verbose_json"
        body = ListenBody(samples, language, prompt, is_timed, tuple(among.split()), tuple(unless.split()))
        is_long = can_wait or body.seconds > _LONG_CLIP_SECONDS
        (transcript,) = await collect(request, await state.results(body, is_long=is_long))
        words = [{"word": word.text, "start": word.start, "end": word.end} for word in transcript.words]
        return asdict(transcript) | {"words": words}

    return router


def _search_routes(state: WorkerState) -> APIRouter:
    router = APIRouter()

    @router.post("/v1/score")
    async def score(request: Request, text_1: Annotated[str, Body()], text_2: list[str]) -> Response:
        (scores,) = await collect(request, await state.results(text_2, text_1))
        return JSONResponse({"data": [{"score": each} for each in scores]})

    return router


def _read_routes(state: WorkerState) -> APIRouter:
    router = APIRouter()

    @router.post("/v1/ocr")
    async def read(request: Request) -> Response:
        (reading,) = await collect(request, await state.results(await request.body()))
        return JSONResponse(reading)

    return router


def _respond_routes(state: WorkerState) -> APIRouter:
    router = APIRouter()

    def finish_fields(result: Any) -> tuple[dict[str, str], dict[str, int]]:
        usage = {"prompt_tokens": result.prompt_tokens, "completion_tokens": result.completion_tokens}
        return {"finish_reason": result.reason}, usage

    async def events(results: AsyncGenerator[Any, None]) -> AsyncGenerator[str, None]:
        async with aclosing(results):
            try:
                async for result in results:
                    if isinstance(result, str):
                        yield sse({"choices": [{"index": 0, "delta": {"content": result}, "finish_reason": None}]})
                    elif isinstance(result, Alternatives):
                        top = [{"token": token, "logprob": logprob} for token, logprob in result.tokens]
                        logprobs = {"content": [{**top[0], "top_logprobs": top}]}
                        yield sse({"choices": [{"index": 0, "delta": {}, "logprobs": logprobs}]})
                    else:
                        reason, usage = finish_fields(result)
                        yield sse({"choices": [{"index": 0, "delta": {}, **reason}]}) + sse(
                            {"choices": [], "usage": usage}
                        )
            except BoothError as error:
                yield sse(error.as_openai())
        yield sse("[DONE]")

    @router.post("/hold")
    async def hold() -> Response:
        """Leaves the cores to others for as long as this request stays open."""
        runner = state.ready()

        async def held() -> AsyncGenerator[str, None]:
            runner.may_step.clear()
            try:
                yield sse({})
                await asyncio.sleep(_MAX_HOLD_SECONDS)
            finally:
                runner.may_step.set()

        return EventStream(held())

    @router.post("/v1/chat/completions")
    async def chat(request: Request, body: ChatBody) -> Response:
        results = await state.results(body)
        if body.stream:
            return EventStream(events(results))
        *words, last = await collect(request, results)
        reason, usage = finish_fields(last)
        message = {"role": "assistant", "content": "".join(each for each in words if isinstance(each, str))}
        return JSONResponse({"choices": [{"index": 0, "message": message, **reason}], "usage": usage})

    return router


def _speak_routes(state: WorkerState) -> APIRouter:
    router = APIRouter()

    async def events(results: AsyncGenerator[Any, None]) -> AsyncGenerator[str, None]:
        async with aclosing(results):
            try:
                async for result in results:
                    if isinstance(result, Progress):  # our one addition to vLLM-Omni's events
                        yield sse({"type": "speech.progress", **asdict(result)})
                    else:
                        yield sse({"type": "speech.audio.delta", "audio": to_base64(to_pcm(result))})
                yield sse({"type": "speech.audio.done"})
            except BoothError as error:
                yield sse({"type": "speech.audio.error", **error.as_openai()})

    @router.post("/v1/audio/languages")
    async def add_language(language: Annotated[str, Body(embed=True)]) -> dict[str, object]:
        speaker: Any = state.ready().model
        try:
            await asyncio.to_thread(speaker.add_language, language)
        except SetupError as error:
            return {"problem": str(error)}
        return {"capabilities": asdict(speaker.capabilities)}

    @router.post("/v1/audio/speech")
    async def speak(request: Request, body: SpeechBody) -> Response:
        results = await state.results(body)
        if body.stream:
            return EventStream(events(results))
        pieces = [to_pcm(piece) for piece in await collect(request, results) if not isinstance(piece, Progress)]
        return Response(b"".join(pieces), media_type="audio/pcm")

    return router
