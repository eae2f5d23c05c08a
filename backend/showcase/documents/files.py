"""Finds the owner's documents, checks their limits, and parses each into passages, cached by content."""

import hashlib
import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from backend.engines.process import our_module
from backend.errors import SetupError
from backend.showcase.documents.cache import cached
from backend.showcase.documents.passages import Passage, with_titles
from backend.text.languages import likeliest_language

SUFFIXES = (".md", ".markdown", ".txt", ".pdf")
_MAX_MB = {".pdf": 50}
_MAX_TEXT_MB = 2
_MAX_FILES, _MAX_PASSAGES = 200, 20_000
_READ_TIMEOUT_SECONDS = 300
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
# Part of the cache key, so that a change to the parsing code invalidates the cache.
_PARSER_HASH = hashlib.sha256(
    b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
).digest()


@dataclass(frozen=True)
class Documents:
    passages: tuple[tuple[Passage, ...], ...] = ()  # of each file
    warnings: tuple[str, ...] = ()  # what was left out
    files: tuple[Path, ...] = ()
    cache_entries: tuple[str, ...] = ()  # of each file


def read_documents(paths: Sequence[Path]) -> Documents:
    files, warnings = find_files(paths)
    passages, entries = [], []
    for file in files:
        entries.append((folder := _read(file)).name)
        content = json.loads((folder / "content.json").read_bytes())
        passages.append(tuple(Passage(**passage) for passage in content["passages"]))
        if pages := ", ".join(map(str, content["scanned_pages"])):
            warnings.append(f"These pages of {file.name} are pictures with no text, and were left out: {pages}.")
        if likeliest_language(" ".join(passage.text for passage in passages[-1][:50]), "en") != "en":
            warnings.append(f"{file.name} is not in English, for which the search is made. Rehearse its questions.")
        if sum(map(len, passages)) > _MAX_PASSAGES:
            raise SetupError(
                f"With {file}, the documents have over {_MAX_PASSAGES:,} sentences and rows, which is the limit. "
                "Keep the parts that visitors ask about."
            )
    return Documents(with_titles(passages), tuple(warnings), tuple(files), tuple(entries))


def find_files(paths: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """Return the documents under these paths, and a warning for each file of an unsupported kind."""
    files, warnings, kinds = [], [], "Markdown (.md), text (.txt) or PDF"
    for path in paths:
        found = sorted(file for file in path.rglob("*") if _is_visible(file, path)) if path.is_dir() else [path]
        files += (readable := [file for file in found if file.suffix.lower() in SUFFIXES])
        if not readable:
            raise SetupError(
                f"{path} {'has no file that is' if path.is_dir() else 'is not'} {kinds}. Export it as one."
            )
        warnings += [f"{file} was left out, as it is not {kinds}." for file in found if file not in readable]
    if len(files := list(dict.fromkeys(files))) > _MAX_FILES:
        raise SetupError(f"There are {len(files)} documents, and the limit is {_MAX_FILES}. Join some, or name fewer.")
    return files, warnings


def _is_visible(file: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(folder).parts)
    return file.is_file() and not is_hidden and file.name.lower() not in _SYSTEM_FILES


def _read(file: Path) -> Path:
    def build(folder: Path) -> None:
        command = our_module("backend.showcase.documents", str(file), str(folder / "content.json"))
        options = {"env": command.variables(), "timeout": _READ_TIMEOUT_SECONDS}
        run = subprocess.run(command.arguments, capture_output=True, text=True, check=False, **options)  # type: ignore[call-overload]
        if run.returncode:
            reason = run.stderr.strip().rpartition("\n")[2][:200] or "its reader was ended"
            raise SetupError(f"{file} cannot be used: {reason}.")

    try:
        most = _MAX_MB.get(file.suffix.lower(), _MAX_TEXT_MB)
        if (size := file.stat().st_size / 2**20) > most:
            raise SetupError(f"{file} has {size:.1f} MB, and the limit is {most}. Split it, or keep a part.")
        digest = hashlib.sha256(_PARSER_HASH + ascii(file.name).encode() + file.read_bytes()).hexdigest()
        return cached(f"document-{digest[:32]}", file, build)
    except OSError as error:
        raise SetupError(f"{file} cannot be read: {error.strerror}.") from error
    except subprocess.TimeoutExpired as error:
        raise SetupError(f"{file} was not read in five minutes. Export it again, or split it.") from error
