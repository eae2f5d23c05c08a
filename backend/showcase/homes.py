"""Gives each showcase a folder of its own under the data folder, for its edits and its log.

A booth with no showcase file has the data folder itself.
"""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from backend.config.settings import Settings

_MARKS = "showcase.json"


class Marks(NamedTuple):
    """What identifies a showcase file.

    Any two suffice: editing or moving it changes one, and a copy shares only one.
    """

    path: str
    place: str  # its name and its folder's inode, which a rename keeps
    text: str  # a digest

    def shared_with(self, other: "Marks | None") -> int:
        return sum(ours == theirs for ours, theirs in zip(self, other, strict=True)) if other else 0


def find_home(settings: Settings) -> Path:
    """Returns the showcase's folder, which may not exist yet."""
    if not settings.showcase or not (marks := _marks_of(settings.showcase)):
        return settings.data_dir
    scores = {home: marks.shared_with(_stored_marks(home)) for home in _homes(settings)}
    if scores and max(scores.values()) >= 2:
        return max(scores, key=scores.__getitem__)
    return settings.data_dir / "showcases" / hashlib.sha256(json.dumps(marks).encode()).hexdigest()[:12]


def mark_home(settings: Settings, home: Path) -> None:
    """Records how the showcase file is now, so that it is known again after its next change."""
    if settings.showcase and (marks := _marks_of(settings.showcase)) and marks != _stored_marks(home):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (draft := home / f"{_MARKS}.draft").write_text(json.dumps(marks._asdict(), indent=1))
        draft.replace(home / _MARKS)


def abandoned_homes(settings: Settings) -> dict[Path, str]:
    """Returns the folders whose showcase file is no longer where it was, each with that path."""
    found = {home: _stored_marks(home) for home in _homes(settings)}
    return {
        home: marks.path if marks else "an unknown file"
        for home, marks in found.items()
        if not marks or marks.shared_with(_marks_of(Path(marks.path))) < 2
    }


def _homes(settings: Settings) -> list[Path]:
    return sorted(settings.data_dir.glob("showcases/*/"))


def _marks_of(file: Path) -> Marks | None:
    file = file.expanduser().resolve()
    try:
        return Marks(
            str(file), f"{file.parent.stat().st_ino}/{file.name}", hashlib.sha256(file.read_bytes()).hexdigest()
        )
    except OSError:
        return None


def _stored_marks(home: Path) -> Marks | None:
    try:
        return Marks(**json.loads((home / _MARKS).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
