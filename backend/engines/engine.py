"""An engine is one or more replicas of a model. This picks one for a job, and tries again when it dies."""

import asyncio
import hashlib
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import astuple, dataclass, field
from typing import Literal, TypeVar

from cachetools import TTLCache

from backend.engines.client import Busy, ConnectionLost, EngineClient, Unreachable
from backend.engines.kinds.base import Kind
from backend.errors import EngineDown, EngineFailed, SetupError
from backend.events import Progress
from backend.gate.capabilities import Capabilities
from backend.gate.jobs import Job
from backend.hub.cards import ModelCard
from backend.scheduling.semaphore import FairSemaphore
from backend.scheduling.tasks import Signal

log = logging.getLogger(__name__)
Item = TypeVar("Item")
State = Literal["waiting", "loading", "ready", "restarting", "down", "failed"]

_SERVICE = {
    "listen": "speech recognition",
    "respond": "answering",
    "speak": "speech",
    "retrieve": "search",
    "read": "OCR",
    "check": "checking",
}
_BEST_FIRST: tuple[State, ...] = ("ready", "loading", "restarting", "waiting", "down", "failed")
_QUARANTINE_SECONDS = 300
_QUEUE_OF_A_WORKER = 16


@dataclass(frozen=True)
class Status:
    state: State
    detail: str = ""
    progress: float | None = None
    advice: str = ""  # for the owner alone

    @property
    def for_the_owner(self) -> str:
        return f"{self.detail} {self.advice}".strip()


@dataclass(eq=False)
class Replica:
    client: EngineClient
    changed: Signal
    status: Status = Status("waiting", "Waiting for its turn to start")
    load: int = 0
    restarts: int = 0
    lost_at: float | None = None
    start_seconds: float | None = None  # from the app's own start to its first readiness
    warm_up_seconds: float | None = None
    check_now: asyncio.Event = field(default_factory=asyncio.Event)

    def report(self, state: State, detail: str = "", progress: float | None = None, advice: str = "") -> None:
        status = Status(state, detail, progress, advice)
        if state != self.status.state:
            level = logging.INFO if state in ("loading", "ready") else logging.WARNING
            log.log(level, "%s: %s%s", self.client.name, state, f". {status.for_the_owner}" if detail or advice else "")
            if "ready" in (state, self.status.state):
                self.lost_at = None if state == "ready" else time.monotonic()
        self.status = status
        self.changed.notify()


