"""Reads a team's table of clips and their true texts."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from backend.errors import BadInput, SetupError
from backend.text.files import decode_text, delimited_rows
from backend.text.languages import language_code

_LARGEST_TABLE = 20 * 2**20


@dataclass(frozen=True)
class Entry:
    name: str  # as the table has it
    file: Path
    text: str
    language: str | None


def read_clip_table(table: Path) -> list[Entry]:
    try:
        if table.stat().st_size > _LARGEST_TABLE:
            raise SetupError("it is over 20 MB. Split it")
        text = decode_text(table.read_bytes()).lstrip("\r\n")
        # Transcripts are full of commas, so the header alone tells the separator.
        marks = "".join(mark for mark in "\t;," if mark in text.partition("\n")[0])[:1] or ","
        rows = [[cell.strip() for cell in row] for row in delimited_rows(text, marks) if "".join(row).strip()]
    except (OSError, SetupError) as error:
        raise SetupError(f"{table} cannot be read: {getattr(error, 'strerror', error)}.") from error
    names = [each.lower() for each in rows[0]] if rows else []
    if "file" not in names or not {"text", "transcript"} & {*names} or len(rows) < 2:
        raise SetupError(
            f'{table} needs a first line that names the columns "file" and "text", and a line for each clip.'
        )
    entries = []
    for row in rows[1:]:
        record = dict(zip(names, row, strict=False))
        if any(row[len(names) :]):
            raise SetupError(f'In {table}, the line of "{record["file"]}" has too many cells. Put its text in quotes.')
        try:
            language = language_code(record.get("language"))
        except BadInput as error:
            raise SetupError(f"In {table}: {error.message}") from error
        name = record.get("file", "")
        entries.append(
            Entry(name, _file(table.parent, name), record.get("text") or record.get("transcript", ""), language)
        )
    return entries


def _file(folder: Path, name: str) -> Path:
    """Finds a clip's file, allowing for Windows' backslashes and a Mac's decomposed accents."""
    forms = (name, *(unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD")))
    return next((folder / each for each in forms if (folder / each).is_file()), folder / name)
