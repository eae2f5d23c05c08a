"""Finds the owner's documents, checks their limits, and parses each into passages, cached by content."""

import hashlib
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from backend.config.showcase import Correction
from backend.documents.cache import cached
from backend.documents.content import Content
from backend.documents.corrections import corrected
from backend.documents.kinds import KINDS, NAMES
from backend.documents.limits import MOST_PASSAGES, TOO_MANY, check_contents, check_size
from backend.documents.passages import Passage, with_titles
from backend.documents.read.saved_page import saved_style_sheets
from backend.engines.process import our_module, run_to_its_end
from backend.errors import SetupError
from backend.text.languages import likeliest_language

_MAX_FILES = 200
_READ_TIMEOUT_SECONDS = 300
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
# Part of the cache key, so that a change to the parsing code invalidates the cache.
_PARSER_HASH = hashlib.sha256(
    b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))
).digest()


@dataclass(frozen=True)
class Documents:
    passages: tuple[tuple[Passage, ...], ...] = ()  # of each file
    left_out: tuple[str, ...] = ()  # a warning for each file of another kind
    files: tuple[Path, ...] = ()
    cache_entries: tuple[str, ...] = ()  # of each file
    sizes: tuple[int, ...] = ()  # in bytes
    warnings_by_file: dict[Path, tuple[str, ...]] = field(default_factory=dict)
    languages: dict[str, str] = field(default_factory=dict)  # by file name
    as_read: tuple[tuple[Passage, ...], ...] = ()  # of each file, before the owner's corrections


def read_documents(paths: Sequence[Path], corrections: Sequence[Correction] = ()) -> Documents:
    files, left_out = find_files(paths)
    as_read, passages, entries, languages = [], [], [], {}
    warnings: dict[Path, tuple[str, ...]] = {}
    for file in files:
        entries.append((folder := _read(file)).name)
        content, languages[file.name] = _content(folder)
        in_force = corrected(content, corrections)
        as_read.append(content.passages)
        passages.append(in_force.passages)
        warnings[file] = in_force.warnings
        if languages[file.name] != "en":
            warnings[file] += ("It is not in English, so it is searched less well. Rehearse its questions.",)
        if sum(map(len, passages)) > MOST_PASSAGES:
            raise SetupError(f"With {file}, the documents have {TOO_MANY}.")
    if files and not any(passages):
        raise SetupError("Every passage would be left out. Remove the document, or put a passage back.")
    return Documents(
        with_titles(passages),
        tuple(left_out),
        tuple(files),
        tuple(entries),
        tuple(file.stat().st_size for file in files),
        warnings,
        languages,
        tuple(as_read),
    )


@lru_cache(_MAX_FILES + 1)
def _content(entry: Path) -> tuple[Content, str]:
    """Returns what was read from a file, and its language. An entry's name changes with the file."""
    content = Content.from_json((entry / "content.json").read_bytes())
    return content, likeliest_language(" ".join(passage.own for passage in content.passages[:50]), "en")


def find_files(paths: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """Return the documents under these paths, and a warning for each file of an unsupported kind."""
    files, warnings = [], []
    for path in paths:
        found = sorted(file for file in path.rglob("*") if _is_visible(file, path)) if path.is_dir() else [path]
        files += (readable := [file for file in found if _is_a_document(file, path)])
        if not readable:
            raise SetupError(
                f"{path} {'has no file that is' if path.is_dir() else 'is not'} {NAMES}. Export it as one."
            )
        warnings += [f"{file} was left out, {_why_not(file)}." for file in found if file not in readable]
    if len(files := list(dict.fromkeys(files))) > _MAX_FILES:
        raise SetupError(f"There are {len(files)} documents, and the limit is {_MAX_FILES}. Join some, or name fewer.")
    return files, warnings


def _is_a_document(file: Path, named: Path) -> bool:
    kind = KINDS.get(file.suffix.lower())
    return bool(kind) and (kind != "picture" or file == named)


def _why_not(file: Path) -> str:
    return (
        "as a picture is read only if it is named by itself"
        if file.suffix.lower() in KINDS
        else f"as it is not {NAMES}"
    )


def _is_visible(file: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(folder).parts)
    is_hidden |= file.parent != folder and file.parent.name.endswith("_files")  # what a browser saves beside a page
    return file.is_file() and not is_hidden and file.name.lower() not in _SYSTEM_FILES


def _read(file: Path) -> Path:
    def build(folder: Path) -> None:
        check_contents(file)
        command = our_module("backend.documents", str(file), str(folder / "content.json"))
        status, errors = run_to_its_end(command, _READ_TIMEOUT_SECONDS)
        if status:
            raise SetupError(errors.strip().rpartition("\n")[2][:400] or "its reader was ended")

    try:
        check_size(file)
        digest = hashlib.sha256(_PARSER_HASH + ascii(file.name).encode())
        for each in (file, *files_beside(file)):
            digest.update(each.read_bytes())
        return cached(f"document-{digest.hexdigest()[:32]}", file, build)
    except SetupError as error:
        raise SetupError(f"{file} cannot be used: {str(error).rstrip('.')}.") from error
    except OSError as error:
        raise SetupError(f"{file} cannot be read: {error.strerror}.") from error
    except subprocess.TimeoutExpired as error:
        raise SetupError(f"{file} was not read in five minutes. Export it again, or split it.") from error


def files_beside(document: Path) -> list[Path]:
    """Returns the style sheets that a browser saved with a web page. They decide what it shows."""
    return saved_style_sheets(document) if KINDS[document.suffix.lower()] == "HTML" else []
