"""So many turns run at once, so many more wait in line, and the rest are told to come back."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from backend.errors import Full
from backend.events import Progress
from backend.turns.outbox import Outbox


class WaitingRoom:
    def __init__(self, most_running: int, most_waiting: int) -> None:
        self._most_running, self._most_waiting = most_running, most_waiting
        self.running: set[Outbox] = set()
        self.line: list[Outbox] = []
        self._moved = asyncio.Event()

    @property
    def someone_has_had_nothing_yet(self) -> bool:
        return any(turn.awaits not in turn.milestones for turn in self.running)

    def check_space(self) -> None:
        if len(self.running) + len(self.line) >= self._most_running + self._most_waiting:
            raise Full("The booth is full, and so is the line. Try again in a few seconds.")

    @asynccontextmanager
    async def place(self, turn: Outbox) -> AsyncIterator[None]:
        self.check_space()
        self.line.append(turn)
        try:
            told = 0
            while (place := self.line.index(turn) + 1 - (self._most_running - len(self.running))) > 0:
                if place != told:
                    turn.tell(Progress(f"The booth is busy. You are number {(told := place)} in line"))
                await self._moved.wait()
            self.line.remove(turn)
            self.running.add(turn)
            turn.mark("admitted")
            yield
        finally:
            self.running.discard(turn)
            if turn in self.line:
                self.line.remove(turn)
            self._moved.set()
            self._moved = asyncio.Event()
