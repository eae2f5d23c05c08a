"""The watchdog: detects that a ready server has died, frozen, or stopped making progress on its requests."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from backend.engines.engine import Replica
from backend.engines.readings import read_progress_counters

_CHECK_SECONDS = 1
_UNANSWERED_CHECKS = 3  # of five seconds each, before a server counts as frozen
_REFUSING_SECONDS = 3  # a busy server refuses a probe now and then, and a restart can cost minutes
_SECONDS_BEFORE_READING_METRICS = 2


async def until_unusable(replica: Replica, stall_seconds: float | None, has_ended: Callable[[], bool] = bool) -> str:
    """Wait until the server is unusable, and return the reason. `has_ended` says whether its process has exited."""
    unanswered, stall, refusing_since = 0, Stall(replica), None
    while unanswered < _UNANSWERED_CHECKS:
        with suppress(TimeoutError):
            await asyncio.wait_for(replica.check_now.wait(), _CHECK_SECONDS / 4 if refusing_since else _CHECK_SECONDS)
        replica.check_now.clear()
        healthy = await replica.client.healthy()
        refusing_since = (refusing_since or time.monotonic()) if healthy is False else None
        if refusing_since:
            if has_ended() or time.monotonic() - refusing_since > _REFUSING_SECONDS:
                return "It stopped."
            continue
        unanswered = 0 if healthy else unanswered + 1
        if healthy and replica.status.state == "down":  # a request saw a fault that has passed
            replica.report("ready")
        if stall_seconds and await stall.seconds() > stall_seconds:
            return "It hung."
    return "It froze."


class Stall:
    """Measures how long a server has had requests without making progress, which its /health does not reveal.

    Time adds up across requests, because each visitor may give up before the limit.
    """

    def __init__(self, replica: Replica) -> None:
        self._replica, self._seconds = replica, 0.0
        self._checked_at, self._answers = time.monotonic(), replica.client.answers
        self._counters: list[float] = []

    async def seconds(self) -> float:
        replica, now = self._replica, time.monotonic()
        self._seconds += now - self._checked_at if replica.load else 0
        self._checked_at = now
        if replica.client.answers != self._answers:
            self._answers, self._seconds, self._counters = replica.client.answers, 0, []
        # Progress on a long prefill, or on other clients' requests, shows only in the server's own metrics.
        is_quiet = replica.load and self._seconds > _SECONDS_BEFORE_READING_METRICS
        if is_quiet and (counters := await read_progress_counters(replica)):
            self._seconds = 0 if self._counters and counters != self._counters else self._seconds
            self._counters = counters
        return self._seconds
