"""A cache that all visitors share, in which whoever holds most gives way."""

import time
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


@dataclass(frozen=True)
class _Entry(Generic[Value]):
    value: Value
    size: int
    used_at: float


class FairCache(Generic[Key, Value]):
    """Sizes are in bytes. Past its capacity, `trim` evicts the oldest entries of the visitor who holds most."""

    def __init__(self, capacity: int, idle_seconds: float) -> None:
        self.capacity, self._idle_seconds = capacity, idle_seconds
        self._entries: dict[str, dict[Key, _Entry[Value]]] = {}  # each visitor's, the least recently put first
        self.held: Counter[str] = Counter()
        self.total = 0

    def get(self, visitor: str, key: Key) -> Value | None:
        entry = self._entries.get(visitor, {}).get(key)
        return entry.value if entry else None

    def values(self, visitor: str) -> list[Value]:
        return [entry.value for entry in self._entries.get(visitor, {}).values()]

    def put(self, visitor: str, key: Key, value: Value, size: int) -> None:
        self.pop(visitor, key)
        self._entries.setdefault(visitor, {})[key] = _Entry(value, size, time.monotonic())
        self.held[visitor] += size
        self.total += size

    def pop(self, visitor: str, key: Key) -> None:
        if entry := self._entries.get(visitor, {}).pop(key, None):
            self.held[visitor] -= entry.size
            self.total -= entry.size
            if not self._entries[visitor]:
                del self._entries[visitor], self.held[visitor]

    def erase(self, visitor: str | None) -> None:
        """Removes one visitor's entries, or everyone's."""
        for owner in list(self._entries) if visitor is None else [visitor]:
            for key in list(self._entries.get(owner, ())):
                self.pop(owner, key)

    def trim(self, newcomer: str) -> None:
        """Evicts until the rest fits. The newcomer keeps their latest entry, and otherwise loses a tie."""
        while self.total > self.capacity:
            holders = [each for each, entries in self._entries.items() if each != newcomer or len(entries) > 1]
            if not holders:
                return
            visitor = max(holders, key=lambda each: (self.held[each], each == newcomer))
            self.pop(visitor, next(iter(self._entries[visitor])))

    def expire(self) -> None:
        oldest = time.monotonic() - self._idle_seconds
        for visitor, entries in list(self._entries.items()):
            for key in [key for key, entry in entries.items() if entry.used_at < oldest]:
                self.pop(visitor, key)
