"""Waiting for a condition without polling, and ending tasks cleanly."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import Any, TypeVar

Result = TypeVar("Result")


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


async def all_of(works: list[Coroutine[None, None, Result]]) -> list[Result]:
    """Like gather, but the first failure cancels the rest."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        return list(await asyncio.gather(*tasks))
    finally:
        await cancel(*tasks)


async def in_the_background(load: Callable[[], object]) -> object:
    """Loads in a daemon thread. With asyncio.to_thread, the app's exit would wait for a stalled download."""
    result: Future[object] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(load())
        except Exception as error:
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)
