"""Turns an owner's file into text. Every one of their text files is decoded here."""

import csv
import io
import re
from collections import Counter

from bs4 import UnicodeDammit

from backend.errors import SetupError

_QUOTED_CELL = re.compile(r'"(?:[^"\t]|"")*+"(?![^\t\r\n])')


def decode_text(data: bytes) -> str:
    """Decodes a file by its byte-order mark. Without one it is UTF-8 if that is valid, and else what Windows saves."""
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise SetupError("it is not text. Save it as UTF-8")
    return text


def delimited_rows(text: str, marks: str = "\t;,") -> list[list[str]]:
    """Reads CSV with whichever mark gives most lines the same number of cells, or the one in Excel's `sep=` line."""
    if named := re.match(r'"?sep=(.)"?\r?\n', text):
        marks, text = named[1], text[named.end() :]
    try:
        readings = {mark: _rows(text, mark) for mark in marks}
    except csv.Error as error:
        raise SetupError(f"it is not CSV ({error}). Save it again") from error
    scores = {mark: _regularity(rows) for mark, rows in readings.items()}
    best = [mark for mark in marks if scores[mark] == max(scores.values())]
    if {*best} == {";", ","} and scores[";"][0]:
        body = text.partition("\n")[2]
        if re.search(r"(?<!\d),(?! )|,(?![\d ])", body):  # those are neither decimal commas nor a sentence's
            raise SetupError(
                "semicolons and commas both split it evenly, so its columns are in doubt. Add a first line "
                '"sep=;" or "sep=,", or save it from Excel as a workbook'
            )
    return readings[";" if {*best} == {";", ","} else best[0]]


def _rows(text: str, mark: str) -> list[list[str]]:
    """Parses rows with one separator.

    Quotation marks are taken as text where a script, not a spreadsheet, wrote them.
    """
    opened = re.finditer(r'(?m)(?:^|(?<=\t))"', text) if mark == "\t" else ()
    is_quoted = all(_QUOTED_CELL.match(text, each.start()) for each in opened)
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=mark, quotechar='"' if is_quoted else None))


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """Scores how well a separator fits. A wrong one leaves the quotation marks round a cell in place."""
    counts = Counter(len(row) for row in rows if len(row) > 1)
    return max(counts.values(), default=0), -sum(len(re.findall(r'[,;]"|"[,;]', cell)) for row in rows for cell in row)
