"""Visitors' votes between two models, in SQLite. docs/privacy.md describes the format."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from math import sqrt
from pathlib import Path
from typing import NamedTuple

from backend.errors import BoothError

FORMAT = 1
_Z = 1.96  # for 95%


class Vote(NamedTuple):
    role: str
    left_model: str
    right_model: str
    winner: str  # "left", "right" or "tie"
    is_blind: bool


class Tally(NamedTuple):
    role: str
    is_blind: bool
    leader: str
    other: str
    wins: int
    losses: int
    ties: int

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, for the leader's share of the votes that were no tie."""
        count = self.wins + self.losses
        middle = (self.wins + _Z**2 / 2) / (count + _Z**2)
        reach = _Z * sqrt(self.wins * self.losses / max(1, count) + _Z**2 / 4) / (count + _Z**2)
        return max(0, middle - reach), min(1, middle + reach)


class Votes:
    COLUMNS = ("time", *Vote._fields)

    def __init__(self, home: Path) -> None:
        self._file = home / "votes.sqlite3"

    def add(self, vote: Vote) -> None:
        self.extend([(datetime.now(UTC).isoformat(timespec="seconds"), *vote)])

    def extend(self, rows: list[tuple[object, ...]]) -> None:
        with self._connected() as database:
            database.executemany("INSERT INTO votes VALUES (?, ?, ?, ?, ?, ?)", rows)

    def rows(self) -> list[tuple[object, ...]]:
        if not self._file.exists():
            return []
        with self._connected() as database:
            return database.execute("SELECT * FROM votes ORDER BY time, rowid").fetchall()

    def erase(self) -> None:
        self._file.unlink(missing_ok=True)

    def tallies(self) -> list[Tally]:
        pairs: dict[tuple[str, bool, str, str], Counter[str | None]] = {}
        for vote in (Vote._make(row[1:]) for row in self.rows()):
            first, second = sorted((vote.left_model, vote.right_model))
            winner = {"left": vote.left_model, "right": vote.right_model}.get(vote.winner)
            pairs.setdefault((vote.role, bool(vote.is_blind), first, second), Counter())[winner] += 1
        found = []
        for (role, is_blind, *models), wins in sorted(pairs.items()):
            leader, other = sorted(models, key=lambda each: -wins[each])
            found.append(Tally(role, is_blind, leader, other, wins[leader], wins[other], wins[None]))
        return found

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file)) as database, database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT:
                    raise sqlite3.DatabaseError("a newer Omnibooth wrote them")
                if not version:
                    table = f"CREATE TABLE IF NOT EXISTS votes ({', '.join(self.COLUMNS)})"
                    database.executescript(f"{table}; PRAGMA user_version = {FORMAT}")
                yield database
        except (OSError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise BoothError(
                f"The votes cannot be used ({cause}). Tell the booth's host.", code="storage_failed"
            ) from error
