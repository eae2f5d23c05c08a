"""The limit on each visitor's turns a minute, so that one stranger cannot use up the booth."""

import time
from collections import deque

from cachetools import TTLCache

from backend.errors import Full

_WINDOW_SECONDS = 60


class RateLimit:
    def __init__(self, turns_a_minute: int | None) -> None:
        self._most = turns_a_minute
        self._recent: TTLCache[int, deque[float]] = TTLCache(50_000, _WINDOW_SECONDS)

    def count(self, visitor: str) -> None:
        if self._most is None:
            return
        starts = self._recent.get(hash(visitor)) or deque(maxlen=self._most)
        if len(starts) == self._most and (wait := starts[0] + _WINDOW_SECONDS - time.monotonic()) > 0:
            error = Full(f"That is {self._most} turns in a minute. Wait {wait + 1:.0f} seconds.", code="rate_limited")
            error.retry_after = int(wait) + 1
            raise error
        starts.append(time.monotonic())
        self._recent[hash(visitor)] = starts
