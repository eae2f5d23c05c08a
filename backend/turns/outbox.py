"""The parts of a turn run side by side. This merges what they say into one stream that can be cancelled."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from typing import TypeVar

from backend.errors import BoothError
from backend.events import CallDelta, Event, Heard, Sound, Text, Timings, Written

Result = TypeVar("Result")

_MILESTONES = {Heard: "heard", Text: "first_word", CallDelta: "first_word", Written: "written", Sound: "first_sound"}


class Outbox:
    def __init__(self, awaits: str) -> None:
        self.awaits = awaits  # the milestone at which the visitor stops waiting
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self.began = time.monotonic()
        self.milestones: dict[str, float] = {}
        self.is_being_heard = False
        self.watch: Callable[[Event], None] | None = None
        self.voice: str | None = None  # as it was asked for
        self.ended_by: BoothError | None = None  # why somebody other than its reader cancelled the work

    def tell(self, event: Event) -> None:
        if milestone := _MILESTONES.get(type(event)):
            self.mark(milestone)
        if self.watch:
            self.watch(event)
        self._events.put_nowait(event)

    def mark(self, milestone: str) -> None:
        self.milestones.setdefault(milestone, round(time.monotonic() - self.began, 3))

    async def caught_up(self) -> None:
        """Wait for a slow reader, so that unread sound does not pile up in memory."""
        await self._events.join()

    async def stream(self, work: Callable[["Outbox"], Awaitable[None]]) -> AsyncGenerator[Event, None]:
        """Everything that the work tells, then its error or its timings. Closing this cancels the work."""
        working = asyncio.ensure_future(work(self))
        working.add_done_callback(lambda _: self._events.put_nowait(None))
        try:
            while (event := await self._events.get()) is not None:
                yield event
                self._events.task_done()
            if working.cancelled():
                raise self.ended_by or BoothError("This turn was ended. Try again.")
            working.result()
        finally:
            await cancel(working)
        yield Timings(self.milestones)


async def cancel(*tasks: asyncio.Future[Result] | None) -> None:
    """End these tasks and wait until they have let go of their engines."""
    for task in filter(None, tasks):
        task.cancel()
    await asyncio.gather(*filter(None, tasks), return_exceptions=True)


async def all_of(works: list[Coroutine[None, None, Result]]) -> list[Result]:
    """Like gather, but the first failure ends the rest."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        return list(await asyncio.gather(*tasks))
    finally:
        await cancel(*tasks)
