"""The one client. vLLM, vLLM-Omni, a remote server and the embedded worker all answer it."""

import json
import socket
from base64 import b64decode
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx

from backend.admission.jobs import ChatJob, ListenJob, SpeechJob
from backend.engines.wire import chat_body, speech_body
from backend.errors import ContextOverflow, EngineFailed, SetupError
from backend.events import Progress, Text, Written

# A full engine may keep a request waiting for long. A frozen one is caught by the health check.
_TIMEOUT = httpx.Timeout(600, connect=5)
_HEALTH_TIMEOUT = 5
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Lost(Exception):
    """The server went away, or its engine died, before the answer was whole."""


class Unreachable(Lost):
    """The request never got there."""


class Busy(Exception):
    """The server is alive, and asks for the request again later."""


class EngineClient:
    def __init__(self, name: str, url: str, api_key: str | None) -> None:
        self.name = name
        self.served_model = name  # what the server calls it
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

    async def hang_up(self) -> None:
        """End every request in flight, as a frozen server never will."""
        old, self._http = self._http, self._connect()
        await old.aclose()

    async def move_to_free_port(self) -> int:
        """For a server that is about to be started on this machine."""
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        await self.hang_up()
        return port

    async def healthy(self) -> bool | None:
        """None when the server took the connection and did not answer in time."""
        try:
            response = await self._http.get("/health", timeout=_HEALTH_TIMEOUT)
            if response.status_code == httpx.codes.NOT_FOUND:  # a gateway may pass on /v1 only
                response = await self._http.get("/v1/models", timeout=_HEALTH_TIMEOUT)
        except httpx.TimeoutException:
            return None
        except httpx.HTTPError:
            return False
        self._check_key(response)
        return response.is_success

    async def ask(self, path: str, body: object = None) -> httpx.Response:
        """A question about the server itself, whatever the status of its answer."""
        try:
            response = await self._http.request("GET" if body is None else "POST", path, json=body, timeout=120)
        except httpx.HTTPError as error:
            raise Lost(repr(error)) from error
        self._check_key(response)
        return response

    async def transcribe(self, job: ListenJob) -> AsyncGenerator[str, None]:
        form = {"model": self.served_model, **({"language": job.language} if job.language else {})}
        files = {"file": ("clip.wav", job.wav, "audio/wav")}
        async with self._post("/v1/audio/transcriptions", data=form, files=files) as response:
            text = json.loads(await response.aread())["text"]
        yield str(text).strip()

    async def chat(self, job: ChatJob) -> AsyncGenerator[Text | Written, None]:
        finish_reason = None
        usage: dict[str, int] = {}
        async with self._post("/v1/chat/completions", json={"model": self.served_model, **chat_body(job)}) as response:
            async for event in self._events(response):
                usage = event.get("usage") or usage
                for choice in event.get("choices", ()):
                    finish_reason = choice.get("finish_reason") or finish_reason
                    if text := choice.get("delta", {}).get("content"):
                        yield Text(text)
        if finish_reason not in ("stop", "length"):
            raise Lost(f"the reply ended with finish_reason {finish_reason}")
        yield Written(self.name, finish_reason, usage.get("prompt_tokens", 0), usage.get("completion_tokens", 0))

    async def speak(self, job: SpeechJob, priority: float | None) -> AsyncGenerator[bytes | Progress, None]:
        body = {"model": self.served_model, **speech_body(job), **({"priority": priority} if priority else {})}
        async with self._post("/v1/audio/speech", json=body) as response:
            if not response.headers.get("content-type", "").startswith("text/event-stream"):
                async for pcm in response.aiter_bytes(48_000):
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
            raise Lost("the sound ended without speech.audio.done")

    @asynccontextmanager
    async def _post(self, path: str, **content: Any) -> AsyncIterator[httpx.Response]:
        try:
            async with self._http.stream("POST", path, **content) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._failure(response.status_code, error_in(response))
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unreachable(repr(error)) from error
        except httpx.HTTPError as error:
            raise Lost(repr(error)) from error
        except (ValueError, KeyError) as error:
            raise EngineFailed(f"{self.name} answered in a form that is not OpenAI's. Check its URL.") from error

    async def _events(self, response: httpx.Response) -> AsyncIterator[dict[str, Any]]:
        pending = b""
        # Not aiter_lines, which also splits at separators that are legal inside JSON strings.
        async for chunk in response.aiter_bytes():
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                if not line.startswith(b"data:") or line[5:].strip() == b"[DONE]":
                    continue
                event = json.loads(line[5:])
                if error := event.get("error"):  # the status was 200, and it is an error all the same
                    error = error if isinstance(error, dict) else {"message": str(error)}
                    raise self._failure(error["code"] if isinstance(error.get("code"), int) else 500, error)
                yield event

    def _failure(self, status: int, error: dict[str, Any]) -> Exception:
        message = str(error.get("message") or f"status {status}")[:300]
        if error.get("param") in ("input_tokens", "max_tokens", "input_text") or "maximum model length" in message:
            return ContextOverflow(f"This is too long for {self.name}. Shorten it, or start over.", param="messages")
        if status in (429, 503):
            return Busy(message)
        if status >= 500 and error.get("code") != EngineFailed.code:
            return Lost(message)
        return EngineFailed(f"{self.name} could not do this: {message}")

    def _check_key(self, response: httpx.Response) -> None:
        if response.status_code in (401, 403):
            raise SetupError(f"The server of {self.name} wants another API key. Name its variable in api_key_env.")


def error_in(response: httpx.Response) -> dict[str, Any]:
    """The error object of a refusal, whichever of the servers' shapes it has."""
    try:
        body = response.json()
    except ValueError:
        return {}
    error = body.get("error") or body.get("detail") or body if isinstance(body, dict) else body
    return error if isinstance(error, dict) else {"message": str(error)}
