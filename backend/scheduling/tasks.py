"""Waiting for a condition without polling, keeping chores going, and ending tasks cleanly."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import Any, TypeVar

log = logging.getLogger(__name__)
Result = TypeVar("Result")

SECONDS_BEFORE_A_RETRY = 10


class Signal:
    """Wakes those whose condition has come true. Whoever changes the state that they read calls `notify`."""

    def __init__(self) -> None:
        self._waiting: dict[asyncio.Future[None], Callable[[], object]] = {}

    def notify(self) -> None:
        for woken, condition in self._waiting.items():
            if not woken.done() and condition():
                woken.set_result(None)

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        """Waits until the condition holds or the seconds have passed, and returns whether it holds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    self._waiting[woken := asyncio.get_running_loop().create_future()] = condition
                    try:
                        await woken
                    finally:
                        del self._waiting[woken]
        return bool(condition())


async def cancel(*tasks: asyncio.Future[Any] | None) -> None:
    """Cancels these tasks, and waits until they have let go of their engines."""
    for task in filter(None, tasks):
        task.cancel()
    await asyncio.gather(*filter(None, tasks), return_exceptions=True)


async def attempt(job: Callable[[], Awaitable[object]]) -> bool:
    """Runs a job that nobody waits for, and returns whether it succeeded. Its error is logged."""
    try:
        await job()
    except Exception:
        log.exception("%s failed, and will be tried again", getattr(job, "__qualname__", job))
        return False
    return True


async def every(seconds: float, job: Callable[[], Awaitable[object]]) -> None:
    """Runs a job now and then again after each pause, whether or not it failed."""
    while True:
        await attempt(job)
        await asyncio.sleep(seconds)


async def until_done(job: Callable[[], Awaitable[object]]) -> None:
    """Starts a job again each time that it fails."""
    while not await attempt(job):
        await asyncio.sleep(SECONDS_BEFORE_A_RETRY)


async def all_of(works: list[Coroutine[None, None, Result]]) -> list[Result]:
    """Like gather, but the first failure cancels the rest."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        return list(await asyncio.gather(*tasks))
    finally:
        await cancel(*tasks)


async def in_the_background(load: Callable[[], Result]) -> Result:
    """Loads in a daemon thread. With asyncio.to_thread, the app's exit would wait for a stalled download."""
    result: Future[Result] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(load())
        except Exception as error:
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)
