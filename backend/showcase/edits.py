"""What the owner has changed in the console. It lies under the data folder, and comes on top of the showcase file."""

import hashlib
import json
import os
import re
import shutil
import unicodedata
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from backend.config.settings import Settings
from backend.config.showcase import Faq, Showcase, load_showcase
from backend.config.toml_files import explain
from backend.errors import SetupError
from backend.showcase.documents.files import find_files
from backend.text.terms import words_in

FORMAT = 1  # a change needs a new number and a migration
_MAX_NAME_BYTES = 200


@dataclass(frozen=True)
class Edits:
    """Its paths start from the store's folder."""

    keys: dict[str, Any] = field(default_factory=dict)  # of the showcase; null takes one back to its default
    faq: list[dict[str, Any]] = field(default_factory=list)  # the newest first
    documents: dict[str, str] = field(default_factory=dict)  # the path of each uploaded one, by its name
    removed: list[str] = field(default_factory=list)  # names of the showcase file's documents
    frame_sites: str = ""  # that may show the page in a frame, beside --frame-ancestors

    def with_answer(self, entry: Faq) -> Self:
        """Adds an answer, in the place of any earlier one to the same questions."""
        new = [words_in(each) for each in entry.questions]
        older = [each for each in self.faq if words_in(each["questions"][0]) != new[0]]  # that one is being edited
        older = [each | {"questions": [q for q in each["questions"] if words_in(q) not in new]} for each in older]
        return replace(self, faq=[entry.model_dump(mode="json"), *(each for each in older if each["questions"])])


class EditStore:
    """A file is written whole before the list that names it is replaced, so a crash leaves the old or the new."""

    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir / "showcase"
        self._list = self.folder / "edits.json"

    def read(self) -> Edits:
        try:
            stored = json.loads(self._list.read_bytes())
            if stored.pop("omnibooth_edits") > FORMAT:
                raise SetupError(f"{self._list} was written by a newer Omnibooth. Upgrade, or move it away.")
            return Edits(**stored)
        except FileNotFoundError:
            return Edits()
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise SetupError(f"{self._list} cannot be read ({error}). Mend it, or move it away.") from error

    def write(self, edits: Edits) -> None:
        self._write(self._list, json.dumps({"omnibooth_edits": FORMAT, **asdict(edits)}, indent=1).encode())

    def add_file(self, name: str, data: bytes) -> str:
        """Stores a file, and returns its path. Until `write` is given that, `sweep` would remove it."""
        path = f"files/{hashlib.sha256(data).hexdigest()[:16]}/{name}"
        self._write(self.folder / path, data)
        return path

    def sweep(self, edits: Edits) -> None:
        """Removes the files that these edits do not name."""
        named = {self.folder / path for path in (*edits.documents.values(), edits.keys.get("logo")) if path}
        for folder in self.folder.glob("files/*"):
            for file in {*folder.iterdir()} - named:
                file.unlink()
            if not any(folder.iterdir()):
                shutil.rmtree(folder)

    def applied(self, showcase: Showcase, edits: Edits) -> Showcase:
        given = {key: value for key, value in edits.keys.items() if value is not None}
        try:
            own = Showcase.model_validate({**given, "faq": edits.faq}, context=self.folder)
        except ValidationError as error:
            raise SetupError(f"{self._list}: {explain(error.errors())}") from error
        keys = {key: getattr(own, key) for key in edits.keys}
        if "examples" in keys:  # the console edits only those that are words alone
            keys["examples"] += tuple(each for each in showcase.examples if each.picture or each.audio)
        if edits.faq:
            keys["faq"] = own.faq + showcase.faq
        if edits.documents or edits.removed:
            gone, files = {*edits.documents, *edits.removed}, find_files(showcase.documents)[0]
            theirs = [each for each in files if each.name not in gone]
            uploaded = (self.folder / path for path in edits.documents.values())
            keys["documents"] = (*(showcase.documents if theirs == files else theirs), *uploaded)
        return showcase.with_keys(keys)

    def _write(self, path: Path, data: bytes) -> None:
        draft = self.folder / ".draft"
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
            for folder in (each for each in path.parents if each.is_relative_to(self.folder)):
                os.fsync(handle := os.open(folder, os.O_RDONLY))
                os.close(handle)
        except OSError as error:
            raise SetupError(f"This could not be saved in {self.folder} ({error.strerror}). Check the disk.") from error


def owners_showcase(settings: Settings) -> Showcase:
    """Returns the showcase file with the console's edits on top."""
    store = EditStore(settings.data_dir)
    return store.applied(load_showcase(settings.showcase), store.read())


def checked_name(name: str) -> str:
    """Returns an uploaded file's name, which must be no path. A Mac and a browser compose its accents differently."""
    name = unicodedata.normalize("NFC", name).strip()
    if (
        not name
        or name[0] == "."
        or re.search(r"[/\\]", name)
        or any(unicodedata.category(each) in ("Cc", "Cs") for each in name)
    ):
        raise SetupError("A file's name cannot start with a dot, or have a slash or a control character. Rename it.")
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise SetupError(f"A file's name can have {_MAX_NAME_BYTES} bytes. Shorten it.")
    return name
