"""Stores voices on disk: a folder for each owner, a file for each voice. Only its owner can see a voice."""

import hashlib
import logging
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from cachetools import TTLCache

from backend.config.settings import Settings
from backend.errors import BadInput, BoothError, NotFound
from backend.scheduling.file_lock import locked
from backend.voices.voice import Voice, from_file, to_file

log = logging.getLogger(__name__)

_ID = re.compile(r"voice_[0-9a-f]{24}")
_ERASE_AFTER = "erase-after"  # an empty marker file, whose modification time is the deadline
_LEFTOVER_SECONDS = 3600
TEMPORARY_VOICE_DAYS = 30  # since an owner was last seen, if their token does not outlive their client


@dataclass(frozen=True)
class Entry:
    """A voice without its recording."""

    id: str
    name: str
    digest: str
    created: float
    expires: float | None

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires <= time.time()


def new_id() -> str:
    return f"voice_{secrets.token_hex(12)}"


class VoiceStore:
    def __init__(self, settings: Settings) -> None:
        self._root, self._fits, self._max_per_owner = (
            settings.data_dir / "voices",
            settings.fits_dir,
            settings.max_voices,
        )
        self._max_total = settings.max_stored_voices
        self._removed: TTLCache[str, None] = TTLCache(10_000, _LEFTOVER_SECONDS)  # the digests of their recordings

    def entries(self, owner: str) -> list[Entry]:
        found = filter(None, map(_entry, self._folder(owner).glob("voice_*.json")))
        return sorted((entry for entry in found if not entry.expired), key=lambda entry: entry.created)

    def get(self, owner: str, voice_id: str) -> Voice:
        with suppress(FileNotFoundError):
            voice = from_file(self._path(owner, voice_id).read_bytes())
            if voice.expires is None or voice.expires > time.time():
                return replace(voice, id=voice_id)
        raise _no_such_voice()

    def check_capacity(self, owner: str) -> None:
        if len(self.entries(owner)) >= self._max_per_owner:
            raise BadInput(
                f"You have {self._max_per_owner} voices, which is the limit. Delete one first.", code="too_many_voices"
            )
        # Nothing tells when a browser has lost its token, so the store is bounded by refusing, and not by deleting.
        if sum(1 for _ in self._root.glob("*/voice_*.json")) >= self._max_total:
            raise BadInput(
                f"This booth stores {self._max_total} voices, which is its limit. Delete one, or tell its host.",
                code="too_many_voices",
                advice="Raise OMNIBOOTH_MAX_STORED_VOICES, or erase the visitors in the console.",
            )

    def add(self, owner: str, voice: Voice) -> None:
        with self._locked():
            self.check_capacity(owner)
            self._write(owner, voice)
            self._removed.pop(voice.reference.digest, None)

    def change(self, owner: str, voice_id: str, edit: Callable[[Voice], Voice]) -> Voice:
        with self._locked():
            self._write(owner, voice := edit(self.get(owner, voice_id)))
        return voice

    def delete(self, owner: str, voice_id: str) -> None:
        with self._locked():
            if not (path := self._path(owner, voice_id)).exists():
                raise _no_such_voice()
            self._remove(path)

    def erase(self, owner: str | None) -> None:
        """Erase one owner's voices or, given None, everyone's."""
        with self._locked():
            for folder in list(self._root.glob("*/")) if owner is None else [self._folder(owner)]:
                self._erase_folder(folder)

    def erase_after(self, owner: str, moment: float) -> None:
        """Has `sweep` erase this owner's voices once that Unix time has passed, even in a later run."""
        if not self._folder(owner).exists():  # as for most visitors, who then need no lock
            return
        with self._locked():
            if (folder := self._folder(owner)).exists():
                (folder / _ERASE_AFTER).touch()
                os.utime(folder / _ERASE_AFTER, (moment, moment))

    def remove_orphaned_fits(self) -> None:
        """Remove fits that an engine saved for a request that was in flight when its voice was deleted."""
        with self._locked():
            self._remove_orphaned_fits()

    def sweep(self, shared: Iterable[Voice] = ()) -> None:
        """Remove expired voices, drafts left by a killed process, and fits that belong to no stored or shared voice."""
        with self._locked():
            for marker in list(self._root.glob(f"*/{_ERASE_AFTER}")):
                if marker.stat().st_mtime + 1 < time.time():
                    self._erase_folder(marker.parent)
            in_use = {voice.reference.digest for voice in shared}
            for path in list(self._root.glob("*/voice_*.json")):
                if (entry := _entry(path)) and entry.expired:
                    self._remove(path)
                elif entry:
                    in_use.add(entry.digest)
            for digest in in_use:
                self._removed.pop(digest, None)
            self._remove_orphaned_fits()
            for draft in list(self._root.glob("*/*.draft")):
                draft.unlink()
            for fit in self._fits.glob("*"):
                with suppress(FileNotFoundError):
                    if fit.name[:64] not in in_use and time.time() - fit.stat().st_mtime > _LEFTOVER_SECONDS:
                        fit.unlink()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with locked(self._root):
                yield
        except OSError as error:
            raise BoothError(
                f"The voices could not be changed ({error.strerror or error}). Tell the booth's owner, and try again.",
                code="storage_failed",
            ) from error

    def _remove_orphaned_fits(self) -> None:
        for fit in self._fits.glob("*"):
            if fit.name[:64] in self._removed:
                fit.unlink(missing_ok=True)

    def _erase_folder(self, folder: Path) -> None:
        for path in folder.glob("voice_*.json"):
            self._remove(path)
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
        _read_entry.cache_clear()  # it holds the erased voices' names

    def _write(self, owner: str, voice: Voice) -> None:
        path = self._path(owner, voice.id)
        draft = path.with_suffix(".draft")
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(to_file(voice))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            raise BoothError(
                f"The voice could not be saved ({error.strerror}). Tell the booth's owner, and try again.",
                code="storage_failed",
            ) from error

    def _remove(self, path: Path) -> None:
        if entry := _entry(path):
            self._removed[entry.digest] = None
            for fit in self._fits.glob(f"{entry.digest}*"):
                fit.unlink(missing_ok=True)
        path.unlink(missing_ok=True)
        with suppress(OSError):
            path.parent.rmdir()

    def _folder(self, owner: str) -> Path:
        # Hashed, because a token is a secret and may hold any character.
        return self._root / hashlib.sha256(owner.encode(errors="surrogatepass")).hexdigest()

    def _path(self, owner: str, voice_id: str) -> Path:
        if not _ID.fullmatch(voice_id):
            raise _no_such_voice()
        return self._folder(owner) / f"{voice_id}.json"


def _no_such_voice() -> NotFound:
    return NotFound(
        "You have no such voice: it may have expired or been deleted. Choose another, or record it again.",
        param="voice",
        code="voice_not_found",
    )


def _entry(path: Path) -> Entry | None:
    try:
        stat = path.stat()
        return _read_entry(path, stat.st_ino, stat.st_mtime_ns)
    except FileNotFoundError:
        return None


@lru_cache(maxsize=8192)
def _read_entry(path: Path, *_version: int) -> Entry | None:
    """Read a voice's entry. It is cached because the page lists voices every few seconds, and a file is nearly 1 MB."""
    try:
        voice = from_file(path.read_bytes())
    except BadInput as error:
        log.warning("%s is left as it is and not listed: %s", path, error.message)
        return None
    return Entry(path.stem, voice.name, voice.reference.digest, voice.created, voice.expires)
