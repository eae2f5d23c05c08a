"""The latest turns as the console shows them: what was heard, answered and cited. They are in memory only."""

import itertools
import time
from dataclasses import dataclass, field

from cachetools import TTLCache

from backend.console.question_log import QuestionLog
from backend.events import Event, Heard, Source, Text, Verdict

_MAX_TURNS = 200


@dataclass(eq=False)
class TurnRecord:
    visitor: str
    question: str
    answer: str = ""
    sources: tuple[Source, ...] = ()
    is_logged: bool = False
    number: int = 0
    outcome: str = "running"  # then answered, declined, stopped or failed
    began: float = field(default_factory=time.time)
    declined: bool = False

    @property
    def cited(self) -> str:
        return "; ".join(dict.fromkeys(source.label for source in self.sources))

    def watch(self, event: Event) -> None:
        if isinstance(event, Heard):
            self.question = f"{self.question} {event.text}".strip()
        elif isinstance(event, Text):
            self.answer += event.delta
        elif isinstance(event, Verdict):
            self.sources, self.declined = event.sources, event.declined


class Monitor:
    def __init__(self, log: QuestionLog, has_console: bool) -> None:
        self._log, self._has_console, self._numbers = log, has_console, itertools.count(1)
        self._records: TTLCache[int, TurnRecord] = TTLCache(_MAX_TURNS, 3600)

    def begin(self, record: TurnRecord) -> TurnRecord:
        record.number = next(self._numbers)
        if self._has_console:
            self._records[record.number] = record
        return record

    def end(self, record: TurnRecord, outcome: str) -> None:
        """Closes a record, and logs it. `outcome` is the turn's: done, cancelled, or an error's code."""
        done = "declined" if record.declined else "answered"
        record.outcome = {"done": done, "cancelled": "stopped"}.get(outcome, "failed")
        if record.is_logged and record.question:
            self._log.add(record.visitor, record.question, record.answer, record.cited, record.outcome)

    def latest(self) -> list[TurnRecord]:
        return sorted(self._records.values(), key=lambda record: -record.number)

    def erase(self, visitor: str | None) -> None:
        """Erases one visitor's turns, or everyone's."""
        for record in self.latest():
            if visitor in (None, record.visitor):
                del self._records[record.number]

    def expire(self) -> None:
        self._records.expire()
