"""Turns an owner's file into text. Every one of their text files is decoded here."""

import csv
import io
import re
from collections import Counter

from bs4 import UnicodeDammit

from backend.errors import SetupError


def decode_text(data: bytes) -> str:
    """A byte-order mark decides. Without one, valid UTF-8 is UTF-8, and anything else is what Windows saves."""
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise SetupError("it is not text. Save it as UTF-8")
    return text


def delimited_rows(text: str, marks: str = ",;\t") -> list[list[str]]:
    """Reads CSV with whichever mark gives most lines the same number of cells, or the one in Excel's `sep=` line."""
    if named := re.match(r'"?sep=(.)"?\r?\n', text):
        marks, text = named[1], text[named.end() :]

    def regularity(rows: list[list[str]]) -> tuple[int, int]:
        counts = Counter(len(row) for row in rows if len(row) > 1)
        return max(((lines, cells) for cells, lines in counts.items()), default=(0, 0))

    try:
        return max((list(csv.reader(io.StringIO(text, newline=""), delimiter=mark)) for mark in marks), key=regularity)
    except csv.Error as error:
        raise SetupError(f"it is not CSV ({error}). Save it again") from error
