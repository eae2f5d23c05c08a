"""Runs each turn in its place in the waiting room, and keeps track of it for the metrics, the console and the log."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass

from backend.console.metrics import Metrics
from backend.console.monitor import TurnRecord
from backend.errors import BadInput, BoothError, Paused
from backend.events import Event
from backend.scheduling.rate_limit import RateLimit
from backend.scheduling.scheduler import WaitingRoom
from backend.scheduling.shares import caller
from backend.turns.outbox import Outbox, cancel

log = logging.getLogger(__name__)

Work = Callable[[Outbox], Awaitable[None]]


@dataclass(frozen=True)
class _Running:
    visitor: str
    outbox: Outbox


class TurnRunner:
    def __init__(self, room: WaitingRoom, rate: RateLimit, metrics: Metrics) -> None:
        self._room, self._rate, self._metrics = room, rate, metrics
        self._running: dict[asyncio.Future[None], _Running] = {}
        self.notice: str | None = None  # while the booth is paused

    @property
    def visitors(self) -> set[str]:
        return {turn.visitor for turn in self._running.values()}

    def count(self, visitor: str) -> None:
        if self.notice:
            raise Paused(self.notice)
        self._rate.count(visitor)

    def run(
        self, visitor: str, work: Work, awaits: str, record: Callable[[], TurnRecord] | None = None
    ) -> AsyncGenerator[Event, None]:
        """`record` is called as the turn begins, and is then told all of it."""
        self.count(visitor)

        async def in_its_place(outbox: Outbox) -> None:
            outcome, task, watcher = "cancelled", asyncio.current_task(), record() if record else None
            assert task
            caller.set(caller.get()._replace(visitor=visitor))
            self._running[task], outbox.watch = _Running(visitor, outbox), watcher.watch if watcher else None
            try:
                async with self._room.place(outbox):
                    await work(outbox)
                outcome = "done"
                outbox.mark("done")
            except Exception as error:
                outcome = error.code if isinstance(error, BoothError) else BoothError.code
                if isinstance(error, BoothError) and error.advice:
                    log.warning("%s %s", error.message, error.advice)
                raise
            finally:
                del self._running[task]
                self._metrics.record(outcome, outbox.milestones)
                if watcher:
                    watcher.end(outcome)

        return Outbox(awaits).stream(in_its_place)

    async def end(self, visitor: str | None, reason: BoothError, voice: str | None = None) -> None:
        """Ends one visitor's turns, or everyone's, or only those in one voice. Their readers get `reason`."""
        ending = {
            task: turn
            for task, turn in self._running.items()
            if visitor in (None, turn.visitor) and voice in (None, turn.outbox.voice)
        }
        for turn in ending.values():
            turn.outbox.ended_by = reason
        await cancel(*ending)


def stopped_by_the_host() -> BoothError:
    return BadInput("The booth's host stopped this reply.", code="stopped")
