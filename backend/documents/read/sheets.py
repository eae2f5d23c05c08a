"""Reads Excel workbooks and CSV files. A cell is read as it is displayed, and what is hidden is left out."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import ironcalc
import openpyxl
from openpyxl.cell.rich_text import CellRichText
from openpyxl.utils.datetime import to_excel

from backend.documents.blocks import Block, Heading, Paragraph, seems_to_have_a_header, table_of
from backend.documents.read.html import RAISED
from backend.documents.read.scans import Scans
from backend.errors import SetupError
from backend.text.files import delimited_rows

_MAX_CELLS = 200_000
_SCRATCH = ironcalc.create("formats", "en", "UTC", "en")
_UNNAMED_SHEET = re.compile(r"(?i)(sheet|tabelle|feuil|hoja|foglio|planilha) ?\d*")
_PLAIN_DATES = {
    "mm-dd-yy": "d mmmm yyyy"
}  # Excel shows this one in the reader's own order, which the file does not say


def csv_blocks(text: str) -> Iterator[Block]:
    return _tables([[" ".join(cell.split()) for cell in row] for row in delimited_rows(text)])


def workbook_blocks(file: Path, scans: Scans) -> Iterator[Block]:
    data = file.read_bytes()
    values, formulas = (openpyxl.load_workbook(io.BytesIO(data), data_only=it, rich_text=True) for it in (True, False))
    for sheet in (each for each in values.worksheets if each.sheet_state == "visible"):
        cells = {place: cell for place, cell in sheet._cells.items() if cell.value is not None}  # not a million blanks
        shown = {place: _as_displayed(cell) for place, cell in cells.items()}
        for place, cell in formulas[sheet.title]._cells.items():
            if cell.data_type == "f" and (place not in cells or cells[place].data_type == "e"):
                scans.leave_out("a formula has no result; open the file in Excel and save it", f"sheet {sheet.title}")
        last_row, last_column = (max(each) for each in zip((0, 0), *shown, strict=True))
        if last_row * last_column > _MAX_CELLS:
            raise SetupError(f"its sheet {sheet.title} has over {_MAX_CELLS:,} cells, which is the limit. Keep a part")
        for merged in sheet.merged_cells.ranges:
            for row in range(merged.min_row, min(merged.max_row, last_row) + 1):
                for column in range(merged.min_col, min(merged.max_col, last_column) + 1):
                    shown[row, column] = shown.get((merged.min_row, merged.min_col), "")
        hidden = [range(each.min or 0, (each.max or 0) + 1) for each in sheet.column_dimensions.values() if each.hidden]
        columns = [at for at in range(1, last_column + 1) if not any(at in each for each in hidden)]
        rows = [at for at in range(1, last_row + 1) if not sheet.row_dimensions[at].hidden]
        yield Heading("" if _UNNAMED_SHEET.fullmatch(sheet.title) else sheet.title, 2)
        yield from _tables([[shown.get((row, column), "") for column in columns] for row in rows])
        for image in sheet._images:
            yield from scans.read_file(image._data(), f"sheet {sheet.title}")


def _as_displayed(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "e" or (cell.font.strike and not isinstance(value, CellRichText)):
        return ""
    if isinstance(value, CellRichText):
        runs = ((str(run), getattr(run, "font", cell.font)) for run in value)
        value = "".join(
            text.translate(RAISED) if font.vertAlign == "superscript" else text
            for text, font in runs
            if not font.strike
        )
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, str):
        value = formatted(to_excel(value) if cell.is_date else value, cell.number_format)
    return re.sub(r"^([$€£¥]) ", r"\1", " ".join(value.split()))


def formatted(number: float, code: str) -> str:
    """Applies a number format with IronCalc, which knows no fractions, locales or currency codes."""
    code = re.sub(
        r"\[\$([^\]-]*)[^\]]*\]", lambda found: f'"{found[1]}"' if found[1] else "", _PLAIN_DATES.get(code, code)
    )
    code = re.sub(r'"[^"]*"|\\?([£€¥])', lambda found: f'"{found[1]}"' if found[1] else found[0], code)
    plain = f"{number:.15g}"
    if code in ("General", "@") or "?/" in code:
        return plain
    # It would round 2.25 down and show 14:24 as 14:23, so the number is nudged.
    _SCRATCH.update_cell_with_number(0, 1, 1, number * (1 + 1e-14) + math.copysign(1e-9, number) * bool(number))
    style = _SCRATCH.get_cell_style(0, 1, 1)
    style["num_fmt"] = code.replace("General", re.sub(r"\d", "0", re.sub(r"^[-\d]+", "0", plain)))
    _SCRATCH.set_cell_style(0, 1, 1, style)
    shown: str = _SCRATCH.get_formatted_cell_value(0, 1, 1)
    return plain if shown.startswith("#") else shown


def _tables(rows: Sequence[Sequence[str]]) -> Iterator[Block]:
    """Empty rows and columns part a sheet's tables. One that only spaces a table's rows does not."""
    header: Sequence[str] = ()
    last: Sequence[str] = ()
    for is_filled, group in groupby(rows, any):
        band = list(group)
        if not is_filled:
            continue
        notes: list[Block] = []
        while band and len({*filter(None, band[-1])}) == 1 and len(next(filter(None, band[-1])).split()) > 3:
            notes.insert(0, Paragraph(next(filter(None, band.pop()))))
        first = next((row for row in band if len({*filter(None, row)}) > 1), ())
        goes_on = header and first is band[0] and list(map(bool, first)) == list(map(bool, header)) if band else False
        if goes_on and _forms(first) == _forms(last) != "":
            band = [header, *band]
        elif first:
            header = (
                first
                if seems_to_have_a_header(tuple(tuple(filter(None, row)) for row in band[band.index(first) :]))
                else ()
            )
        last = band[-1] if band else last
        for part in _side_by_side(band):
            if len({cell for row in part for cell in row if cell}) == 1 and not notes:
                yield Heading(next(cell for row in part for cell in row if cell), 3)
            else:
                yield from table_of(part)
        yield from notes


def _forms(row: Sequence[str]) -> str:
    """The form of its first figure, such as "£0"."""
    return next((re.sub(r"\d[\d.,]*", "0", cell) for cell in row[1:] if re.search(r"\d", cell)), "")


def _side_by_side(band: list[Sequence[str]]) -> list[list[Sequence[str]]]:
    width = max(map(len, band), default=0)
    runs = groupby(range(width), lambda at: any(at < len(row) and row[at] for row in band))
    spans = [list(columns) for is_filled, columns in runs if is_filled]
    if not all(len(span) > 1 for span in spans):
        return [band]
    return [[row[span[0] : span[-1] + 1] for row in band] for span in spans]
