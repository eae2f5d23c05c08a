"""Reads a text file in any encoding that editors and spreadsheets commonly save."""

from pathlib import Path

from charset_normalizer import from_bytes

from backend.errors import SetupError


def read_text(file: Path) -> str:
    text = from_bytes(file.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None or "\0" in str(text):
        raise SetupError("it is not text. Save it as UTF-8")
    return str(text)
