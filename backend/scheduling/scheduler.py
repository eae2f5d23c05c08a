"""So many turns run at once, so many more wait in line, and the rest are told to come back. Callers share it fairly."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from backend.engines.client import EngineClient
from backend.engines.engine import Engine
from backend.errors import Full
from backend.events import Progress
from backend.gate.jobs import Job
from backend.scheduling.shares import Caller, Shares, caller
from backend.turns.outbox import Outbox, cancel

Result = TypeVar("Result")

_FULL = "The booth is full, and so is the line. Try again in a few seconds."
_LONGEST_STANDING_BACK = 30  # for one job, so that a busy booth still serves a heavy client


class WaitingRoom:
    def __init__(self, most_running: int, most_waiting: int) -> None:
        self._most_running, self._most_waiting = most_running, most_waiting
        self.running: dict[Outbox, Caller] = {}
        self.line: dict[Outbox, Caller] = {}
        self._shares = Shares(())  # of the running turns
        self._places: dict[Outbox, int] = {}  # in line, from 1
        self._moved = asyncio.Event()

    @property
    def someone_has_had_nothing_yet(self) -> bool:
        return any(turn.awaits not in turn.milestones for turn in self.running)

    @asynccontextmanager
    async def place(self, turn: Outbox) -> AsyncIterator[None]:
        self.line[turn] = caller.get()
        try:
            self._move()
            told = 0
            while turn not in self.running:
                if turn not in self.line:
                    raise Full(_FULL)
                if self._places[turn] != told:
                    turn.tell(Progress(f"The booth is busy. You are number {(told := self._places[turn])} in line"))
                await self._moved.wait()
            turn.mark("admitted")
            yield
        finally:
            self.running.pop(turn, None)
            self.line.pop(turn, None)
            self._move()

    def run(
        self, engine: Engine, job: Job, send: Callable[[EngineClient], AsyncGenerator[Result, None]]
    ) -> AsyncGenerator[Result | Progress, None]:
        """As `engine.run`. But where all share the cores, a heavy caller's job is taken back for the others."""
        start = partial(engine.run, job, send)
        return self._behind_the_others(start) if engine.kind.shares_cores else start()

    async def _behind_the_others(
        self, start: Callable[[], AsyncGenerator[Result, None]]
    ) -> AsyncGenerator[Result, None]:
        who, loop = caller.get(), asyncio.get_running_loop()
        insists_at = loop.time() + _LONGEST_STANDING_BACK
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(insists_at):
                    await self._until(who, stands_back=False)
            async with aclosing(start()) as results:
                first = asyncio.ensure_future(anext(results))
                giving_way = asyncio.create_task(self._until(who, stands_back=True))
                try:
                    awaited: list[asyncio.Future[Any]] = [first, giving_way] if loop.time() < insists_at else [first]
                    await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    await cancel(first)
                    await cancel(giving_way)
                if first.cancelled():
                    continue
                with suppress(StopAsyncIteration):
                    yield first.result()
                async for result in results:
                    yield result
                return

    async def _until(self, who: Caller, stands_back: bool) -> None:
        while self._shares.should_be_preempted(who) != stands_back:
            await self._moved.wait()

    def _move(self) -> None:
        """Lets in whoever may now run, and turns away those for whom the line has no place."""
        while True:
            self._shares, order = Shares(self.running.values()), self._in_order()
            if not (order and self._has_room_for(self.line[order[0]])):
                break
            self.running[order[0]] = self.line.pop(order[0])
        for turn in order[self._most_waiting :]:
            del self.line[turn]
        self._places = {turn: place for place, turn in enumerate(order, 1)}
        self._moved.set()
        self._moved = asyncio.Event()

    def _in_order(self) -> list[Outbox]:
        """Each caller's first turn goes before anyone's second."""
        ahead: Counter[Caller | str] = Counter()
        ranks = {}
        for turn, who in self.line.items():
            held, at_address = self._shares.of(who)
            ranks[turn] = held + ahead[who], at_address + ahead[who.address]
            ahead.update([who, who.address])
        return sorted(ranks, key=ranks.__getitem__)

    def _has_room_for(self, who: Caller) -> bool:
        """A lone client may fill the room, so there is a quarter as much again for those who then find it so."""
        beyond = len(self.running) - self._most_running
        is_crowded_out = any(self._shares.has_far_more(holder, who) for holder in self.running.values())
        return beyond < 0 or (beyond < self._most_running // 4 and is_crowded_out)
