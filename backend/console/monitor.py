"""The latest turns as the console shows them: what was heard, answered and cited. They are in memory only."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from cachetools import TTLCache

from backend.events import Event, Heard, Source, Text, Verdict

_MOST_TURNS = 200


@dataclass(eq=False)
class TurnRecord:
    number: int
    visitor: str
    question: str
    answer: str = ""
    sources: tuple[Source, ...] = ()
    outcome: str = "running"  # then answered, declined, stopped or failed
    began: float = field(default_factory=time.time)
    on_end: Callable[["TurnRecord"], None] | None = None
    _declined: bool = False

    @property
    def cited(self) -> str:
        return "; ".join(dict.fromkeys(source.label for source in self.sources))

    def watch(self, event: Event) -> None:
        if isinstance(event, Heard):
            self.question = f"{self.question} {event.text}".strip()
        elif isinstance(event, Text):
            self.answer += event.delta
        elif isinstance(event, Verdict):
            self.sources, self._declined = event.sources, event.declined

    def end(self, outcome: str) -> None:
        """`outcome` is the turn's: done, cancelled, or an error's code."""
        done = "declined" if self._declined else "answered"
        self.outcome = {"done": done, "cancelled": "stopped"}.get(outcome, "failed")
        if self.on_end:
            self.on_end(self)


class Monitor:
    def __init__(self, keeps: bool) -> None:
        """With no console there is nobody to keep them for."""
        self._keeps, self._numbers = keeps, itertools.count(1)
        self._records: TTLCache[int, TurnRecord] = TTLCache(_MOST_TURNS, 3600)

    def begin(
        self, visitor: str, question: str, answer: str = "", on_end: Callable[[TurnRecord], None] | None = None
    ) -> TurnRecord:
        record = TurnRecord(next(self._numbers), visitor, question, answer, on_end=on_end)
        if self._keeps:
            self._records[record.number] = record
        return record

    def latest(self) -> list[TurnRecord]:
        return sorted(self._records.values(), key=lambda record: -record.number)

    def erase(self, visitor: str | None) -> None:
        """One visitor's turns, or everyone's."""
        for record in self.latest():
            if visitor in (None, record.visitor):
                del self._records[record.number]

    def expire(self) -> None:
        self._records.expire()
