"""A turn's state, which its steps read and add to, and the stream of events that it gives its caller."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from backend.console.monitor import TurnRecord
from backend.errors import BoothError
from backend.events import CallDelta, Event, Heard, Phrases, Sound, Text, Timings, Written
from backend.scheduling.scheduler import Scheduler, Ticket
from backend.scheduling.shares import caller
from backend.scheduling.tasks import cancel

Events = AsyncGenerator[Event, None]
Result = TypeVar("Result")

_MILESTONES = {
    Heard: "heard",
    Phrases: "first_word",
    Text: "first_word",
    CallDelta: "first_word",
    Written: "written",
    Sound: "first_sound",
}


class Turn:
    """A turn can start during a pause, and is dropped if the visitor goes on speaking.

    Until `keep` is called, nothing is counted, logged or shown.
    """

    def __init__(self, scheduler: Scheduler, visitor: str, goal: str) -> None:
        self.scheduler, self.visitor = scheduler, visitor
        self.ticket = Ticket(goal, caller.get()._replace(visitor=visitor))
        self.heard: Heard | None = None  # the question's transcript
        self.voice: str | None = None  # as it was asked for
        self.record: TurnRecord | None = None  # for the console and the log
        self.ended_by: BoothError | None = None  # why somebody other than its reader cancelled it
        self.on_keep: Callable[[], None] = lambda: None
        self._unshown: list[Event] | None = []  # None once it is kept
        self._kept = asyncio.Event()
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._tasks: list[asyncio.Task[Any]] = []

    @property
    def is_kept(self) -> bool:
        return self._unshown is None

    def keep(self) -> None:
        if (unshown := self._unshown) is not None:
            self.on_keep()
            self._unshown = None
            self._kept.set()
            for event in unshown:
                self.emit(event)

    def emit(self, event: Event) -> None:
        if milestone := _MILESTONES.get(type(event)):
            self.scheduler.mark(self.ticket, milestone)
        if isinstance(event, Heard):
            self.heard = event
        if self._unshown is not None:
            return self._unshown.append(event)
        if self.record:
            self.record.watch(event)
        self._events.put_nowait(event)

    def alongside(self, work: Coroutine[None, None, Result]) -> asyncio.Task[Result]:
        """Runs some work beside the steps. The turn waits for it at its end, and is cancelled with it."""
        self._tasks.append(task := asyncio.create_task(work))
        return task

    async def perform(self, steps: Awaitable[None]) -> None:
        try:
            await steps
            for task in self._tasks:
                await task
            await self._kept.wait()
        finally:
            await cancel(*self._tasks)

    async def caught_up(self) -> None:
        """Waits for a slow reader, so that unread sound does not pile up in memory."""
        if "first_sound" in self.ticket.milestones:
            await self._kept.wait()
        await self._events.join()

    async def stream(self, work: Callable[[], Awaitable[None]]) -> Events:
        """Runs the work, and yields its events and then its error or its timings. Closing this cancels the work."""
        working = asyncio.ensure_future(work())
        working.add_done_callback(lambda _: self._events.put_nowait(None))
        try:
            while (event := await self._events.get()) is not None:
                yield event
                self._events.task_done()
            if working.cancelled():
                raise self.ended_by or BoothError("This turn was ended. Try again.")
            working.result()
            if self.is_kept:
                yield Timings(self.ticket.milestones)
        finally:
            await cancel(working)
