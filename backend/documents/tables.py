"""Tells a table's headers, bands and notes from its rows, by the forms of their cells and by what is set apart.

A row gets labels only from a header that is certain.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice, pairwise

from backend.documents.blocks import Block, Items, Paragraph, Table

TICK, CROSS = re.compile(r"(?i)yes|[✓✔✅☑☒●•]\W*"), re.compile(r"(?i)no|[✗✘❌✕✖🗶×☐]\W*")
PRICE = re.compile(r"[$€£¥] ?\d|\d ?[$€£¥]")
_FIGURE = re.compile(r"(?i)(?:from |up to |approx\.? |ca\.? |[a-z]{3} (?=[\d.,]+$))?[^\w\s]{0,3} ?\d")
_PERIOD = re.compile(r"(?i)\D{0,10}(?:19|20)\d\d\D{0,12}(?:\d\d)?|\d\d?[-/. ]\w{1,9}[-/. ]\d{2,4}|\d{4}-\d\d-\d\d")
_NO_FIGURE = re.compile(r"(?i)\W*|n/?a|poa|tb[acd]|free|none|included|unlimited|sold out|call|ask|.*\b(?:request|us)")
_UNIT = re.compile(r"[(\[]?(?:in )?([$€£¥%]|EUR|USD|GBP|[µa-zA-Z°]{1,3}[²³]?(?:/\w+)?|[a-z]+s)[)\]]?")
_COLUMN_NAME = re.compile(r"(?i)^(?:price|cost|fee|value|meaning|description|details?|answer|hours|quantity)\b\D*$")
_NAMES_A_THING = re.compile(r"(?i)(?:\w+ )?(?:model|product|item|name|plan|part|service|article)s?")
_ROWS_LOOKED_AT, _MAX_HEADER_ROWS, _WORDS_OF_A_BAND = 12, 3, 8


@dataclass(frozen=True)
class Row:
    name: str
    cells: tuple[tuple[str, str], ...]  # each with its label
    band: str = ""  # the row across the table that it stands under


@dataclass(frozen=True)
class Rows:
    """The rows under one header."""

    rows: list[Row] = field(default_factory=list)
    kind: str = ""  # the label of their names
    is_in_doubt: bool = False  # its first row may be a header, so none has labels
    page: int | None = None
    place: str = ""


@dataclass(frozen=True)
class _Line:
    cells: tuple[str, ...]
    is_marked: bool
    follows_a_gap: bool

    @property
    def alone(self) -> str:
        """Its text, if it has only one, in a cell or merged across several."""
        texts = [each for each in self.cells if each]
        is_one = len(texts) == 1 or (len({*texts}) == 1 and self.cells[0] and re.search(r"[^\W\d]{2}", texts[0]))
        return texts[0] if is_one else ""

    @property
    def figures(self) -> set[int]:
        return {at for at, cell in enumerate(self.cells) if _is_a_figure(cell)}


def understood(table: Table) -> Iterator[Block | Rows]:
    table = replace(table, is_ragged=table.is_ragged or any(map(_is_unevenly_stacked, table.rows)))
    lines = _lines(table)
    if (
        len(lines) > 2
        and len(lines[0].cells) == 1
        and lines[0].is_marked
        and not any(each.is_marked for each in lines[1:])
    ):
        yield Paragraph(f"{lines[0].alone.rstrip(':')}:", page=table.page, place=table.place)
        yield Items(tuple(each.alone for each in lines[1:]), False, page=table.page, place=table.place)
        return
    header, body, band = list[_Line](), list[tuple[_Line, str]](), ""
    bands_are_marked = any(each.alone and each.is_marked for each in lines[1:-1])

    def flushed() -> Iterator[Block | Rows]:
        if body:
            yield _rows(header, body, table)
        elif header:
            yield Paragraph(_as_a_line(header), page=table.page, place=table.place)
        body.clear()

    at = 0
    while at < len(lines):
        line, after = lines[at], lines[at + 1 : at + 1 + _ROWS_LOOKED_AT]
        is_new = not (header or body)
        leads_rows = (
            after and not after[0].alone and not (after[0].follows_a_gap and not line.follows_a_gap and not is_new)
        )
        heads_one_column = is_new and len(line.cells) == 2 and not line.cells[0]
        if (text := line.alone) and not heads_one_column:
            is_short = len(text.split()) <= _WORDS_OF_A_BAND and not text.endswith((".", "!"))
            is_a_thing = header and line.cells[0] and not (line.is_marked or line.follows_a_gap) and bands_are_marked
            if header and body and not line.cells[0] and not (line.is_marked or line.follows_a_gap):
                body.append((line, band))  # a value under a merged name
            elif leads_rows and not is_new and not is_a_thing and not _header_in(after, body, table, at):
                band = text.rstrip(":. ")
            elif is_a_thing or (is_short and body and not line.follows_a_gap and not leads_rows):
                body.append((line, band))
            else:
                yield from flushed()
                header, band = [], ""
                ending = ":" if leads_rows and text[-1] not in ".!?:" else ""
                yield Paragraph(text + ending, page=table.page, place=table.place)
            at += 1
        elif found := _header_in([line, *after], body, table, len(header)):
            yield from flushed()
            header, band, at = found, "", at + len(found)
        else:
            if body and line.follows_a_gap and not _goes_on(line, header, body[-1][0]):
                yield from flushed()
                header, band = [], ""
            body.append((line, band))
            at += 1
    yield from flushed()


def has_a_header(table: Table) -> bool:
    return bool(_header_in(_lines(table)[: 1 + _ROWS_LOOKED_AT], [], table, 0))


def _lines(table: Table) -> list[_Line]:
    width = max(map(len, table.rows), default=0)
    used = [at for at in range(width) if any(at < len(row) and row[at].strip() for row in table.rows)]
    used = [at for at in used if at == used[0] or not all(map(partial(_repeats_its_left, at), table.rows))]
    lines, follows_a_gap = [], False
    for number, row in enumerate(table.rows):
        stacks = [[*filter(None, map(str.strip, row[at].split("\n")))] if at < len(row) else [] for at in used]
        if any(stacks):
            lines += [_Line(cells, number in table.marked, follows_a_gap) for cells in _unstacked(stacks)]
        follows_a_gap = not any(stacks)
    return [replace(each, is_marked=False) for each in lines] if all(each.is_marked for each in lines) else lines


def _repeats_its_left(at: int, row: tuple[str, ...]) -> bool:
    """Whether a cell repeats the one on its left, as a merged cell does."""
    return at >= len(row) or row[at] in ("", row[at - 1])


def _unstacked(stacks: list[list[str]]) -> list[tuple[str, ...]]:
    """Splits a row into several, if its cells have the same number of lines and one of them is all figures."""
    tall = [each for each in stacks if len(each) > 1]
    if len(tall) > 1 and len({*map(len, tall)}) == 1 and any(all(map(_is_a_figure, each)) for each in tall):
        return [tuple(each[at % len(each)] if each else "" for each in stacks) for at in range(len(tall[0]))]
    return [tuple(map(_joined, stacks))]


def _is_unevenly_stacked(row: tuple[str, ...]) -> bool:
    """Whether a list of figures stands beside a list of another length, so that they cannot be paired."""
    stacks = [
        lines for cell in row if cell.count("\n") > 2 and len(lines := [*filter(str.strip, cell.split("\n"))]) > 3
    ]
    has_figures = any(2 * sum(map(_is_a_figure, each)) > len(each) for each in stacks)
    return has_figures and len({*map(len, stacks)}) > 1


def _joined(lines: list[str]) -> str:
    parts = lines[:1]
    for before, line in pairwise(lines):
        goes_on = before[-1] in ".,;:!?" or line[0] == "(" or (line[0].islower() and not before[-1].isdigit())
        parts.append(f" {line}" if goes_on else f"; {line}")
    return " ".join("".join(parts).split())


def _is_a_figure(cell: str) -> bool:
    return bool(_FIGURE.match(cell) or TICK.fullmatch(cell) or (CROSS.fullmatch(cell) and cell != "No."))


def _header_in(lines: Sequence[_Line], body: Sequence[tuple[_Line, str]], table: Table, above: int) -> list[_Line]:
    """Returns the first of these lines, if they are surely a header. `above` is 0 for the table's first."""
    if table.is_ragged or len(lines) < 2 or not _heads(lines[0], lines[1:], body):
        return []
    if above and not body and not (lines[0].is_marked or lines[0].follows_a_gap):
        return []
    header = [lines[0]]
    for at, line in enumerate(lines[1:_MAX_HEADER_ROWS], 2):
        upper = header[-1].cells
        has_groups = any(left and right in (left, "") for left, right in pairwise(upper)) or not upper[0]
        is_set_so = line.is_marked or line.cells[0] in ("", upper[0]) or has_groups
        is_a_row = line.alone or any(map(PRICE.search, line.cells))
        if at >= len(lines) or not (
            _is_of_units(line) or (is_set_so and not is_a_row and _heads(line, lines[at:], ()))
        ):
            break
        header.append(line)
    return header


