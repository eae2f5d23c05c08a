"""The server's clock of each visitor of the page: who is there, who has left, and who has been erased."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import TTLCache

from backend.errors import BadInput, Full

_SECONDS_TO_RELOAD = 5
_MAX_VISITORS, _MAX_OPEN_PAGES = 50_000, 1000
_REMEMBERED_SECONDS = 7 * 24 * 3600


class Presence:
    def __init__(self, idle_seconds: float | None) -> None:
        """In booth mode, a visitor is erased after `idle_seconds` with no sign of life."""
        self.idle_seconds = idle_seconds
        self._seen: TTLCache[str, bool] = TTLCache(_MAX_VISITORS, _REMEMBERED_SECONDS)
        self._active_at: dict[str, float] = {}
        self._pages: Counter[str] = Counter()
        self._left_at: dict[str, float] = {}
        self._erased: TTLCache[int, bool] = TTLCache(_MAX_VISITORS, _REMEMBERED_SECONDS)

    @property
    def timed(self) -> list[str]:
        """The visitors whose idle clock is running."""
        return list(self._active_at)

    @property
    def seen(self) -> list[str]:
        """The visitors who have had a page open, which may still hold a copy of their conversations."""
        return list(self._seen)

    def touch(self, visitor: str, seconds_ago: float = 0) -> None:
        has_room = visitor in self._active_at or len(self._active_at) < _MAX_VISITORS
        if self.idle_seconds and has_room and not self.is_erased(visitor):
            then = time.monotonic() - seconds_ago
            self._active_at[visitor] = max(then, self._active_at.get(visitor, then))

    def seconds_left(self, visitor: str) -> float | None:
        """Seconds until booth mode erases this visitor, or None if they have touched nothing."""
        if self.idle_seconds and visitor in self._active_at:
            return self._active_at[visitor] + self.idle_seconds - time.monotonic()
        return None

    def check_room_for_a_page(self) -> None:
        if self._pages.total() >= _MAX_OPEN_PAGES:
            raise Full("The booth is full. This page will go on trying.")

    @contextmanager
    def open_page(self, visitor: str) -> Iterator[None]:
        self._pages[visitor] += 1
        self._seen[visitor] = True
        self._left_at.pop(visitor, None)
        try:
            yield
        finally:
            self._pages[visitor] -= 1
            if not self._pages[visitor]:
                del self._pages[visitor]
                self._left_at[visitor] = time.monotonic()

    def take_departed(self) -> list[str]:
        """Returns, once each, the visitors whose last page has been closed for longer than a reload takes."""
        departed = [visitor for visitor, then in self._left_at.items() if time.monotonic() - then > _SECONDS_TO_RELOAD]
        for visitor in departed:
            del self._left_at[visitor]
        return departed

    def mark_erased(self, visitor: str) -> None:
        self._erased[hash(visitor)] = True
        self._active_at.pop(visitor, None)
        self._seen.pop(visitor, None)

    def is_erased(self, visitor: str) -> bool:
        return hash(visitor) in self._erased

    def check_not_erased(self, visitor: str) -> None:
        if self.is_erased(visitor):
            raise BadInput("This visitor's data has been erased. Reload the page.", code="erased")
