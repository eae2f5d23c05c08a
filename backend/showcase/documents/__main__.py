"""Reads one document into a JSON file: python -m backend.showcase.documents FILE TARGET.

It has a process of its own, because a PDF can take a parser any amount of time and memory.
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from backend.errors import SetupError
from backend.showcase.documents.markdown import markdown_blocks
from backend.showcase.documents.passages import cut_passages
from backend.showcase.documents.text_files import read_text


def read(file: Path) -> dict[str, object]:
    scanned: list[int] = []
    if file.suffix.lower() == ".pdf":
        from pdfplumber.utils.exceptions import MalformedPDFException, PdfminerException

        from backend.showcase.documents.pdf import pdf_blocks

        try:
            blocks, scanned = pdf_blocks(file)
        except (PdfminerException, MalformedPDFException) as error:
            raise SetupError("it is damaged, needs a password or is no PDF. Export it again") from error
    else:
        blocks = markdown_blocks(read_text(file))
    if not (passages := cut_passages(blocks, file.name)):
        raise SetupError("it is a scan, with no text. Run it through OCR first" if scanned else "it has no text")
    return {"passages": list(map(asdict, passages)), "scanned_pages": scanned}


if __name__ == "__main__":
    try:
        Path(sys.argv[2]).write_text(json.dumps(read(Path(sys.argv[1]))), "utf-8")
    except SetupError as refusal:
        sys.exit(str(refusal))
