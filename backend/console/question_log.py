"""The log of `keep_log`: the text of questions and answers, in SQLite. docs/showcase.md describes its format."""

import asyncio
import csv
import hashlib
import io
import logging
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from backend.errors import BoothError, SetupError
from backend.gate.text import well_formed

log = logging.getLogger(__name__)

FORMAT = 1  # kept as SQLite's user_version. A change needs a new number and a migration
COLUMNS = ("time", "question", "answer", "sources", "outcome")
_TABLE = f"CREATE TABLE turns (visitor TEXT NOT NULL, {', '.join(f'{name} TEXT NOT NULL' for name in COLUMNS)})"


class QuestionLog:
    def __init__(self, data_dir: Path) -> None:
        self._file = data_dir / "log.sqlite3"
        self._thread = ThreadPoolExecutor(1)  # one, so that an erase comes after the writes before it
        self._lost = 0
        self.warning: str | None = None  # for the owner, once a row has been lost

    def open(self) -> None:
        """Makes the file, or checks the one that is there."""
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.touch(mode=0o600)
            with closing(sqlite3.connect(self._file)) as database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if not version:
                    database.executescript(f"BEGIN; {_TABLE}; PRAGMA user_version = {FORMAT}; COMMIT")
        except (OSError, sqlite3.Error) as error:
            raise SetupError(f"The log {self._file} cannot be opened ({error}). Move it away.") from error
        if version > FORMAT:
            raise SetupError(f"The log {self._file} was written by a newer Omnibooth. Upgrade, or move it away.")

    def add(self, visitor: str, question: str, answer: str, sources: str, outcome: str) -> None:
        """Writes a row in the background. A failure does not affect the visitor's turn."""
        row = (_hashed(visitor), datetime.now(UTC).isoformat(timespec="seconds"), question, answer, sources, outcome)

        def write() -> None:
            try:
                self.open()  # the owner may have deleted it
                self._execute("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?)", [well_formed(cell) for cell in row])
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

    async def unanswered(self, most: int) -> list[tuple[str, int, str]]:
        """The declined questions, the commonest first, each with its count and when it was last asked."""
        return await self._ask(
            "SELECT question, count(*), max(time) FROM turns WHERE outcome = 'declined' "
            "GROUP BY lower(trim(question, ' .?!')) ORDER BY 2 DESC, 3 DESC LIMIT ?",
            most,
        )

    async def as_csv(self) -> bytes:
        rows = await self._ask(f"SELECT {', '.join(COLUMNS)} FROM turns ORDER BY rowid")
        return await asyncio.to_thread(_csv, rows)

    async def _ask(self, statement: str, *values: object) -> list[Any]:
        return await asyncio.wrap_future(self._thread.submit(self._execute, statement, values))

    def _execute(self, statement: str, values: Sequence[object]) -> list[Any]:
        if not self._file.exists():
            return []
        try:
            with closing(sqlite3.connect(self._file)) as database, database:
                database.execute("PRAGMA secure_delete = ON")  # or erased text would stay in the file's free pages
                return database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise BoothError(
                f"The log cannot be used ({error}). Tell the booth's host.", code="storage_failed"
            ) from error


def _csv(rows: list[tuple[str, ...]]) -> bytes:
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerows([COLUMNS, *([_as_text(cell) for cell in row] for row in rows)])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel takes it for a Windows code page


def _as_text(cell: str) -> str:
    """Escapes a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if cell.startswith(("\t", "\r")) or cell.lstrip().startswith((*"=+-@", *"＝＋－＠")) else cell


def _hashed(visitor: str) -> str:
    return hashlib.sha256(visitor.encode(errors="surrogatepass")).hexdigest()
