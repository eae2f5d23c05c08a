"""The HTTP client for every kind of engine."""

import asyncio
import json
import re
import socket
from base64 import b64decode
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx

from backend.engines.answers import CallReader, read_transcript
from backend.engines.wire import chat_body, omni_speech_body, openai_speech_body
from backend.errors import BadInput, ContextOverflow, EngineFailed
from backend.events import CallDelta, FirstTokens, Progress, Text, Written
from backend.gate.jobs import ChatJob, ListenJob, ReadJob, RetrievalJob, SpeechJob
from backend.media.audio import SPEAK_RATE, decode_audio
from backend.media.output import to_pcm
from backend.media.reading import Reading
from backend.media.segments import Transcription

# Long, because a busy engine may queue a request for minutes. The watchdog catches a frozen or hung one.
_TIMEOUT = httpx.Timeout(600, connect=5)
_HEALTH_TIMEOUT = 5
_TOP_LOGPROBS = 20
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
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
        self._http = self._connect()

    def _connect(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            base_url=self.url,
            headers=self._headers,
            timeout=_TIMEOUT,
            # vLLM closes idle connections after five seconds, and a request must not race that.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=16, keepalive_expiry=3),
            trust_env=httpx.URL(self.url).host not in _LOOPBACK,  # a proxy cannot reach this machine's ports
            verify=self.url.startswith("https"),  # loading the certificates is slow, and plain HTTP needs none
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def abort_requests(self) -> None:
        """Abort every request in flight. A frozen server would never end them."""
        old, self._http = self._http, self._connect()
        await old.aclose()

    async def move_to_free_port(self) -> int:
        """Point the client at a free loopback port, and return it for the server that is about to start."""
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        await self.abort_requests()
        return port

    async def healthy(self) -> bool | None:
        """Run a health check. Return None if it timed out."""
        try:
            response = await self._http.get(self._health_route, timeout=_HEALTH_TIMEOUT)
            if self._health_route == "/health" and not (response.is_success or _is_failing(response)):
                response = await self._http.get("/v1/models", timeout=_HEALTH_TIMEOUT)
                self._health_route = "/v1/models" if response.is_success else "/health"
        except httpx.TimeoutException:
            return None
        except httpx.HTTPError:
            return False
        return not _is_failing(response)  # any other error status shows it is alive; the warm-up checks the API key

    async def ask(self, path: str, body: object = None, **query: str) -> httpx.Response:
        """GET `path`, or POST `body` to it, and return the response whatever its status."""
        try:
            return await self._http.request("GET" if body is None else "POST", path, json=body, params=query)
        except httpx.HTTPError as error:
            raise ConnectionLost(repr(error)) from error

    async def ask_json(self, path: str, body: object = None, **query: str) -> dict[str, Any]:
        """Like `ask`, but return the JSON object, or {} if the server lacks the route."""
        response = await self.ask(path, body, **query)
        if response.status_code == httpx.codes.SERVICE_UNAVAILABLE:
            raise Busy(response.text[:200])
        with suppress(ValueError):
            if response.is_success and isinstance(answer := response.json(), dict):
                return answer
        return {}

    async def transcribe(self, job: ListenJob) -> AsyncGenerator[Transcription, None]:
        fields = {
            "model": self.served_model,
            "language": job.language,
            "prompt": job.prompt,
            "among": " ".join(job.among),
            "unless": " ".join(job.unless),
        }
        form = {name: value for name, value in fields.items() if value}
        form |= {"response_format": "verbose_json"} if job.is_timed else {}
        files = {"file": ("clip.wav", job.wav, "audio/wav")}
        async with self._post("/v1/audio/transcriptions", data=form, files=files) as response:
            transcript = read_transcript(json.loads(await response.aread()))
        self.answers += 1
        yield transcript

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Our own worker takes no step meanwhile."""
        async with self._post("/hold"):
            yield

    async def retrieve(self, job: RetrievalJob) -> AsyncGenerator[list[Any], None]:
        """Yield the scores of each text."""
        async with self._post("/v1/score", json={"text_1": job.query, "text_2": job.texts}) as response:
            results = [each["score"] for each in json.loads(await response.aread())["data"]]
        self.answers += 1
        yield results

    async def read(self, job: ReadJob) -> AsyncGenerator[Reading, None]:
        async with self._post("/v1/ocr", content=job.jpeg) as response:
            reading = Reading.from_json(json.loads(await response.aread()))
        self.answers += 1
        yield reading

    async def chat(
        self, job: ChatJob, user: tuple[int, ...] = ()
    ) -> AsyncGenerator[Text | FirstTokens | CallDelta | Written, None]:
        """Only our own worker is given a `user`, and with it the fields that no other server has."""
        finish_reason, calls = None, CallReader()
        usage: dict[str, int] = {}
        body = {"model": self.served_model, **self.chat_fields, **chat_body(job)}
        if user:
            body |= {"user": user, "pin": job.reading.pin, "draft": job.reading.copies}
        wants_logprobs = job.reading.weighs_first_token and self.gives_logprobs
        body |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS} if wants_logprobs else {}
        # llama-server closes the connection unannounced just after a stream, so reusing it would lose the next request.
        close_header = {} if self.url.startswith("https") else {"Connection": "close"}
        async with self._post("/v1/chat/completions", json=body, headers=close_header) as response:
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
                async for pcm in response.aiter_bytes(48_000):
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
            async for chunk in response.aiter_bytes():
                self.answers += 1
                file += chunk
                if len(file) > _MAX_FILE_BYTES:
                    raise self._failed("it sent far more sound than the text can hold")
        try:
            return to_pcm(await asyncio.to_thread(decode_audio, bytes(file), _MAX_FILE_SECONDS, SPEAK_RATE))
        except BadInput as error:
            raise self._failed("its answer is not a whole sound file") from error

    @asynccontextmanager
    async def _post(self, path: str, **content: Any) -> AsyncIterator[httpx.Response]:
        http = self._http

        async def unless_hung_up(step: str, _: object) -> None:
            """Aborts a request that `abort_requests` missed because it was still connecting. It would never end."""
            if step.endswith("send_request_headers.started") and http is not self._http:
                raise Unreachable("hung up while connecting")

        try:
            async with http.stream("POST", path, extensions={"trace": unless_hung_up}, **content) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._failure(response.status_code, error_in(response))
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unreachable(repr(error)) from error
        except httpx.HTTPError as error:
            raise ConnectionLost(repr(error)) from error
        except (ValueError, KeyError) as error:
            raise self._failed("its answer is not in OpenAI's form") from error

    async def _events(self, response: httpx.Response) -> AsyncIterator[dict[str, Any]]:
        pending = b""
        # Not aiter_lines, which also splits at separators that are legal inside JSON strings.
        async for chunk in response.aiter_bytes():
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


def _is_failing(response: httpx.Response) -> bool:
    return response.is_server_error and response.status_code != httpx.codes.NOT_IMPLEMENTED


def error_in(response: httpx.Response) -> dict[str, Any]:
    """Extract the error object from a response, in any of the forms that servers use."""
    try:
        body = response.json()
    except ValueError:
        return {}
    error = body.get("error") or body.get("detail") or body if isinstance(body, dict) else body
    return error if isinstance(error, dict) else {"message": str(error)}
