"""The latest turns as the console shows them: what was heard, answered and cited. They are in memory only."""

import itertools
import time
from dataclasses import dataclass, field

from cachetools import TTLCache

from backend.console.question_log import QuestionLog, Row
from backend.events import Event, Heard, Text, Verdict

_MAX_TURNS = 200


@dataclass(eq=False)
class TurnRecord:
    visitor: str
    question: str
    answer: str = ""
    is_logged: bool = False
    number: int = 0
    outcome: str = "running"  # then answered, declined, stopped or failed
    began: float = field(default_factory=time.time)
    reply_id: str = ""
    verdict: Verdict | None = None  # once its text is whole
    helpful: bool | None = None

    @property
    def cited(self) -> str:
        return "; ".join(dict.fromkeys(source.label for source in self.verdict.sources)) if self.verdict else ""

    @property
    def question_in_full(self) -> str:
        """The question, worded to stand alone. An owner's answer to a bare "How much is it?" would fit any product."""
        return (self.verdict and self.verdict.in_full) or self.question

    def watch(self, event: Event) -> None:
        if isinstance(event, Heard):
            self.question = f"{self.question} {event.text}".strip()
        elif isinstance(event, Text):
            self.answer += event.delta
        elif isinstance(event, Verdict):
            self.verdict = event


class Monitor:
    def __init__(self, log: QuestionLog, has_console: bool) -> None:
        self._log, self._has_console, self._numbers = log, has_console, itertools.count(1)
        self._records: TTLCache[int, TurnRecord] = TTLCache(_MAX_TURNS, 3600)
        self._running: set[TurnRecord] = set()

    def begin(self, record: TurnRecord) -> TurnRecord:
        record.number = next(self._numbers)
        self._running.add(record)
        if self._has_console:
            self._records[record.number] = record
        return record

    def end(self, record: TurnRecord, outcome: str) -> None:
        """Closes a record, and logs it. `outcome` is the turn's: done, cancelled, or an error's code."""
        self._running.discard(record)
        verdict = record.verdict or Verdict()
        ended = {"done": "answered", "cancelled": "stopped"}.get(outcome, "failed")
        record.outcome = "declined" if verdict.declined else ended  # even if the visitor moved on while it was said
        if record.is_logged and record.question:
            by = verdict.answered_by if record.verdict else ""
            facts = (record.cited, record.outcome, by, verdict.is_close, record.helpful, record.reply_id)
            self._log.add(record.visitor, Row(record.question_in_full, record.answer, *facts))

    async def mark(self, visitor: str, reply_id: str, helpful: bool | None) -> None:
        """Notes whether a visitor found their own reply helpful. It may still be being spoken."""
        for record in (*self._records.values(), *self._running):
            if (record.visitor, record.reply_id) == (visitor, reply_id):
                record.helpful = helpful
        await self._log.mark(visitor, reply_id, helpful)

    def latest(self) -> list[TurnRecord]:
        return sorted(self._records.values(), key=lambda record: -record.number)

    def erase(self, visitor: str | None) -> None:
        """Erases one visitor's turns, or everyone's."""
        for record in self.latest():
            if visitor in (None, record.visitor):
                del self._records[record.number]

    def expire(self) -> None:
        self._records.expire()
