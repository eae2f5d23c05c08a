"""One thread runs the model, a step at a time. Requests join and leave between steps."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import AsyncGenerator, Callable
from typing import Any, Generic, Protocol, TypeVar

from backend.errors import BoothError, EngineFailed
from backend.gate.capabilities import Capabilities
from backend.worker.activity import Activity

log = logging.getLogger(__name__)
Request = TypeVar("Request")

_IDLE_STEP_SECONDS = 30  # lets a model's caches expire while nobody is asking
_STUCK_SECONDS = 180
_END = object()


class Work(Generic[Request]):
    """A request in flight, with the callback that delivers its results."""

    def __init__(self, request: Request, deliver: Callable[[object], object]) -> None:
        self.request = request
        self.arrived = time.monotonic()
        self.over = False  # finished, failed or cancelled
        self.emit = deliver
        self.on_cancel: Callable[[], None] | None = None  # to cut short a step that is under way

    def finish(self) -> None:
        self.over = True
        self.emit(_END)

    def fail(self, error: Exception) -> None:
        if not (isinstance(error, BoothError) or self.over):
            log.error("A request failed", exc_info=error)
            error = EngineFailed(f"The model could not process this request ({type(error).__name__}).")
        self.over = True
        self.emit(error)


class Model(Protocol):
    capabilities: Capabilities
    activity: Activity

    def step(self, active: list[Work[Any]]) -> None:
        """Do one bounded piece of work for some of these requests."""


def run_isolating_failures(batch: list[Work[Request]], run: Callable[[list[Work[Request]]], None]) -> None:
    """Run a batch. If that fails, run each request by itself, so that only a bad one fails."""
    try:
        run(batch)
    except Exception as error:
        if len(batch) == 1:
            batch[0].fail(error)
            return
        log.warning("A batch of %d failed (%r); trying each alone", len(batch), error)
        for work in batch:
            if not work.over:
                run_isolating_failures([work], run)


class Runner:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._arrivals: queue.SimpleQueue[Work[Any]] = queue.SimpleQueue()
        self._active: list[Work[Any]] = []
        self._stepped_at = time.monotonic()
        self.may_step = threading.Event()
        self.may_step.set()
        threading.Thread(target=self._run, name="model", daemon=True).start()

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self._stepped_at > _STUCK_SECONDS

    async def results(self, request: object) -> AsyncGenerator[Any, None]:
        """Submit a request and yield its results. Closing the generator cancels the request."""
        results: asyncio.Queue[object] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        work = Work(request, lambda result: loop.call_soon_threadsafe(results.put_nowait, result))
        self._arrivals.put(work)
        try:
            while (result := await results.get()) is not _END:
                if isinstance(result, Exception):
                    raise result
                yield result
        finally:
            work.over = True
            if on_cancel := work.on_cancel:
                on_cancel()

    def _run(self) -> None:
        while True:
            self.may_step.wait()
            self._take_arrivals()
            self._stepped_at = time.monotonic()
            try:
                self.model.step(self._active)
            except Exception as error:
                for work in self._active:
                    work.fail(error)

    def _take_arrivals(self) -> None:
        self._active = [work for work in self._active if not work.over]
        try:
            while True:
                self._active.append(self._arrivals.get(block=not self._active, timeout=_IDLE_STEP_SECONDS))
        except queue.Empty:
            pass
