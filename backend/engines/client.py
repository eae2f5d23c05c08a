"""The HTTP client for every kind of engine."""

import asyncio
import json
import re
import socket
from base64 import b64decode
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any

import aiohttp

from backend.engines.answers import CallReader, read_transcript
from backend.engines.http import Response, new_session
from backend.engines.wire import chat_body, omni_speech_body, openai_speech_body
from backend.errors import BadInput, ContextOverflow, EngineFailed
from backend.events import CallDelta, FirstTokens, Progress, Text, Written
from backend.gate.jobs import ChatJob, ListenJob, ReadJob, RetrievalJob, SpeechJob
from backend.media.audio import SPEAK_RATE, decode_audio
from backend.media.output import to_pcm
from backend.media.reading import Reading
from backend.media.segments import Transcription

_HEALTH_TIMEOUT = 5
_TOP_LOGPROBS = 20
_WRONG_KEY = "Its server wants another API key. Name its variable in api_key_env."
_MAX_FILE_SECONDS, _MAX_FILE_BYTES = 600, 64 * 2**20
# The context overflow errors of vLLM, llama-server, LM Studio and OpenAI.
_OVERFLOW = re.compile(r"maximum (model|context) length|context (size|length|window|the overflows)", re.IGNORECASE)


class ConnectionLost(Exception):
    """The connection was lost, or the server's engine died, before the response was complete."""


class ServerError(ConnectionLost):
    """The server reported an internal error. Some also do so for a request that they merely do not support."""


class Unreachable(ConnectionLost):
    """The request never reached the server."""


class Busy(Exception):
    """The server is alive, but asks for a retry later (429 or 503)."""


