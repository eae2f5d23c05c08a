"""Holds every request, the page's too, to the limits on memory and time, before a route sees any of it."""

import asyncio
import gc
from collections.abc import Iterator

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backend.api.plumbing import refusal, visitor_of
from backend.booth import Booth
from backend.errors import BadInput, BoothError, TooLarge
from backend.gate.text import MOST_JSON_VALUES, check_json_values
from backend.scheduling.semaphore import Lease
from backend.scheduling.shares import Caller, caller

UNREAD_SECONDS = 30
_AROUND_THE_FILE = 2**20
_FREE_BYTES = _SLICE = 2**16
_LARGE_BYTES = 4 * 2**20
_COPIES = 3  # of a body: as it came, as text, and parsed
_GRACE_SECONDS, _SLOWEST_BYTES_A_SECOND = 30, 20_000


class Limits:
    def __init__(self, app: ASGIApp, booth: Booth) -> None:
        self._app, self._booth = app, booth

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        caller.set(Caller(visitor_of(request), request.client.host if request.client else ""))
        body, is_read = _Body(request, receive, self._booth), True
        scope["release_body"] = body.release

        async def send_to_a_reader(message: Message) -> None:
            """Sends a body in slices, each with a timeout, to tell a slow reader from one that has stopped."""
            nonlocal is_read
            body.release()
            try:
                for part in _slices(message) if is_read else ():
                    async with asyncio.timeout(UNREAD_SECONDS):
                        await send(part)
            except TimeoutError:
                if is_read:  # whichever of its tasks was sending, the whole request ends
                    is_read = False
                    unread.reschedule(0)

        try:
            async with asyncio.timeout(None) as unread:
                try:
                    if scope["type"] == "http":
                        await body.read()
                except BoothError as error:
                    return await refusal(error)(scope, receive, send)
                await self._app(scope, body.replay, send_to_a_reader)
        except TimeoutError:
            if not unread.expired():
                raise
        finally:
            body.close()


class _Body:
    def __init__(self, request: HTTPConnection, receive: Receive, booth: Booth) -> None:
        self._request, self._receive, self._booth = request, receive, booth
        self._lease: Lease | None = None
        self._messages: list[Message] = []
        self._size = 0

    async def read(self) -> None:
        """Reads part of the body. A large one first waits for a lease from the memory budget."""
        headers, most = self._request.headers, self._booth.settings.max_upload_bytes
        is_base64 = not headers.get("content-type", "").startswith("multipart/")
        room = most * (4 if is_base64 else 3) // 3 + _AROUND_THE_FILE
        stated, size, loop = int(headers.get("content-length") or 0), 0, asyncio.get_running_loop()
        began = loop.time()
        while True:
            if max(stated, size) > room:
                raise TooLarge(f"This upload is larger than {most // 2**20} MB. Send a smaller or shorter one.")
            if max(stated, size) > _FREE_BYTES and not self._lease:
                self._lease, began = await self._booth.memory.lease_body(_COPIES * (stated or room)), loop.time()
            if self._messages and not self._messages[-1].get("more_body"):
                break
            try:
                async with asyncio.timeout_at(began + _GRACE_SECONDS + size / _SLOWEST_BYTES_A_SECOND):
                    self._messages.append(await asyncio.wait_for(self._receive(), _GRACE_SECONDS))
            except TimeoutError:
                raise BadInput("This upload stalled. Check the network, and send it again.", code="stalled") from None
            self._size = size = size + len(self._messages[-1].get("body", b""))
        if size > MOST_JSON_VALUES and is_base64 and self._messages[-1]["type"] == "http.request":
            whole = b"".join(message.get("body", b"") for message in self._messages)
            self._messages = [{"type": "http.request", "body": whole}]
            await asyncio.to_thread(check_json_values, whole)

    async def replay(self) -> Message:
        return self._messages.pop(0) if self._messages else await self._receive()

    def close(self) -> None:
        """Frees the body now. A refusal's traceback holds it in a cycle, which Python would collect much later."""
        self.release()
        self._messages.clear()
        if self._size > _LARGE_BYTES:
            asyncio.get_running_loop().call_later(0.01, gc.collect)

    def release(self) -> None:
        if self._lease:
            self._lease.release()
            self._lease = None


def _slices(message: Message) -> Iterator[Message]:
    body = message.get("body", b"")
    last = max(0, len(body) - 1) // _SLICE * _SLICE
    for start in range(0, last, _SLICE):
        yield {**message, "body": body[start : start + _SLICE], "more_body": True}
    yield {**message, "body": body[last:]} if last else message
