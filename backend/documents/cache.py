"""Caches documents' passages and embeddings. Only those of their current versions are kept."""

import os
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from backend.hub.files import derived, derived_folder

_SOURCE = "source"  # in each entry, the path of the document that it was last used for


def cached(name: str, document: Path, build: Callable[[Path], None]) -> Path:
    """Return a cache entry's folder, calling `build` to fill it if it is new."""

    def name_the_source(folder: Path) -> None:
        (folder / _SOURCE).write_bytes(bytes(document.absolute()))

    def build_and_name(folder: Path) -> None:
        build(folder)
        name_the_source(folder)

    folder = derived(name, build_and_name)
    with suppress(OSError):  # a full or read-only cache still serves
        if _source(folder) != document.absolute():
            name_the_source(folder)
    return folder


def entries_of(document: Path) -> list[Path]:
    """Returns the entries of embeddings that were last used for a document of this name, in any version."""
    entries = derived_folder("any").parent.glob("vectors-*")
    return [each for each in entries if (_source(each) or Path()).name == document.name]


def prune(documents: Collection[Path], in_use: Collection[str]) -> None:
    """Removes the entries of earlier versions of these documents, and of any document that is gone."""
    current, root = {document.absolute() for document in documents}, derived_folder("document").parent
    for folder in (*root.glob("document-*"), *root.glob("vectors-*")):
        source = _source(folder)
        if folder.name not in in_use and (source is None or source in current or not os.access(source, os.F_OK)):
            shutil.rmtree(folder, ignore_errors=True)


def _source(folder: Path) -> Path | None:
    try:
        return Path(os.fsdecode((folder / _SOURCE).read_bytes()))
    except OSError:
        return None
