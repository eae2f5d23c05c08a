"""Decides who goes first: the queue of turns, the preemption of heavy callers, and the pacing of a crowd.

The queue holds for every engine. Preemption and pacing hold only for engines that share this machine's cores.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine
from contextlib import aclosing, asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from backend.errors import Full
from backend.scheduling.shares import Caller, Shares, caller
from backend.scheduling.tasks import Signal, cancel

Result = TypeVar("Result")

_MAX_PREEMPTED_SECONDS = 30  # for one job, so that a busy booth still serves a heavy caller
_MAX_PACING_SECONDS = 3
_BURST_SECONDS = _IDLE_SECONDS = 1
_CLAUSES_TO_BUFFER = 3
_SPARE_SECONDS = 1  # by which a clause should be ready before it is played


class Engine(Protocol):
    @property
    def shares_cores(self) -> bool: ...


@dataclass(eq=False)
class Ticket:
    """What the scheduler knows of a turn."""

    goal: str  # the milestone at which its visitor stops waiting, such as "first_sound"
    caller: Caller = field(default_factory=caller.get)
    began: float = field(default_factory=time.monotonic)
    milestones: dict[str, float] = field(default_factory=dict)  # seconds since it began
    is_transcribing: bool = False
    clauses: int = 0  # that have been written


_ticket: ContextVar[Ticket | None] = ContextVar("ticket", default=None)  # of the turn that a task works for


class Scheduler:
    def __init__(self, max_running: int, max_queued: int, cores: int) -> None:
        self._max_running, self._max_queued = max_running, max_queued
        self._crowd = 2 * cores  # up to so many preset voices flow with no pacing
        self.running: dict[Ticket, None] = {}
        self.queue: dict[Ticket, int] = {}  # in order of arrival, each with its position, from 1
        self._shares = Shares(())  # of the running turns
        self._long: list[Ticket] = []  # with long recordings, of which only the first is being heard
        self._changed, self._busy_at = Signal(), time.monotonic()

    def occupancy(self) -> tuple[int, int]:
        """The numbers of turns that are running, and that are queued."""
        return len(self.running), len(self.queue)

    def has_room_to_spare(self) -> bool:
        """Whether few enough turns are running to start one that may be dropped."""
        return len(self.running) < min(self._crowd, self._max_running) // 2 + 1 and not self.queue

    async def while_idle(self, start: Callable[[], Coroutine[None, None, Result]]) -> Result:
        """Runs a chore once no turn has run for a moment. A turn cancels it at once, and it starts again later."""
        while True:
            await self._changed.until(lambda: not self.running)
            if time.monotonic() < self._busy_at + _IDLE_SECONDS:
                await asyncio.sleep(_IDLE_SECONDS)
                continue
            if not (chore := await self.until_busy(start())).cancelled():
                return chore.result()

    async def until_busy(self, work: Coroutine[None, None, Result]) -> asyncio.Task[Result]:
        """Runs some work, and returns its task: finished, or cancelled because a turn began."""
        chore, busy = asyncio.create_task(work), asyncio.create_task(self._changed.until(lambda: self.running))
        try:
            await asyncio.wait([chore, busy], return_when=asyncio.FIRST_COMPLETED)
        finally:
            await cancel(chore, busy)
        return chore

    def mark(self, ticket: Ticket, milestone: str) -> None:
        if milestone not in ticket.milestones:
            ticket.milestones[milestone] = round(time.monotonic() - ticket.began, 3)
            self._changed.notify()

    def update(self, ticket: Ticket, **facts: object) -> None:
        """Sets a ticket's fields, and wakes whoever waits on them."""
        vars(ticket).update(facts)
        self._changed.notify()

    # The queue

    @asynccontextmanager
    async def admit(self, ticket: Ticket, on_position: Callable[[int], None]) -> AsyncIterator[None]:
        """Holds a place among the running turns, after queueing for one. Raises Full if the queue has no place."""
        self.queue[ticket] = position = 0
        try:
            self._advance()
            while ticket not in self.running:
                if ticket not in self.queue:
                    raise Full("The booth is full, and so is the line. Try again in a few seconds.")
                on_position(position := self.queue[ticket])
                await self._changed.until(lambda told=position: self.queue.get(ticket) != told)  # type: ignore[misc]
            self.mark(ticket, "admitted")
            _ticket.set(ticket)
            yield
        finally:
            self.running.pop(ticket, None)
            self.queue.pop(ticket, None)
            self._busy_at = time.monotonic()
            self._advance()

    def _advance(self) -> None:
        """Admits whoever may now run, and turns away those for whom the queue has no place."""
        while True:
            self._shares = Shares(ticket.caller for ticket in self.running)
            order = self._in_fair_order()
            if not (order and self._can_admit(order[0].caller)):
                break
            del self.queue[order[0]]
            self.running[order[0]] = None
        positions = {ticket: position for position, ticket in enumerate(order[: self._max_queued], 1)}
        self.queue = {ticket: positions[ticket] for ticket in self.queue if ticket in positions}
        self._changed.notify()

    def _in_fair_order(self) -> list[Ticket]:
        """Sorts the queue so that each caller's first turn goes before anyone's second."""
        ahead: Counter[Caller | str] = Counter()
        ranks = {}
        for ticket in self.queue:
            held, at_address = self._shares.of(who := ticket.caller)
            ranks[ticket] = held + ahead[who], at_address + ahead[who.address]
            ahead.update([who, who.address])
        return sorted(ranks, key=ranks.__getitem__)

    def _can_admit(self, who: Caller) -> bool:
        """Allows 25% more turns than the limit, for callers who are crowded out by a heavy one."""
        excess = len(self.running) - self._max_running
        return excess < 0 or (
            excess < self._max_running // 4 and any(self._shares.has_far_more(t.caller, who) for t in self.running)
        )

    # Preemption

    @asynccontextmanager
    async def long_recording(self, engine: Engine, on_waiting: Callable[[], object]) -> AsyncIterator[None]:
        """Waits for a long recording's turn. On shared cores they run one at a time, taking callers in rotation."""
        if not (engine.shares_cores and (ticket := _ticket.get())) or ticket in self._long:
            yield
            return
        earlier, rounds = Counter[Caller](), {}
        for each in (*self._long, ticket):
            rounds[each] = earlier[each.caller]
            earlier[each.caller] += 1
        self._long = sorted(rounds, key=rounds.__getitem__)
        try:
            self._changed.notify()
            if self._long[0] is not ticket:
                on_waiting()
            await self._changed.until(lambda: self._long[0] is ticket)
            yield
        finally:
            self._long.remove(ticket)
            self._changed.notify()

    def _is_anyone_waiting(self) -> bool:
        """Whether a turn has yet to give its first result. A long recording is not waited for."""
        return any(each.goal not in each.milestones and each not in self._long for each in self.running)

    def run(self, engine: Engine, start: Callable[[], AsyncGenerator[Result, None]]) -> AsyncGenerator[Result, None]:
        """Runs a job. On shared cores, one with no result yet is preempted and retried while lighter callers wait."""
        return self._preemptible(start) if engine.shares_cores else start()

    async def _preemptible(self, start: Callable[[], AsyncGenerator[Result, None]]) -> AsyncGenerator[Result, None]:
        who, ticket, insists_at = caller.get(), _ticket.get(), time.monotonic() + _MAX_PREEMPTED_SECONDS

        def is_heavy() -> bool:
            return ticket not in self._long and self._shares.should_be_preempted(who)

        if ticket in self._long:  # it gives way between chunks. Frequent questions would undo each one before its end
            await self._changed.until(lambda: not self._is_anyone_waiting(), _MAX_PREEMPTED_SECONDS)
        while True:
            await self._changed.until(lambda: not is_heavy(), insists_at - time.monotonic())
            async with aclosing(start()) as results:
                first = asyncio.ensure_future(anext(results))
                preempted = asyncio.create_task(self._changed.until(is_heavy))
                try:
                    awaited: list[asyncio.Future[Any]] = (
                        [first, preempted] if time.monotonic() < insists_at else [first]
                    )
                    await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    await cancel(first, preempted)
                if first.cancelled():
                    continue
                with suppress(StopAsyncIteration):
                    yield first.result()
                async for result in results:
                    yield result
                return

    # Pacing: short waits that bring a crowd its sound sooner, and with fewer gaps

    def chunks_at_once(self, engine: Engine) -> int:
        """How many chunks of one long clip to send together. Few, so that others' questions get between them."""
        return 1 if engine.shares_cores else 8

    async def gather_burst(self, ticket: Ticket, engine: Engine) -> None:
        """Waits for the transcripts of a crowd that asked together, as a model's step costs little more for eight."""

        def is_gathered() -> bool:
            burst = [other for other in self.running if abs(other.began - ticket.began) < _BURST_SECONDS]
            return len(burst) <= self._crowd or not any(other.is_transcribing for other in burst)

        await self._pace(engine, is_gathered, _MAX_PACING_SECONDS)

    async def buffer_clauses(self, ticket: Ticket, engine: Engine, voice_is_slow: bool) -> None:
        """Under load, waits for three clauses before speech starts, because the voices then slow the writing down."""

        def is_buffered() -> bool:
            speaking = sum(other.goal == "first_sound" for other in self.running)
            is_crowded = speaking > (self._crowd // 4 if voice_is_slow else self._crowd)
            return not is_crowded or ticket.clauses >= _CLAUSES_TO_BUFFER or "written" in ticket.milestones

        await self._pace(engine, lambda: ticket.clauses or "written" in ticket.milestones, None)
        await self._pace(engine, is_buffered, _MAX_PACING_SECONDS)

    def is_alone(self, ticket: Ticket) -> bool:
        return [each for each in self.running if each not in self._long] == [ticket] and not self.queue

    async def until_first_sound_or_company(self, ticket: Ticket) -> None:
        await self._changed.until(lambda: "first_sound" in ticket.milestones or not self.is_alone(ticket))

    async def defer_clause(self, engine: Engine, slack_seconds: float, is_live: bool) -> None:
        """Holds back a clause that is not needed yet while anyone is still waiting for their first result."""
        seconds = slack_seconds - _SPARE_SECONDS
        if not is_live:  # nobody is playing it, so its caller waits for all of it
            seconds = min(seconds, _SPARE_SECONDS)
        await self._pace(engine, lambda: not self._is_anyone_waiting(), seconds)

    async def _pace(self, engine: Engine, condition: Callable[[], object], seconds: float | None) -> None:
        if engine.shares_cores and (seconds is None or seconds > 0):
            await self._changed.until(condition, seconds)
