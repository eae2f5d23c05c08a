"""The files in Gradio's cache. Each is one visitor's, and stays only until it has been admitted or fetched.

Gradio's own routes would keep an upload for ever, under a name that anyone with the same file can work out.
"""

import asyncio
import secrets
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from backend.errors import BadInput, BoothError, Full, NotFound
from backend.media.data_urls import check_size, from_data_url
from ui.gradio_private import cache_folder

_KEPT_SECONDS = 600
_MOST_BYTES, _MOST_FILES = 2**30, 2000
_LINK_TO_A_FILE = "/gradio_api/file="
_LONGEST_LINK = 4096


@dataclass(frozen=True)
class _Entry:
    owner: str  # empty for a client that has not said who it is, for which the file's random name is the proof
    is_upload: bool
    size: int
    expires: float


class Files:
    def __init__(self, most_bytes_a_file: int) -> None:
        self._most_bytes_a_file = most_bytes_a_file
        self._entries: dict[Path, _Entry] = {}

    async def add(self, owner: str, name: str, data: bytes, is_upload: bool) -> Path:
        if len(self._entries) >= _MOST_FILES or len(data) + sum(e.size for e in self._entries.values()) > _MOST_BYTES:
            raise Full("The booth holds too many files just now. Try again in a few minutes.")
        file = cache_folder() / secrets.token_hex(20) / name
        self._entries[file] = _Entry(owner, is_upload, len(data), time.monotonic() + _KEPT_SECONDS)
        file.parent.mkdir(mode=0o700, parents=True)
        await asyncio.to_thread(file.write_bytes, data)
        return file

    async def take(self, path: str, visitor: str) -> bytes:
        """An upload's bytes. It leaves the cache, whatever becomes of them.

        `path` may also be the copy that a stock component has made, so it must never be a string from a client.
        """
        file = Path(path)
        is_a_copy = file not in self._entries and file.parent.parent == cache_folder() and ".." not in file.parts
        if not (is_a_copy or self.is_upload_of(file, visitor)):
            raise refusal_of(path)
        try:
            data = await asyncio.to_thread(file.read_bytes)
        except OSError as error:
            raise refusal_of(path) from error
        finally:
            self._remove(file)
        check_size(data, self._most_bytes_a_file)
        return data

    async def read(self, given: str, visitor: str, param: str) -> bytes:
        """The bytes of what a client gave as a file: a data: URL, or the path of its upload, or the link to that."""
        if given[:5].lower() == "data:":
            check_size(data := await asyncio.to_thread(from_data_url, given, param), self._most_bytes_a_file)
            return data
        if not self.is_upload_of(file := _file_named(given), visitor):
            raise refusal_of(given)
        return await self.take(str(file), visitor)

    def discard(self, given: str, visitor: str) -> None:
        if self.is_upload_of(file := _file_named(given), visitor):
            self._remove(file)

    def is_upload_of(self, file: Path, visitor: str) -> bool:
        entry = self._entries.get(file)
        return entry is not None and entry.is_upload and entry.owner in ("", visitor)

    def may_fetch(self, file: Path, visitor: str) -> bool | None:
        """Whether this visitor may fetch the file, or None if it is not one of ours."""
        if (entry := self._entries.get(file)) is None:
            return None
        return entry.owner == visitor if entry.owner else not entry.is_upload

    def sweep(self, erased: str | None = None, everything: bool = False) -> None:
        for file, entry in list(self._entries.items()):
            if everything or entry.owner == erased or entry.expires < time.monotonic():
                self._remove(file)

    def _remove(self, file: Path) -> None:
        self._entries.pop(file, None)
        shutil.rmtree(file.parent, ignore_errors=True)


def refusal_of(given: str) -> BoothError:
    """Why this visitor cannot use the file. Another's file is refused like a missing one."""
    if given.startswith(("http://", "https://")) and _LINK_TO_A_FILE not in given:
        return BadInput("The booth opens no links. Upload the file itself, or send it as a data: URL.")
    return NotFound("This upload is not here, or has been used. Upload the file again.")


def _file_named(given: str) -> Path:
    _, is_link, path = given[:_LONGEST_LINK].partition(_LINK_TO_A_FILE)
    return Path(unquote(path) if is_link else given[:_LONGEST_LINK])
