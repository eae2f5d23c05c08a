"""A weighted semaphore that is fair between callers, for bytes of memory and for an engine's request slots."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from backend.errors import Full
from backend.scheduling.shares import Caller, Shares, caller


@dataclass(eq=False)
class Lease:
    semaphore: "FairSemaphore"
    holder: Caller
    size: int
    granted: asyncio.Event

    def release(self) -> None:
        """Gives it back. Doing so twice is harmless."""
        self.semaphore.end(self)


class FairSemaphore:
    """A semaphore with weights. Those who hold least go first, and of those the smallest."""

    def __init__(self, capacity: int, spare: int = 0, max_waiting: int | None = None) -> None:
        """A lease is granted only if min(its size, `spare`) stays free, so large ones cannot shut out a small one."""
        self._capacity, self._spare, self._max_waiting = capacity, spare, max_waiting
        self._held: list[Lease] = []
        self._waiting: list[Lease] = []

    async def acquire(self, size: int = 1, seconds: float | None = None) -> Lease:
        """Waits for a lease, or raises Full after `seconds`. An oversized one is capped at the largest allowed."""
        lease = Lease(self, caller.get(), min(size, self._capacity - self._spare), asyncio.Event())
        self._waiting.append(lease)
        self._grant()
        try:
            if self._max_waiting and sum(each.size >= lease.size for each in self._waiting) > self._max_waiting:
                seconds = 0
            async with asyncio.timeout(seconds):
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
    async def hold(self, size: int = 1, seconds: float | None = None) -> AsyncIterator[None]:
        lease = await self.acquire(size, seconds)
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
