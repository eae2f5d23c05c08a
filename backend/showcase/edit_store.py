"""Keeps a showcase's edits and uploads on disk. docs/privacy.md describes the format."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from backend.config.settings import Settings
from backend.config.showcase import LOGO_KINDS, Faq, Showcase, load_showcase
from backend.documents.files import find_files
from backend.documents.kinds import document_name
from backend.errors import BadInput, SetupError, first_line
from backend.scheduling.file_lock import locked
from backend.showcase.edits import Change, Edits, Removal, answer_change, digest_of
from backend.showcase.homes import find_home

Uploads = Mapping[str, Callable[[], bytes]]  # each is read only when its turn comes, by its path in the store

FORMAT = 2  # a change needs a new number and a migration
_MAX_NAME_BYTES = 200
_CURE = "Mend it, or move it away. The uploaded files stay, and the console's Changes tab then brings them back."


class Outdated(Exception):
    """Another booth has changed the stored list since this one read it."""


class EditStore:
    """A file is written whole before the list that names it is replaced, so a crash leaves the old or the new.

    An upload is deleted only when a list that named it is replaced by one that does not.
    """

    def __init__(self, home: Path) -> None:
        self.home, self.folder = home, home / "showcase"
        self.list = self.folder / "edits.json"
        self.seen: bytes | None = None  # the list that the edits in force came from

    def format(self) -> int | None:
        """Returns the format of the stored list, or None if there is none that can be read."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            return int(json.loads(self.list.read_bytes())["omnibooth_edits"])
        return None

    def read(self, file: Showcase) -> Edits:
        """Returns the edits of this showcase file. Uploads that they do not name are in the bin."""
        self.seen = self._stored()
        edits = self.parse(self.seen, file) if self.seen is not None else Edits()
        files = {path.relative_to(self.folder).as_posix() for path in self.folder.glob("files/*/[!.]*")}
        found = sorted(files - edits.uploads)
        return Edits(changes=edits.changes, bin=(*edits.bin, *map(_as_found, found)))

    def parse(self, data: bytes, file: Showcase) -> Edits:
        try:
            stored = json.loads(data)
            if (version := stored.pop("omnibooth_edits")) > FORMAT:
                raise SetupError(f"{self.list} was written by a newer Omnibooth. Upgrade, or move it away.")
            edits = _from_format_1(stored, file) if version == 1 else Edits.model_validate(stored)
            _ = edits.uploads  # which fails on a value of the wrong kind
            return edits
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise self._damaged(error) from error

    def newer(self) -> bytes | None:
        """Returns the stored list, if another booth has replaced it."""
        stored = self._stored() if self.list.is_file() else None
        return None if stored == self.seen else stored

    def write(self, edits: Edits, before: Edits) -> None:
        data = json.dumps({"omnibooth_edits": FORMAT, **edits.model_dump()}, indent=1).encode()
        try:
            with locked(self.folder):
                if self.newer() is not None:
                    raise Outdated
                self._write(self.list, data)
                self.seen = data
                self.delete_uploads(before.uploads - edits.uploads)
        except OSError as error:
            raise self._unsaved(error) from error

    def put_uploads(self, uploads: Uploads) -> None:
        for path, read in uploads.items():
            try:
                self._write(self.folder / path, read())
            except OSError as error:
                raise SetupError(f"{error.filename} cannot be read: {error.strerror}.") from error

    def delete_uploads(self, paths: Iterable[str]) -> None:
        for file in (self.folder / path for path in paths):
            if file.resolve().is_relative_to(self.folder.resolve()):  # a list that was mended by hand may name any
                with suppress(OSError):  # one that stays is found at the next start
                    file.unlink()
                    file.parent.rmdir()

    def erase(self) -> None:
        self.list.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _write(self, path: Path, data: bytes) -> None:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder, prefix=".draft-") as drafts:
                with (draft := Path(drafts, "draft")).open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)
            for folder in (each for each in path.parents if each.is_relative_to(self.folder)):
                os.fsync(handle := os.open(folder, os.O_RDONLY))
                os.close(handle)
        except OSError as error:
            raise self._unsaved(error) from error

    def _stored(self) -> bytes | None:
        try:
            return self.list.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._damaged(error) from error

    def _damaged(self, error: Exception) -> SetupError:
        return SetupError(f"{self.list} cannot be read ({first_line(error, 160)}). {_CURE}")

    def _unsaved(self, error: OSError) -> SetupError:
        return SetupError(f"This could not be saved in {self.folder} ({error.strerror or error}). Check the disk.")


@dataclass(frozen=True)
class EditedShowcase:
    """A showcase file with the console's edits on top."""

    store: EditStore
    file: Showcase
    edits: Edits

    @classmethod
    def open(cls, settings: Settings) -> "EditedShowcase":
        file, store = load_showcase(settings.showcase), EditStore(find_home(settings))
        return cls(store, file, store.read(file))

    @cached_property
    def showcase(self) -> Showcase:
        documents = self.edits.documents(self.file, self.store.folder)
        try:
            return self.edits.applied(self.file, self.store.folder, documents)
        except SetupError as error:
            raise SetupError(f"{self.store.list}: {error} {_CURE}") from error


def upload_path(name: str, data: bytes) -> str:
    return f"files/{hashlib.sha256(data).hexdigest()[:16]}/{_checked_name(name)}"


def _checked_name(name: str) -> str:
    """Returns an uploaded file's name, which must be no path."""
    name = document_name(name)
    if (
        not name
        or name[0] == "."
        or re.search(r"[/\\]", name)
        or any(unicodedata.category(each) in ("Cc", "Cs") for each in name)
    ):
        raise BadInput("A file's name cannot start with a dot, or have a slash or a control character. Rename it.")
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise BadInput(f"A file's name can have {_MAX_NAME_BYTES} bytes. Shorten it.")
    return name


def _as_found(upload: str) -> Removal:
    name = document_name(Path(upload).name)
    if Path(name).suffix.lower() in LOGO_KINDS:
        what, change = f"Logo {name}", Change(kind="setting", name="logo", value=upload)
    else:
        what, change = f"Document {name}", Change(kind="document", name=name, value=upload)
    return Removal(what=f"{what}, which no list named", changes=(change,))


def _from_format_1(stored: dict[str, Any], file: Showcase) -> Edits:
    keys, uploads, removed = stored.get("keys", {}), stored.get("documents", {}), stored.get("removed", [])
    if sites := stored.get("frame_sites"):
        keys["frame_ancestors"] = sites.split()
    is_branded = uploads or any(map(keys.get, ("title", "logo", "pitch")))
    if "examples" in keys and ("examples" in file.model_fields_set or not is_branded):  # it listed none with media
        with_media = dict.fromkeys(each.label for each in file.examples if each.picture or each.audio)
        keys["examples"] = [*(keys["examples"] or []), *({"label": label} for label in with_media)]
    theirs = {document_name(each.name): each for each in find_files(file.documents)[0]} if removed else {}
    hidden = [name for name in map(document_name, removed) if name in theirs and name not in uploads]
    return Edits(
        changes=(
            *(Change(kind="setting", name=key, value=value) for key, value in keys.items()),
            *(answer_change(Faq.model_validate(each)) for each in reversed(stored.get("faq", []))),
            *(Change(kind="document", name=name, value=path) for name, path in uploads.items()),
            *(Change(kind="document", name=name, digest=digest_of(theirs[name])) for name in hidden),
        )
    )