def _heads(line: _Line, below: Sequence[_Line], body: Sequence[tuple[_Line, str]]) -> bool:
    """Whether a line is a header: it is set apart, or has words where the rows below have figures."""
    if all(map(PRICE.search, line.cells)):  # of cards, where it is often in bold
        return False
    own = {at for at in line.figures if not _PERIOD.fullmatch(line.cells[at])}
    if body and not (line.follows_a_gap or line.is_marked) and own:
        return False
    rows = list(islice((each for each in below if not each.alone), _ROWS_LOOKED_AT))
    if not rows:
        return False
    with_figures = [each for each in rows if each.figures][:3]
    columns = {
        at
        for at in range(len(line.cells))
        if with_figures
        and all(at in each.figures or not each.cells[at] for each in with_figures)
        and any(each.cells[at] for each in with_figures)
    }
    alike = {at for at in line.figures if _form(line.cells[at]) == _form(rows[0].cells[at]) and at in own}
    if line.is_marked and not body:
        return not any(PRICE.search(line.cells[at]) for at in alike) or (
            not any(each.is_marked for each in rows) and not line.cells[0]
        )
    if line.is_marked:
        return not own and not all(each.is_marked for each in rows[:2]) and bool(columns or line.follows_a_gap)
    is_a_date_too = any(_PERIOD.fullmatch(rows[0].cells[at]) for at in line.figures - own)
    words = [line.cells[at] for at in columns - own if not _NO_FIGURE.fullmatch(line.cells[at])]
    if body and not line.follows_a_gap:  # "Blaze | Call us | Sold out" is a row
        were_figures = columns & body[-1][0].figures
        return (
            not line.figures and len({*words}) >= max(2, len(were_figures)) and bool(were_figures and rows[0].figures)
        )
    if len([each for each in line.cells if each]) == 2 == len([each for each in rows[0].cells if each]):
        last = max(at for at, each in enumerate(line.cells) if each)
        forms = {_form(each.cells[last]) for each in rows[:3]}
        heads_figures = len(rows) > 1 and len(forms) == 1 and last in columns - line.figures
        return bool(heads_figures or _COLUMN_NAME.search(line.cells[last]) or not (line.cells[0] or own))
    if own:
        return not line.cells[0] and not alike and not body
    return bool(words) and not is_a_date_too