class EngineClient:
    def __init__(self, name: str, url: str, api_key: str | None) -> None:
        self.name = name
        self.served_model = name  # the server's name for the model
        self.chat_fields: dict[str, object] = {}  # extra request fields that this server needs
        self.openai_voices: dict[str, str] = {}  # preset -> the server's spelling; only for OpenAI's speech API
        self.gives_logprobs = True  # until the reading check finds that its server refuses to
        self.answers = 0  # counts response chunks, so that the watchdog can see progress
        self._health_route = "/health"
        self.url = url.rstrip("/").removesuffix("/v1")
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._sessions: dict[bool, aiohttp.ClientSession] = {}  # by whether it keeps its connections
        self._responses: set[aiohttp.ClientResponse] = set()

    async def close(self) -> None:
        """Abort every request in flight, which a frozen server would never end. A later request connects anew."""
        sessions, self._sessions = self._sessions, {}
        for response in self._responses:  # closing its session would not wake its reader
            response.close()
        for session in sessions.values():
            await session.close()

    async def move_to_free_port(self) -> int:
        """Point the client at a free loopback port, and return it for the server that is about to start."""
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        await self.close()
        return port

    async def healthy(self) -> bool | None:
        """Run a health check. Return None if it timed out."""
        try:
            async with asyncio.timeout(_HEALTH_TIMEOUT):
                response = await self.ask(self._health_route)
                if self._health_route == "/health" and not (response.is_success or response.is_failing):
                    response = await self.ask("/v1/models")
                    self._health_route = "/v1/models" if response.is_success else "/health"
        except TimeoutError:
            return None
        except ConnectionLost:
            return False
        return not response.is_failing  # any other error status shows it is alive; the warm-up checks the API key

    async def ask(self, path: str, body: object = None, **query: str) -> Response:
        """GET `path`, or POST `body` to it, and return the response whatever its status."""
        async with self._request("GET" if body is None else "POST", path, json=body, params=query) as response:
            return Response(response.status, await response.text("utf-8", "replace"))

    async def ask_json(self, path: str, body: object = None, **query: str) -> dict[str, Any]:
        """Like `ask`, but return the JSON object, or {} if the server lacks the route."""
        response = await self.ask(path, body, **query)
        if response.status == HTTPStatus.SERVICE_UNAVAILABLE:
            raise Busy(response.text[:200])
        with suppress(ValueError):
            if response.is_success and isinstance(answer := json.loads(response.text), dict):
                return answer
        return {}

    async def transcribe(self, job: ListenJob) -> AsyncGenerator[Transcription, None]:
        fields = {
            "model": self.served_model,
            "language": job.language,
            "prompt": job.prompt,
            "among": " ".join(job.among),
            "unless": " ".join(job.unless),
            "can_wait": "true" if job.can_wait else "",
        }
        fields |= {"response_format": "verbose_json"} if job.is_timed else {}
        form = aiohttp.FormData({name: value for name, value in fields.items() if value})
        form.add_field("file", job.wav, filename="clip.wav", content_type="audio/wav")
        async with self._post("/v1/audio/transcriptions", data=form) as response:
            transcript = read_transcript(json.loads(await response.read()))
        self.answers += 1
        yield transcript

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Pauses our own worker while this context is open."""
        async with self._post("/hold"):
            yield

    async def retrieve(self, job: RetrievalJob) -> AsyncGenerator[list[Any], None]:
        """Yield the scores of each text."""
        async with self._post("/v1/score", json={"text_1": job.query, "text_2": job.texts}) as response:
            results = [each["score"] for each in json.loads(await response.read())["data"]]
        self.answers += 1
        yield results

    async def read(self, job: ReadJob) -> AsyncGenerator[Reading, None]:
        async with self._post("/v1/ocr", data=job.jpeg) as response:
            reading = Reading.from_json(json.loads(await response.read()))
        self.answers += 1
        yield reading

    async def chat(
        self, job: ChatJob, user: tuple[int, ...] = ()
    ) -> AsyncGenerator[Text | FirstTokens | CallDelta | Written, None]:
        """Streams a reply. Only our own worker is given a `user`, and with it the fields that no other server has."""
        finish_reason, calls = None, CallReader()
        usage: dict[str, int] = {}
        body = {"model": self.served_model, **self.chat_fields, **chat_body(job)}
        if user:
            body |= {"user": user, "pin": job.reading.pin, "draft": job.reading.copies}
        wants_logprobs = job.reading.weighs_first_token and self.gives_logprobs
        body |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS} if wants_logprobs else {}
        # llama-server closes the connection unannounced just after a stream, so reusing it would lose the next request.
        async with self._post("/v1/chat/completions", json=body, keep_alive=self.url.startswith("https")) as response:
            async for event in self._events(response):
                usage = event.get("usage") or usage
                for choice in event.get("choices") or ():
                    finish_reason = choice.get("finish_reason") or finish_reason
                    delta = choice.get("delta") or {}
                    if wants_logprobs and (tokens := (choice.get("logprobs") or {}).get("content")):
                        wants_logprobs = False
                        yield FirstTokens(
                            {each["token"]: each["logprob"] for each in reversed(tokens[0]["top_logprobs"])}
                        )
                    if text := delta.get("content"):
                        yield Text(text)
                    for piece in delta.get("tool_calls") or () if job.tools.functions else ():
                        yield calls.read(piece)
        if finish_reason in (None, "abort", "error"):
            raise ServerError(f"the reply ended with finish_reason {finish_reason}")
        finish_reason = "length" if finish_reason == "length" else "tool_calls" if calls.count else "stop"
        if job.tools.is_required and finish_reason == "stop":
            raise self._failed("a call to a tool was required, and its server gave none")
        yield Written(self.name, finish_reason, usage.get("prompt_tokens", 0), usage.get("completion_tokens", 0))

    async def speak(self, job: SpeechJob, priority: float | None) -> AsyncGenerator[bytes | Progress, None]:
        if self.openai_voices:
            yield await self._speak_a_file(job)
            return
        body = {"model": self.served_model, **omni_speech_body(job), **({"priority": priority} if priority else {})}
        async with self._post("/v1/audio/speech", json=body) as response:
            if not response.headers.get("content-type", "").startswith("text/event-stream"):
                async for pcm in response.content.iter_chunked(48_000):
                    self.answers += 1
                    yield pcm
                return
            done = False
            async for event in self._events(response):
                done |= event.get("type") == "speech.audio.done"
                if event.get("type") == "speech.audio.delta":
                    yield b64decode(event["audio"])
                elif event.get("type") == "speech.progress":
                    yield Progress(event["label"], event["fraction"])
        if not done:
            raise ConnectionLost("the sound ended without speech.audio.done")

    async def _speak_a_file(self, job: SpeechJob) -> bytes:
        body = {"model": self.served_model, **openai_speech_body(job, self.openai_voices[str(job.voicing.label)])}
        file = bytearray()
        async with self._post("/v1/audio/speech", json=body) as response:
            async for chunk in response.content.iter_any():
                self.answers += 1
                file += chunk
                if len(file) > _MAX_FILE_BYTES:
                    raise self._failed("it sent far more sound than the text can hold")
        try:
            return to_pcm(await asyncio.to_thread(decode_audio, bytes(file), _MAX_FILE_SECONDS, SPEAK_RATE))
        except BadInput as error:
            raise self._failed("its answer is not a whole sound file") from error

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, keep_alive: bool = True, **content: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if not (session := self._sessions.get(keep_alive)):
            session = self._sessions[keep_alive] = new_session(self.url, self._headers, keep_alive)
        try:
            async with session.request(method, self.url + path, allow_redirects=False, **content) as response:
                if session.closed:
                    raise ConnectionLost("hung up as it began to answer")
                self._responses.add(response)
                try:
                    yield response
                finally:
                    self._responses.discard(response)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Unreachable(str(error)) from error
        except aiohttp.ClientError as error:  # whose repr can hold the headers, and so the key
            raise ConnectionLost(f"{type(error).__name__}: {error}") from error

    @asynccontextmanager
    async def _post(self, path: str, **content: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._request("POST", path, **content) as response:
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    refusal = Response(response.status, await response.text("utf-8", "replace"))
                    raise self._failure(refusal.status, refusal.error)
                yield response
        except (ValueError, KeyError) as error:
            raise self._failed("its answer is not in OpenAI's form") from error

    async def _events(self, response: aiohttp.ClientResponse) -> AsyncIterator[dict[str, Any]]:
        pending = b""
        # Not by its own lines, whose length is limited.
        async for chunk in response.content.iter_any():
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                if not line.startswith(b"data:") or line[5:].strip() == b"[DONE]":
                    continue
                event = json.loads(line[5:])
                if error := event.get("error"):  # an error inside a stream whose status was 200
                    error = error if isinstance(error, dict) else {"message": str(error)}
                    raise self._failure(error["code"] if isinstance(error.get("code"), int) else 500, error)
                self.answers += 1
                yield event

    def _failure(self, status: int, error: dict[str, Any]) -> Exception:
        message = str(error.get("message") or f"status {status}")[:300]
        if error.get("param") in ("input_tokens", "max_tokens", "input_text") or _OVERFLOW.search(message):
            return ContextOverflow(f"This is too long for {self.name}. Shorten it, or start over.", param="messages")
        if status in (429, 503):
            self.answers += 1
            return Busy(message)
        if status >= 500 and error.get("code") != EngineFailed.code:
            return ServerError(message)
        return self._failed(_WRONG_KEY if status in (401, 403) else message)

    def _failed(self, reason: str) -> EngineFailed:
        """Make the error for a failed job. Only the owner sees `reason`, which can name paths, flags and keys."""
        return EngineFailed(f"{self.name} could not do this. Try again, or ask in another way.", advice=reason)