class Engine:
    def __init__(self, kind: Kind, changed: Signal, note: str = "") -> None:
        """`changed` is notified of every change in a replica's state or load."""
        self.kind, self.name, self.spec, self._note = kind, kind.name, kind.spec, note
        self.shares_cores, self._changed = kind.shares_cores, changed
        self.replicas = [Replica(client, changed) for client in kind.clients()]
        self.capabilities: Capabilities | None = None  # known once it has been ready
        self.card: ModelCard | None = None
        self._timeout = kind.host.settings.restart_wait_seconds
        # A speech server dies of too many requests where a chat server queues them.
        most = self.spec.max_requests or (8 if self.spec.role == "speak" and not kind.is_our_worker else 256)
        if self.spec.role != "respond" and kind.is_our_worker:  # it takes them in turn, so a short queue is fairer
            most = self.spec.max_requests or _QUEUE_OF_A_WORKER
        self._most_a_replica = most
        self._slots = FairSemaphore(most * len(self.replicas))
        self._suspects, self._trial = 0, asyncio.Lock()
        self._homes: TTLCache[str, Replica] = TTLCache(4096, 1800)
        self._killers: TTLCache[bytes, bool] = TTLCache(256, _QUARANTINE_SECONDS)

    @property
    def status(self) -> Status:
        return min((replica.status for replica in self.replicas), key=lambda status: _BEST_FIRST.index(status.state))

    @property
    def model(self) -> str:
        """What is really loaded, once that is known."""
        return self.capabilities.model if self.capabilities else self.spec.shown_model

    @property
    def title(self) -> str:
        """What the page calls it."""
        return self.spec.title or self.model.rpartition("/")[2] or self.name  # a server may not have told yet

    @property
    def note(self) -> str:
        """What visitors should know about it."""
        return f"{self._note} {self.capabilities.note if self.capabilities else ''}".strip()

    @property
    def load(self) -> int:
        return sum(replica.load for replica in self.replicas)

    @property
    def restarts(self) -> int:
        return sum(replica.restarts for replica in self.replicas)

    async def run(
        self, job: Job, send: Callable[[EngineClient], AsyncGenerator[Item, None]], affinity: str = ""
    ) -> AsyncGenerator[Item | Progress, None]:
        """Runs a job and yields its results. One that is lost before its first result is retried once."""
        if self._killers and _digest(job) in self._killers:
            raise self._killed_twice()
        losses = deaths = 0
        async with self._slots.hold(), AsyncExitStack() as until_a_result:
            give_up_at = time.monotonic() + self._timeout
            while True:
                announced = False
                while (replica := self._pick(affinity)) is None or (self._suspects and not deaths):
                    if replica is None and self._hopeless(give_up_at):
                        raise self.unavailable()
                    if not announced and self.status.state != "ready":
                        announced = True
                        yield Progress(f"Waiting for the {_SERVICE[self.spec.role]} engine to come back")
                    await self._until_changed(give_up_at)
                produced = False
                replica.load += 1
                try:
                    async with aclosing(send(replica.client)) as results:
                        async for result in results:
                            if not (produced or isinstance(result, Progress)):
                                produced = True
                                await until_a_result.aclose()
                            yield result
                    return
                except (Busy, ConnectionLost) as error:
                    died, failure = await self._has_died(replica), error
                finally:
                    replica.load -= 1
                    self._changed.notify()
                if produced:
                    raise EngineDown(f"The {self._description} stopped in the middle of this. Try again.") from failure
                if isinstance(failure, Busy | Unreachable):
                    if time.monotonic() > give_up_at:
                        raise EngineDown(f"The {self._description} is too busy. Try again in a minute.") from failure
                    await asyncio.sleep(0 if died else 0.25)
                    continue
                log.warning("%s lost a request: %s", self.name, failure)
                losses, deaths = losses + 1, deaths + died
                if deaths == 2:
                    self._killers[_digest(job)] = True
                    raise self._killed_twice() from failure
                if losses == 2:
                    raise EngineFailed(f"The {self._description} failed twice on this. Try again.") from failure
                if died:
                    await until_a_result.enter_async_context(self._serially())
                give_up_at = time.monotonic() + self._timeout

    async def _until_changed(self, give_up_at: float) -> None:
        def state() -> object:
            return self._suspects, [(replica.status.state, replica.load) for replica in self.replicas]

        before, now = state(), time.monotonic()
        deadlines = [give_up_at, *(each.lost_at + self._timeout for each in self.replicas if each.lost_at)]
        await self._changed.until(lambda: state() != before, min((at - now for at in deadlines if at > now), default=1))

    @asynccontextmanager
    async def _serially(self) -> AsyncIterator[None]:
        """Retries jobs serially after a crash, while new ones wait, so that a second crash identifies its cause."""
        self._suspects += 1
        try:
            async with self._trial:
                yield
        finally:
            self._suspects -= 1
            self._changed.notify()

    def unavailable(self) -> EngineDown:
        status = self.status
        if status.state == "failed":
            return EngineDown(f"The {self._description} cannot start. Tell the booth's host.", advice=status.advice)
        if self.capabilities is None and status.state in ("waiting", "loading"):
            return EngineDown(f"The {self._description} is still loading. Try again when it is ready.")
        return EngineDown(f"The {self._description} is down. Try again in a minute.")

    @property
    def _description(self) -> str:
        return f'{_SERVICE[self.spec.role]} engine "{self.name}"'

    def _pick(self, affinity: str) -> Replica | None:
        """Picks the replica that has the conversation's prefix cached, or else the least loaded."""
        free = [r for r in self.replicas if r.status.state == "ready" and r.load < self._most_a_replica]
        home = self._homes.get(affinity)
        replica = home if home in free else min(free, key=lambda replica: replica.load, default=None)
        if affinity and replica and len(self.replicas) > 1:
            self._homes[affinity] = replica
        return replica

    def _hopeless(self, give_up_at: float) -> bool:
        """Whether to stop waiting. An engine that has been gone for the whole timeout is not waited for again."""
        now = time.monotonic()
        long_gone = all(r.lost_at is not None and now - r.lost_at > self._timeout for r in self.replicas)
        return self.status.state == "failed" or now > give_up_at or long_gone

    @staticmethod
    async def _has_died(replica: Replica) -> bool:
        with suppress(SetupError):
            if replica.status.state == "ready" and await replica.client.healthy() is not False:
                return False
        if replica.status.state == "ready":
            replica.report("down", "It stopped answering.")
            replica.check_now.set()
        return True

    def _killed_twice(self) -> EngineDown:
        return EngineDown(
            f"The {self._description} stopped twice while working on this, so it is not sent again."
            " Ask in another way.",
            code="request_quarantined",
        )


def _digest(job: Job) -> bytes:
    return hashlib.sha256(repr(astuple(job)).encode()).digest()
