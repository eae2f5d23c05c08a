"""Reads Excel workbooks and CSV files. A cell is read as it is displayed, and what is hidden is left out."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence, Set
from itertools import groupby, product
from pathlib import Path
from typing import Any

import openpyxl
from lxml import etree

from backend.documents.blocks import Block, Heading, Table, placed
from backend.documents.limits import MOST_CELLS
from backend.documents.lines import blocks_of
from backend.documents.read.account import Account
from backend.documents.read.colours import WHITE
from backend.documents.read.drawings import Drawings, Theme, paper_of
from backend.documents.read.package import Part, is_on, plain_text
from backend.documents.read.scans import Scans
from backend.documents.read.sheet_cells import Cells
from backend.errors import SetupError
from backend.text.files import delimited_rows

_UNNAMED_SHEET = re.compile(r"(?i)(sheet|tabelle|feuil|hoja|foglio|planilha|chart) ?\d*")
_ROWS_OF_A_HEADER = 4
_NARROWEST, _LOWEST = 0.7, 3  # in letters and in points; a column or a row below that shows nothing
_STRICT = {
    b"purl.oclc.org/ooxml/%b/%b" % names: b"schemas.openxmlformats.org/%b/2006/%b" % names
    for names in ((b"spreadsheetml", b"main"), (b"officeDocument", b"relationships"))
}


def csv_blocks(text: str, account: Account) -> list[Block]:
    rows = [[cell.strip() for cell in row] for row in delimited_rows(text)]
    account.expect("the file", re.sub(r'^"?sep=.', "", text).splitlines())
    first = next((at for at, row in enumerate(rows) if sum(map(bool, row)) > 1), 0)
    is_a_header = rows and len(rows[first]) > 2 and not re.search(r"\d", "".join(rows[first]))  # as is usual in CSV
    return placed(_tables(rows, {first} if is_a_header else set()), "the file")


def workbook_blocks(file: Path, scans: Scans) -> Iterator[Block]:
    book, account = Part.main_of(file), scans.account
    with warnings.catch_warnings(action="ignore"):  # of what it would not save again
        loaded = openpyxl.load_workbook(_for_openpyxl(file), data_only=True, rich_text=True, keep_links=False)
    strings = [" ".join(plain_text(each)) for each in _without_phonetics(book.xml_of("sharedStrings"))]
    for listed in book.xml.xpath("sheets/sheet[not(@state) or @state='visible']"):
        part, name = book.related[listed.get("rid")], listed.get("name")
        place, blocks = f"sheet {name}", list[Block]()
        if part.kind == "worksheet":
            _count(part, strings, account, place)
            blocks += _cells(
                loaded[name],
                _covered(part, book.theme),
                Cells(loaded[name], book.theme, account, place),
                account,
                place,
            )
        for drawing in part.of_kind("drawing"):
            account.expect(place, (text for each in drawing.with_its_content() for text in plain_text(each.xml)))
            blocks += _drawn(Drawings(drawing, book.theme, scans, place))
        yield from placed([Heading("" if _UNNAMED_SHEET.fullmatch(name) or not blocks else name, 2), *blocks], place)


def _for_openpyxl(file: Path) -> io.BytesIO:
    """Rewrites a workbook for openpyxl, which reads no strict files and fails on some drawings and pivot tables."""
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        for name in (each for each in source.namelist() if each.endswith((".xml", ".rels"))):
            data = source.read(name)
            for strict, usual in _STRICT.items():
                data = data.replace(strict, usual)
            unread = rb"<Relationship [^<>]*/(?:drawing|pivotTable|comments|vmlDrawing)\"[^<>]*>|<legacyDrawing [^<>]*>"
            target.writestr(name, re.sub(unread, b"", data))
    return copy


def _without_phonetics(strings: Any) -> Any:
    etree.strip_elements(strings, "rPh")
    return strings


def _count(sheet: Part, strings: Sequence[str], account: Account, place: str) -> None:
    """Counts the text of a sheet's cells without openpyxl, which also does not tell a formula with no result."""
    for _, cell in etree.iterparse(io.BytesIO(sheet.data), tag="{*}c", resolve_entities=False):
        value, kind = cell.findtext("{*}v"), cell.get("t")
        if kind == "e" or (not value and kind != "str" and cell.find("{*}f") is not None):
            account.leave_out("a formula has no result; open the file in Excel and save it", place)
        elif kind in ("s", "str", "inlineStr"):
            account.expect(
                place,
                [
                    strings[int(value)]
                    if kind == "s" and value
                    else value or "".join(each.text or "" for each in cell.iter("{*}t"))
                ],
            )
        cell.clear()


def _covered(sheet: Part, theme: Theme) -> list[tuple[range, range]]:
    """Returns the rows and columns under each shape that has a solid fill."""
    anchors = (each for drawing in sheet.of_kind("drawing") for each in drawing.xml.xpath("twoCellAnchor[sp]"))
    return [(_between(each, "row"), _between(each, "col")) for each in anchors if any(paper_of(each.find("sp"), theme))]


def _between(anchor: Any, axis: str) -> range:
    starts_within = int(anchor.findtext(f"from/{axis}Off")) > 0
    return range(int(anchor.findtext(f"from/{axis}")) + 1 + starts_within, int(anchor.findtext(f"to/{axis}")) + 1)


