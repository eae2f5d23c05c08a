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

from backend.errors import BadInput, Full, NotFound
from backend.media.data_urls import check_size
from ui.gradio_private import cache_folder

_KEPT_SECONDS = 600
_MOST_BYTES, _MOST_FILES = 2**30, 2000
_LINK_TO_A_FILE = "/gradio_api/file="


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

    async def take(self, path_or_link: str, visitor: str) -> bytes:
        """An upload's bytes. It leaves the cache, whatever becomes of them."""
        if path_or_link.startswith(("http://", "https://")):
            if _LINK_TO_A_FILE not in path_or_link:
                raise BadInput("The booth opens no links. Upload the file itself, or send it as a data: URL.")
            path_or_link = unquote(path_or_link.partition(_LINK_TO_A_FILE)[2])
            is_known = Path(path_or_link) in self._entries
        else:  # Gradio has put it there itself, from a data: URL or for a stock component
            is_known = Path(path_or_link).parent.parent == cache_folder()
        file = Path(path_or_link)
        entry = self._entries.get(file)
        try:
            if not is_known or ".." in file.parts or (entry and entry.owner not in ("", visitor)):
                raise FileNotFoundError(file)
            data = await asyncio.to_thread(file.read_bytes)
        except OSError as error:
            raise NotFound("This upload is not here, or has been used. Upload the file again.") from error
        self._remove(file)
        check_size(data, self._most_bytes_a_file)
        return data

    def may_fetch(self, file: Path, visitor: str) -> bool | None:
        """None for a file that did not come through here."""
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
