"""Picks the reader for a file. Imports are deferred, because each kind needs other libraries."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from backend.documents.blocks import Block
from backend.documents.kinds import KINDS, OFFICE
from backend.documents.marks import with_marks_in_words
from backend.documents.read.scans import Scans
from backend.errors import SetupError
from backend.text.files import decode_text

_MAX_UNPACKED_MB, _MAX_XML_MB, _MAX_PARTS = 300, 30, 5000


def read_blocks(file: Path) -> tuple[list[Block], list[str]]:
    """Returns what a file shows, and warnings that name their page."""
    kind, scans = KINDS[file.suffix.lower()], Scans()
    try:
        if kind in OFFICE:
            _check_archive(file)
        blocks = list(_blocks(file, kind, scans))
    except (SetupError, MemoryError):
        raise
    except Exception as error:  # the libraries' errors share no base class
        raise SetupError(f"it is damaged, needs a password or is no {kind} file. Save it again") from error
    return with_marks_in_words(blocks), scans.warnings


def _blocks(file: Path, kind: str, scans: Scans) -> Iterable[Block]:
    match kind:
        case "PDF":
            from backend.documents.read.pdf import pdf_blocks

            return pdf_blocks(file, scans)
        case "Word":
            from backend.documents.read.word import word_blocks

            return word_blocks(file, scans)
        case "PowerPoint":
            from backend.documents.read.slides import slide_blocks

            return slide_blocks(file, scans)
        case "Excel" | "CSV":
            from backend.documents.read.sheets import csv_blocks, workbook_blocks

            return workbook_blocks(file, scans) if kind == "Excel" else csv_blocks(decode_text(file.read_bytes()))
        case "HTML":
            from backend.documents.read.web_page import web_page_blocks

            return web_page_blocks(decode_text(file.read_bytes()))
        case "picture":
            return scans.read_file(file.read_bytes(), "the whole file")
    from backend.documents.read.markdown import markdown_blocks

    return markdown_blocks(decode_text(file.read_bytes()))


def _check_archive(file: Path) -> None:
    """zipfile unpacks no more than a part's stated size, so those sizes can be trusted."""
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
    xml = sum(part.file_size for part in parts if part.filename.endswith((".xml", ".rels")))
    if (
        len(parts) > _MAX_PARTS
        or xml > _MAX_XML_MB * 2**20
        or sum(p.file_size for p in parts) > _MAX_UNPACKED_MB * 2**20
    ):
        raise SetupError(
            f"it unpacks to more than the limit of {_MAX_PARTS:,} parts, {_MAX_UNPACKED_MB} MB or "
            f"{_MAX_XML_MB} MB of text. Split it"
        )
