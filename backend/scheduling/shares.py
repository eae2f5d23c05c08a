"""Who is asking, and how what is scarce is shared between them: by visitor first, and then by address."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

from backend.errors import Full

_A_VISITORS_DUE = 3  # requests at once, which is the most that one page makes
_A_CROWD = 32  # a whole venue may sit behind one address


class Caller(NamedTuple):
    visitor: str = ""
    address: str = ""


caller: ContextVar[Caller] = ContextVar("caller", default=Caller())  # noqa: B039 (it is immutable)


class Shares:
    """How many of something each caller has."""

    def __init__(self, holders: Iterable[Caller]) -> None:
        self._visitors = Counter(holders)
        self._addresses = Counter(each.address for each in self._visitors.elements())

    def of(self, who: Caller) -> tuple[int, int]:
        """The lower goes first."""
        return self._visitors[who], self._addresses[who.address]

    def has_far_more(self, holder: Caller, other: Caller) -> bool:
        """Whether `holder` would still have as many as `other` after giving it one."""
        (held, at_address), (others, at_other_address) = self.of(holder), self.of(other)
        return held >= others + 2 or (held >= others and at_address >= at_other_address + 2)

    def should_be_preempted(self, who: Caller) -> bool:
        """Whether its work should wait while those with far less are served."""
        held, at_address = self.of(who)
        return (held > _A_VISITORS_DUE and 2 * min(self._visitors.values()) <= held) or (
            at_address >= _A_CROWD and 8 * min(self._addresses.values()) <= at_address
        )


@dataclass(eq=False)
class Lease:
    budget: "Budget"
    holder: Caller
    size: int
    granted: asyncio.Event

    def release(self) -> None:
        """It does no harm to do this twice."""
        self.budget.end(self)


class Budget:
    """A semaphore with weights. Those who hold least go first, and of those the smallest."""

    def __init__(self, capacity: int, spare: int = 0, most_waiting: int | None = None) -> None:
        """A lease must leave as much as it takes, up to `spare`, so that large ones cannot shut out a small one."""
        self._capacity, self._spare, self._most_waiting = capacity, spare, most_waiting
        self._held: list[Lease] = []
        self._waiting: list[Lease] = []

    async def acquire(self, size: int = 1, patience: float | None = None) -> Lease:
        """One that is larger than the whole budget takes all that one may."""
        lease = Lease(self, caller.get(), min(size, self._capacity - self._spare), asyncio.Event())
        self._waiting.append(lease)
        self._grant()
        try:
            if self._most_waiting and sum(each.size >= lease.size for each in self._waiting) > self._most_waiting:
                patience = 0
            async with asyncio.timeout(patience):
                await lease.granted.wait()
        except BaseException as error:
            lease.release()
            if isinstance(error, TimeoutError):
                raise Full(
                    "The booth is busy with other large files. Try again shortly, or send a smaller one."
                ) from None
            raise
        return lease

    @asynccontextmanager
    async def hold(self, size: int = 1, patience: float | None = None) -> AsyncIterator[None]:
        lease = await self.acquire(size, patience)
        try:
            yield
        finally:
            lease.release()

    def end(self, lease: Lease) -> None:
        for leases in (self._held, self._waiting):
            if lease in leases:
                leases.remove(lease)
                self._grant()

    def _grant(self) -> None:
        while True:
            free = self._capacity - sum(lease.size for lease in self._held)
            if not (fitting := [each for each in self._waiting if each.size + min(each.size, self._spare) <= free]):
                return
            shares = Shares(lease.holder for lease in self._held)
            self._waiting.remove(lease := min(fitting, key=lambda each: (shares.of(each.holder), each.size)))
            self._held.append(lease)
            lease.granted.set()
