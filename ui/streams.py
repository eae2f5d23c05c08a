"""Carries a turn's events to the page through Gradio's queue."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import asdict
from typing import Any

import gradio as gr

from backend.errors import BadInput, BoothError, as_booth_error
from backend.events import Event, Sound
from backend.media.data_urls import to_base64

Json = dict[str, Any]
Stream = Callable[[Json], AsyncGenerator[Event | Json, None]]

_HEARTBEAT_SECONDS = 2


class Streams:
    def __init__(self, streams: Sequence[Stream]) -> None:
        self._by_name = {stream.__name__: stream for stream in streams}
        self._running: dict[tuple[str, str], asyncio.Task[None]] = {}

    async def relay(self, event: gr.EventData) -> AsyncGenerator[Json, None]:
        """Numbered parcels, each of all the events that are ready. An empty one says that we are still here."""
        data, ready = event._data, asyncio.Queue[Json](64)
        key = (visitor_of(data), str(data.get("id")))
        self._running[key] = producing = asyncio.create_task(self._produce(data, ready))
        try:
            number, over = 0, False
            while not over:
                first = asyncio.create_task(ready.get())
                try:
                    await asyncio.wait([first, producing], timeout=_HEARTBEAT_SECONDS, return_when="FIRST_COMPLETED")
                finally:
                    first.cancel()
                events = [first.result()] if first.done() else []
                events += [ready.get_nowait() for _ in range(ready.qsize())]
                number, over = number + 1, producing.done()
                yield {"id": key[1], "number": number, "events": events, "over": over}
        finally:
            self._running.pop(key, None)
            producing.cancel()

    async def stop(self, data: Json) -> None:
        if producing := self._running.get((visitor_of(data), str(data.get("id")))):
            producing.cancel()

    async def _produce(self, data: Json, ready: asyncio.Queue[Json]) -> None:
        try:
            async with aclosing(self._by_name[data["stream"]](data)) as events:
                async for event in events:
                    await ready.put(as_json(event))
        except Exception as error:
            await ready.put({"type": "error", **as_json_error(as_booth_error(error))})


def as_json(event: Event | Json) -> Json:
    if isinstance(event, dict):
        return event
    if isinstance(event, Sound):
        return {"type": "sound", "pcm": to_base64(event.pcm)}
    return {"type": type(event).__name__.lower(), **asdict(event)}


def as_json_error(error: BoothError) -> Json:
    return {"error": {"message": error.message, "code": error.code}}


def visitor_of(data: Json) -> str:
    visitor = data.get("visitor")
    if not isinstance(visitor, str) or not visitor:
        raise BadInput("This page has lost its visitor token. Reload it.")
    return visitor