def _form(cell: str) -> str:
    return re.sub(r"\d+(?:[.,]\d+)*", "0", cell)


def _goes_on(line: _Line, header: Sequence[_Line], last: _Line) -> bool:
    """Whether a row after an empty one belongs to the same table."""
    labelled = {at for each in header or [last] for at, cell in enumerate(each.cells) if cell}
    return {at for at, cell in enumerate(line.cells) if cell and at} <= labelled and bool(
        line.figures & last.figures or not (line.figures or last.figures)
    )


def _rows(header: Sequence[_Line], body: Sequence[tuple[_Line, str]], table: Table) -> Rows:
    used = [at for at in range(len(body[0][0].cells)) if any(line.cells[at] for line, _ in body)]
    labels, units = _labels(header, len(body[0][0].cells))
    cells = [([_with_unit(line.cells[at], units[at]) for at in used], band) for line, band in body]
    labels = [labels[at] for at in used]
    if header and len(used) > 1 and all(labels) and any(all(map(PRICE.search, row)) for row, _ in cells):  # cards
        cards = zip(labels, *(row for row, _ in cells), strict=True)
        rows = [
            Row(name, tuple(("Price" if PRICE.match(each) else "", each) for each in rest if each))
            for name, *rest in cards
        ]
        return Rows(rows, page=table.page, place=table.place)
    if not header and len(used) == 4 and all(_are_pairs(row) for row, _ in cells):
        cells = [(row[at : at + 2], band) for at in (0, 2) for row, band in cells if row[at]]
        labels = ["", ""]
    if table.is_ragged or (not header and len(labels) > 2 and _may_start_with_a_header(body)):
        unlabelled = [Row(row[0], tuple(("", each) for each in row[1:]), band) for row, band in cells]
        return Rows(unlabelled, is_in_doubt=True, page=table.page, place=table.place)
    named = _column_of_names(labels, [row for row, _ in cells[:_ROWS_LOOKED_AT]])
    rows, name = [], ""
    for row, band in cells:
        name = row[named].rstrip(":") or name  # a merged cell
        others = [each for at, each in enumerate(zip(labels, row, strict=True)) if at != named and each[1]]
        others = [each for pair, merged in groupby(others) for each in ([pair] if pair[0] else merged)]
        is_only_a_name = row[named] and len({*row} - {""}) == 1
        rows.append(Row(name, () if is_only_a_name else tuple(each for each in others if each != ("", name)), band))
    return Rows(rows, labels[named], page=table.page, place=table.place)


