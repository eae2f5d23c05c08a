"""Streaming and cancelling over HTTP, for the app's routes and the worker's."""

import asyncio
import json
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing, suppress
from typing import TypeVar

from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from backend.errors import BoothError
from backend.events import drain

Result = TypeVar("Result")


class Disconnected(BoothError):
    status = 499
    code = "disconnected"


def sse(data: object) -> str:
    return f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"


async def unless_disconnected(request: Request, work: Awaitable[Result]) -> Result:
    """Await some work, and cancel it if the client hangs up. The request's body must have been read."""

    async def hung_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.ensure_future(work), asyncio.create_task(hung_up())
    try:
        done, _ = await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        watching.cancel()
        await asyncio.wait([working, watching])
    if working in done:
        return working.result()
    raise Disconnected("The client went away.")


async def collect(request: Request, results: AsyncGenerator[Result, None]) -> list[Result]:
    return await unless_disconnected(request, drain(results))


class EventStream(StreamingResponse):
    """Closes its source as soon as the client hangs up. Starlette's own notices only at the next write."""

    def __init__(
        self,
        source: AsyncGenerator[str | bytes, None],
        media_type: str = "text/event-stream",
        headers: dict[str, str] | None = None,
    ) -> None:
        unbuffered = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__(source, media_type=media_type, headers=unbuffered | (headers or {}))
        self._source = source

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._source):
            with suppress(Disconnected):
                await unless_disconnected(Request(scope, receive), self.stream_response(send))
