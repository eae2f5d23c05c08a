"""Finds edits and log rows that may be this showcase's and are stored elsewhere, and moves them over."""

import shlex
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from backend.config.settings import Settings
from backend.config.showcase import Showcase
from backend.console.question_log import QuestionLog
from backend.console.votes import Votes
from backend.errors import BoothError
from backend.showcase.edit_store import EditStore, Uploads
from backend.showcase.edits import Edits, Removal
from backend.showcase.homes import abandoned_homes, find_home

_EARLIER_RELEASE = "earlier"


@dataclass(frozen=True)
class Stray:
    home: Path
    was_at: str | None  # its showcase file's path, or None for what an earlier release stored with no showcase
    has_edits: bool
    rows: int
    votes: int = 0

    @property
    def name(self) -> str:
        return self.home.name if self.was_at else _EARLIER_RELEASE

    @property
    def description(self) -> str:
        parts = ["console edits" if self.has_edits else "", f"{self.rows:,} row(s) of the log" if self.rows else ""]
        parts += [f"{self.votes:,} vote(s)"] if self.votes else []
        what = " and ".join(filter(None, parts))
        if self.was_at:
            return f"{self.home} holds {what} of the showcase that was at {self.was_at}. No booth uses them."
        return f"An earlier release stored {what} with no showcase. They go to the booth that has no showcase file."

    def notice(self, settings: Settings) -> str:
        flags = ["--showcase", str(settings.showcase)]
        if "data_dir" in settings.model_fields_set:
            flags += ["--data-dir", str(settings.data_dir)]
        return (
            f"{self.description} If they are this showcase's, take them over on the console's Changes tab, "
            f"or with: omnibooth adopt {self.name} {shlex.join(flags)}"
        )


def find_strays(settings: Settings, home: Path | None = None) -> list[Stray]:
    """Returns what the showcase could take over. `home` is its own folder, if that has been found already."""
    if not settings.showcase:
        return []
    found = [Stray(settings.data_dir, None, EditStore(settings.data_dir).format() == 1, _rows(settings.data_dir, True))]
    for other, was_at in abandoned_homes(settings).items():
        found.append(
            Stray(other, was_at, any(EditStore(other).folder.glob("[!.]*")), _rows(other, False), _votes(other))
        )
    home = home or find_home(settings)
    return [each for each in found if each.home != home and (each.has_edits or each.rows or each.votes)]


def read_edits(stray: Stray, file: Showcase) -> tuple[Edits, Uploads]:
    """Returns a stray's edits, and a way to read each of their uploads."""
    store = EditStore(stray.home)
    edits = store.read(file) if stray.has_edits else Edits()
    return edits, {path: (store.folder / path).read_bytes for path in edits.uploads}


def merged(theirs: Edits, ours: Edits) -> Edits:
    """Where both have changed one thing, ours stays in force and theirs goes to the bin."""
    slots = {each.slot for each in ours.changes}
    beaten = tuple(each for each in theirs.changes if each.slot in slots and each not in ours.changes)
    removals = [Removal(what="Edits taken over, of things changed here too", changes=beaten, time=time.time())]
    kept = (each for each in theirs.changes if each.slot not in slots)
    return Edits(changes=(*kept, *ours.changes), bin=(*(removals if beaten else ()), *ours.bin, *theirs.bin))


async def finish_taking_over(stray: Stray, log: QuestionLog, votes: Votes) -> None:
    """Moves a stray's rows, and erases its edits, which must have been saved in their new place."""
    if stray.has_edits:
        EditStore(stray.home).erase()
    if stray.votes:
        votes.extend(Votes(stray.home).rows())
        Votes(stray.home).erase()
    if stray.rows:
        await log.take_rows(QuestionLog(stray.home), only_inherited=stray.was_at is None)


def _rows(home: Path, only_inherited: bool) -> int:
    with suppress(BoothError):  # a damaged log is reported by the booth that it belongs to
        return QuestionLog(home).count(only_inherited)
    return 0


def _votes(home: Path) -> int:
    with suppress(BoothError):
        return len(Votes(home).rows())
    return 0
