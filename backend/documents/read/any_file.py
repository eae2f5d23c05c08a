"""Picks the reader for a file. Imports are deferred, because each kind needs other libraries."""

from collections.abc import Iterable
from pathlib import Path

from backend.documents.blocks import Block
from backend.documents.kinds import KINDS
from backend.documents.read.account import Account
from backend.documents.read.scans import Scans
from backend.errors import SetupError
from backend.text.files import decode_text


def read_blocks(file: Path, account: Account) -> list[Block]:
    kind = KINDS[file.suffix.lower()]
    try:
        return list(_blocks(file, kind, Scans(account)))
    except (SetupError, MemoryError):
        raise
    except Exception as error:  # the libraries' errors share no base class
        raise SetupError(f"it is damaged, needs a password or is no {kind} file. Save it again") from error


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
        case "Excel":
            from backend.documents.read.sheets import workbook_blocks

            return workbook_blocks(file, scans)
        case "CSV":
            from backend.documents.read.sheets import csv_blocks

            return csv_blocks(decode_text(file.read_bytes()), scans.account)
        case "HTML":
            from backend.documents.read.web_page import web_page_blocks

            return web_page_blocks(file, scans.account)
        case "picture":
            return scans.read_file(file.read_bytes(), "the whole file", is_a_page=True)
    from backend.documents.read.markdown import markdown_blocks

    return markdown_blocks(decode_text(file.read_bytes()), scans.account)