def _may_start_with_a_header(body: Sequence[tuple[_Line, str]]) -> bool:
    """Whether the first row may be a header. It is none if it has a figure of the same form as the one below."""
    if len(body) < 2:
        return False
    first, second = body[0][0], body[1][0]
    return not any(_form(first.cells[at]) == _form(second.cells[at]) for at in first.figures)


def _labels(header: Sequence[_Line], width: int) -> tuple[list[str], list[str]]:
    """Returns each column's label and unit. A group's name holds for the columns to its right, until the next."""
    parts: list[list[str]] = [[] for _ in range(width)]
    units = [""] * width
    for line in header:
        if (
            line is not header[0]
            and _is_of_units(line)
            and all(each for each, cell in zip(header[0].cells, line.cells, strict=True) if cell)
            and len({*filter(None, header[0].cells)}) == len([*filter(None, header[0].cells)])
        ):
            units = [each[1] if each else "" for each in map(_UNIT.fullmatch, line.cells)]
            continue
        group = ""
        for at, cell in enumerate(line.cells):
            is_over_others = line is not header[-1] and header[-1].cells[at] and not _is_of_units(header[-1])
            group = cell or (
                group if is_over_others and (at > 1 or not header[-1].cells[0] or header[-1].cells[0] != group) else ""
            )
            parts[at].append(group)
            group = "" if not at and line is not header[-1] and not header[-1].cells[0] else group
    return [" ".join(dict.fromkeys(filter(None, each))).replace("_", " ").rstrip(":") for each in parts], units


def _is_of_units(line: _Line) -> bool:
    return not line.cells[0] and all(_UNIT.fullmatch(each) for each in line.cells if each)


def _with_unit(cell: str, unit: str) -> str:
    if not (unit and cell[-1:].isdigit()) or unit in cell:
        return cell
    return f"{unit}{cell}" if unit in "$€£¥" else f"{cell} {unit}"


def _are_pairs(row: list[str]) -> bool:
    """Whether it is a label, its value, a label and its value."""
    return (
        not re.search(r"\d", row[0] + row[2])
        and len(row[2]) != 1
        and not _is_a_figure(row[2])
        and bool(re.search(r"\d", row[1] + row[3]))
    )


def _column_of_names(labels: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    """Returns the column that names the rows: the first, unless a header says otherwise or it has only amounts."""
    of_words = [at for at in range(len(labels)) if all(row[at] and not _is_a_figure(row[at]) for row in rows)]
    headed = [at for at in of_words if _NAMES_A_THING.fullmatch(labels[at])]
    if headed and not _NAMES_A_THING.fullmatch(labels[0]):
        return headed[0]
    has_amounts = all(_is_a_figure(row[0]) for row in rows) and (len(labels) > 2 or bool(PRICE.search(rows[0][0])))
    if has_amounts and of_words and labels[0]:
        return of_words[-1] if of_words[-1] == len(labels) - 1 and of_words[0] != 1 else of_words[0]
    return 0


def _as_a_line(lines: Sequence[_Line]) -> str:
    return ", ".join(dict.fromkeys(cell for line in lines for cell in line.cells if cell))