def _cells(
    sheet: Any, covered: list[tuple[range, range]], cells: Cells, account: Account, place: str
) -> Iterator[Block]:
    filled = {at: cell for at, cell in sheet._cells.items() if cell.value is not None and cell.data_type != "e"}
    narrow = [each for each in sheet.column_dimensions.values() if each.hidden or each.width < _NARROWEST]
    hidden_columns = {at for each in narrow for at in range(each.min or 0, (each.max or 0) + 1)}
    hidden_rows = {
        at
        for at, each in sheet.row_dimensions.items()
        if each.hidden or (each.height or _LOWEST) < _LOWEST or each.height == 0
    }
    shown = {at: cells.shown(cell) for at, cell in filled.items()}
    for (row, column), text in shown.items():
        if row in hidden_rows or column in hidden_columns or any(row in a and column in b for a, b in covered):
            shown[row, column] = account.shown(text, False, place)
    plain = {row for (row, column), cell in filled.items() if shown[row, column] and not cells.is_marked(cell)}
    # One empty row or column stands for any number of them, so a stray cell far away costs nothing.
    rows, columns = (
        sorted({near for at in shown if shown[at] for near in (at[axis], at[axis] + 1)} - hidden)
        for axis, hidden in enumerate((hidden_rows, hidden_columns))
    )
    rows, columns = _with_gaps(rows, hidden_rows), _with_gaps(columns, hidden_columns)
    if len(rows) * len(columns) > 5 * MOST_CELLS:
        raise SetupError(f"its {place} spans over {5 * MOST_CELLS:,} cells, which is the limit. Keep a part")
    in_rows, in_columns = set(rows), set(columns)
    for merged in sheet.merged_cells.ranges:
        if text := shown.get((merged.min_row, merged.min_col), ""):
            its_rows, its_columns = (
                range(merged.min_row, min(merged.max_row, rows[-1]) + 1),
                range(merged.min_col, min(merged.max_col, columns[-1]) + 1),
            )
            shown |= dict.fromkeys(product(in_rows.intersection(its_rows), in_columns.intersection(its_columns)), text)
    grid = [[shown.get((row, column), "") for column in columns] for row in rows]
    yield from _tables(grid, {at for at, row in enumerate(rows) if row not in plain})


def _with_gaps(places: list[int], hidden: Set[int]) -> list[int]:
    """Returns the visible rows or columns, keeping each empty one that separates two tables."""
    after_hidden = {at + 1 for at in hidden if places and places[0] < at < places[-1]} - hidden
    return sorted({*places, *after_hidden})


def _drawn(drawings: Drawings) -> Iterator[Block]:
    for shape in drawings.part.xml.iter("sp", "pic", "graphicFrame"):
        if any(map(is_on, shape.xpath("*/cNvPr/@hidden"))):
            drawings.account.excuse(" ".join(plain_text(shape)))
        elif (body := shape.find("txBody")) is not None:
            yield from blocks_of(drawings.lines(body, paper_of(shape, drawings.theme) or [WHITE, None]))
        else:
            yield from drawings.graphic(shape)


def _tables(rows: Sequence[Sequence[str]], marked: Set[int]) -> Iterator[Table]:
    """Parts tables that stand side by side. Each goes on down its own columns, through any empty rows."""
    tables: list[tuple[set[int], dict[int, range]]] = []  # the columns of its last band, and of each of its rows
    bands = [list(group) for is_filled, group in groupby(range(len(rows)), lambda at: any(rows[at])) if is_filled]
    for band, below in zip(bands, [*bands[1:], []], strict=True) if bands else ():
        # A header may have an empty row under it, and is then parted as the rows below it are.
        is_a_header = len(band) <= _ROWS_OF_A_HEADER and not any(cell[:1].isdigit() for at in band for cell in rows[at])
        for span in _side_by_side([rows[at] for at in ([*band, *below] if is_a_header else band)]):
            above = [each for each in tables if each[0] & {*span}]
            if not above or band[0] in above[0][1]:
                tables.append((set(), {}))
                above = tables[-1:]
            for columns, _ in above:
                columns.clear()
            above[0][0].update(span)
            above[0][1].update(dict.fromkeys(band, span))
    for _, spans in tables:
        places = range(min(spans), max(spans) + 1)
        cells = (
            tuple(cell if column in spans.get(at, ()) else "" for column, cell in enumerate(rows[at])) for at in places
        )
        yield Table(tuple(cells), frozenset(at - places[0] for at in places if at in marked))


def _side_by_side(band: list[Sequence[str]]) -> list[range]:
    """Splits tables at an empty column, if the part on its right has row names of its own or is in other rows."""

    def rows_of(columns: Sequence[int]) -> set[int]:
        return {at for at, row in enumerate(band) if any(row[columns[0] : columns[-1] + 1])}

    spans: list[range] = []
    for is_filled, group in groupby(range(max(map(len, band))), lambda at: bool(rows_of([at]))):
        if not is_filled:
            continue
        columns = list(group)
        texts = [band[at][columns[0]] for at in rows_of(columns[:1])]
        has_names = sum(text[0].isalpha() for text in texts) > len(texts) / 2 and len(band) > 1
        is_a_table = len(columns) > 1 or max(len(text.split()) for text in texts) > 4
        own, left = rows_of(columns), rows_of(spans[-1]) if spans else set()
        is_apart = is_a_table and spans and len(spans[-1]) > 1 and (has_names or len(own & left) < len(own | left) / 2)
        spans.append(range(columns[0] if is_apart or not spans else spans.pop().start, columns[-1] + 1))
    return spans
