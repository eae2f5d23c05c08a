"""The log of `keep_log`: the text of questions and answers, in SQLite. docs/privacy.md describes its format."""

import asyncio
import csv
import hashlib
import io
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from backend.errors import BoothError, SetupError
from backend.gate.text import well_formed
from backend.scheduling.file_lock import locked

log = logging.getLogger(__name__)

COLUMNS = ("time", "question", "answer", "sources", "outcome", "answered_by", "is_close", "helpful")
# Each makes the next format of the one before. The format's number is SQLite's user_version.
_MIGRATIONS = (
    "CREATE TABLE turns (visitor TEXT NOT NULL, time TEXT NOT NULL, question TEXT NOT NULL, answer TEXT NOT NULL, "
    "sources TEXT NOT NULL, outcome TEXT NOT NULL)",
    "ALTER TABLE turns ADD answered_by TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE turns ADD is_close INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE turns ADD helpful INTEGER; ALTER TABLE turns ADD reply TEXT NOT NULL DEFAULT '';"
    "CREATE INDEX by_time ON turns (time)",
    "ALTER TABLE turns ADD is_inherited INTEGER NOT NULL DEFAULT 1",  # written before a log belonged to one showcase
)
FORMAT = len(_MIGRATIONS)


class Row(NamedTuple):
    question: str
    answer: str
    sources: str
    outcome: str
    answered_by: str = ""
    is_close: bool = False  # the documents only just answered it
    helpful: bool | None = None  # as the visitor marked it
    reply: str = ""  # its id on the page


class Asked(NamedTuple):
    """One question, however often it was asked."""

    question: str
    times: int
    declined: int
    marked_down: int
    close: int
    last_answer: str  # of those that went badly, if any did
    last_time: str


class QuestionLog:
    def __init__(self, home: Path) -> None:
        self._file = home / "log.sqlite3"
        self._thread = ThreadPoolExecutor(1)  # one, so that an erase comes after the writes before it
        self._lost = 0
        self.warning: str | None = None  # for the owner, once a row has been lost

    def open(self) -> None:
        """Makes the file, or checks the one that is there."""
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.touch(mode=0o600)
            with locked(self._file), closing(sqlite3.connect(self._file)) as database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version < FORMAT:
                    steps = "; ".join(_MIGRATIONS[version:])
                    database.executescript(f"BEGIN; {steps}; PRAGMA user_version = {FORMAT}; COMMIT")
        except (OSError, sqlite3.Error) as error:
            raise SetupError(f"The log {self._file} cannot be opened ({error}). Move it away.") from error
        if version > FORMAT:
            raise SetupError(f"The log {self._file} was written by a newer Omnibooth. Upgrade, or move it away.")

    def add(self, visitor: str, row: Row) -> None:
        """Writes a row in the background. A failure does not affect the visitor's turn."""
        cells = [_hashed(visitor), _time(), *(well_formed(each) if isinstance(each, str) else each for each in row)]

        def write() -> None:
            try:
                self.open()  # the owner may have deleted it
                self._execute(f"INSERT INTO turns VALUES ({', '.join('?' * len(cells))}, 0)", cells)
            except (BoothError, SetupError) as error:
                self._lost += 1
                self.warning = f"The log is missing {self._lost} turn(s) since the start. Check the disk. {error}"
                log.warning("%s", self.warning)

        self._thread.submit(write)

    async def erase(self, visitor: str | None) -> None:
        """Erases one visitor's turns, or everyone's."""
        await self._ask(
            "DELETE FROM turns WHERE ?1 IS NULL OR visitor = ?1", None if visitor is None else _hashed(visitor)
        )

    async def erase_older_than(self, days: float) -> None:
        await self._ask("DELETE FROM turns WHERE time < ?", _time(days))

    async def mark(self, visitor: str, reply: str, helpful: bool | None) -> None:
        await self._ask(
            "UPDATE turns SET helpful = ? WHERE visitor = ? AND reply = ?", helpful, _hashed(visitor), reply
        )

    async def questions(self, most: int) -> list[Asked]:
        """Returns the questions, those that went badly first and then the commonest."""
        rows = await self._ask(
            "SELECT question, count(*) AS times, sum(outcome = 'declined') AS declined, sum(helpful IS 0) AS down, "
            "sum(is_close) AS close, "
            "substr(max((outcome = 'declined' OR helpful IS 0 OR is_close) || time || answer), length(time) + 2), "
            "max(time) AS last FROM turns GROUP BY lower(trim(question, ' .?!')) "
            "ORDER BY declined + down + close > 0 OR times > 1 DESC, times DESC, last DESC LIMIT ?",
            most,
        )
        return [Asked(*row) for row in rows]

    async def visits(self, days: float) -> list[tuple[str, str, int, int]]:
        """Returns rows of a quarter of an hour's start, a visitor, their turns in it, and those marked up."""
        return await self._ask(
            "SELECT datetime(strftime('%s', time) / 900 * 900, 'unixepoch'), visitor, count(*), sum(helpful IS 1) "
            "FROM turns WHERE time >= ? GROUP BY 1, 2 ORDER BY 1",
            _time(days),
        )

    async def as_csv(self) -> bytes:
        rows = await self._ask(f"SELECT {', '.join(COLUMNS)} FROM turns ORDER BY time, rowid")
        return await asyncio.to_thread(as_csv, COLUMNS, rows)

    def count(self, only_inherited: bool) -> int:
        return sum(
            row[0] for row in self._execute("SELECT count(*) FROM turns WHERE is_inherited >= ?", [only_inherited])
        )

    async def take_rows(self, other: "QuestionLog", only_inherited: bool) -> None:
        """Moves another log's rows into this one, all or none."""

        def move() -> None:
            other.open()
            with self._connected() as database:
                database.execute("ATTACH ? AS other", [str(other._file)])
                columns, which = ", ".join(("visitor", "reply", *COLUMNS)), "FROM other.turns WHERE is_inherited >= ?"
                database.execute(
                    f"INSERT INTO turns ({columns}, is_inherited) SELECT {columns}, 0 {which}", [only_inherited]
                )
                database.execute(f"DELETE {which}", [only_inherited])

        await asyncio.wrap_future(self._thread.submit(move))

    async def _ask(self, statement: str, *values: object) -> list[Any]:
        return await asyncio.wrap_future(self._thread.submit(self._execute, statement, values))

    def _execute(self, statement: str, values: Sequence[object]) -> list[Any]:
        if not self._file.exists():
            return []
        with self._connected() as database:
            return database.execute(statement, values).fetchall()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            self.open()  # it may be of an earlier format, from before the log was switched off
            with closing(sqlite3.connect(self._file)) as database, database:
                database.execute("PRAGMA secure_delete = ON")  # or erased text would stay in the file's free pages
                yield database
        except (sqlite3.Error, SetupError) as error:
            raise BoothError(
                f"The log cannot be used ({error}). Tell the booth's host.", code="storage_failed"
            ) from error


def as_csv(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> bytes:
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerows([columns, *([_as_text("" if cell is None else str(cell)) for cell in row] for row in rows)])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel takes it for a Windows code page


def _as_text(cell: str) -> str:
    """Escapes a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if cell.startswith(("\t", "\r")) or cell.lstrip().startswith((*"=+-@", *"＝＋－＠")) else cell


def _time(days_ago: float = 0) -> str:
    return (datetime.now(UTC) - timedelta(days_ago)).isoformat(timespec="seconds")


def _hashed(visitor: str) -> str:
    return hashlib.sha256(visitor.encode(errors="surrogatepass")).hexdigest()
