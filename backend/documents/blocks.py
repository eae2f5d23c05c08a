"""A document's structure, whatever its format, and how to find that structure in bare lines of text."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

_COLUMN_GAP = re.compile(r"\s*\t\s*|\s+\|\s+| {3,}|(?<![.!?:]) {2}")
_ITEM = re.compile(r"(?:[•◦▪●■‣·\uf0a7\uf0b7]\s*|[-*–]\s+|(?P<number>\d{1,2})[.)]\s+)")
_LABELLED = re.compile(r"[^.:?!]{1,32}: \S")
_RULE = re.compile(r"[-=_+|:\s]+")
_COLUMN_NAME = re.compile(r"(?i)^(?:price|cost|fee|value|meaning|description|details?|answer|hours|quantity)\b\D*$")
_NARROWEST_WRAP = 50
QUESTION_LEVEL = 9  # of an FAQ's question, which is below every other heading


@dataclass(frozen=True)
class Heading:
    text: str  # with none, it only ends the sections of its level and below
    level: int
    page: int | None = None
    is_a_column: bool = False  # it stands beside others, so what is under it holds for it alone


@dataclass(frozen=True)
class Paragraph:
    text: str  # any line break in it is deliberate
    page: int | None = None


@dataclass(frozen=True)
class Items:
    items: tuple[str, ...]
    numbered: bool
    page: int | None = None


@dataclass(frozen=True)
class Table:
    rows: tuple[tuple[str, ...], ...]
    has_header: bool
    page: int | None = None
    is_marked: bool = False  # its header is set apart in bold, and is no guess


Block = Heading | Paragraph | Items | Table


def texts_of(block: Block) -> Iterator[str]:
    if isinstance(block, Table):
        yield from (cell for row in block.rows for cell in row)
    else:
        yield from block.items if isinstance(block, Items) else [block.text]


def with_text_changed(block: Block, change: Callable[[str], str]) -> Block:
    if isinstance(block, Table):
        return replace(block, rows=tuple(tuple(map(change, row)) for row in block.rows))
    if isinstance(block, Items):
        return replace(block, items=tuple(map(change, block.items)))
    return replace(block, text=change(block.text))


def blocks_in_lines(lines: list[str], page: int | None = None) -> Iterator[Block]:
    """Find the tables, headings, paragraphs and lists in a run of lines with no blank line between them."""
    lines = [line.strip() for line in lines if not _RULE.fullmatch(line or " ")]
    for columns, group in groupby(lines, _count_columns):
        run = list(group)
        if columns > 1 and len(run) > 1:
            yield from table_of([_COLUMN_GAP.split(line) for line in run], page=page)
        else:
            yield from _prose([" ".join(line.split()) for line in run], page)


def table_of(
    cells: Sequence[Sequence[str]], has_header: bool | None = None, page: int | None = None
) -> Iterator[Block]:
    """Makes a table of cells in which a merged one is repeated. It has one header row, and a title goes before it."""
    width = max(map(len, cells), default=0)
    rows = [[*row, *[""] * (width - len(row))] for row in cells if any(row)]
    used = [at for at in range(width) if any(row[at] for row in rows)]
    rows = [[row[at] for at in used] for row in rows]
    for row in rows:
        if len(row) > 1 and len({*row}) == 1 and re.search(r"[^\W\d]{2}", row[0]):  # across the whole table
            row[1:] = [""] * (len(row) - 1)
    while rows and len(used) > 1 and not any(rows[0][1:]):
        title, has_header = rows.pop(0)[0], None
        yield Paragraph(title if title[-1] in ".!?:" or not rows else f"{title}:", page)
    if (
        len(used) == 4
        and len(rows) > 1
        and all(_are_pairs(row) for row in rows)
        and any(re.search(r"\d", c) for c in rows[0][1::2])
    ):
        rows, has_header = [*(row[:2] for row in rows), *(row[2:] for row in rows if row[2])], False
    if len(rows) > 2 and _is_half_a_header(*rows[:2]):
        groups = [next(filter(None, rows[0][at::-1]), "") for at in range(len(used))]
        rows[:2] = [[" ".join(dict.fromkeys(filter(None, pair))) for pair in zip(groups, rows[1], strict=True)]]
        has_header = True
    if whole := tuple(map(tuple, rows)):
        yield Table(whole, seems_to_have_a_header(whole) if has_header is None else has_header, page)


def seems_to_have_a_header(rows: tuple[tuple[str, ...], ...]) -> bool:
    """Guess whether the first row is a header. It is data if its figures match the next row's form, as "9:00" does."""
    if len(rows) < 2 or len(rows[0]) < 3:
        forms = {re.sub(r"\d+(?:[.,]\d+)*", "0", row[-1]) for row in rows[1:]}
        heads_figures = len(rows) > 2 and len(forms) == 1 and "0" in min(forms) and not re.search(r"\d", rows[0][-1])
        return heads_figures or (len(rows) > 1 and bool(_COLUMN_NAME.search(rows[0][-1])))
    first, second = ([re.sub(r"\d+(?:[.,]\d+)*", "0", cell) for cell in row[1:]] for row in rows[:2])
    are_years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in rows[0][1:])
    is_data = any("0" in cell and cell == below for cell, below in zip(first, second, strict=False))
    return are_years or not is_data or not rows[0][0]


def _are_pairs(row: list[str]) -> bool:
    """Whether it is a label, its value, a label and its value."""
    return not re.search(r"\d", row[0] + row[2]) and len(row[2]) != 1 and row[2].lower() not in ("yes", "no")


def _is_half_a_header(first: list[str], second: list[str]) -> bool:
    has_a_group = any(left and right in (left, "") for left, right in pairwise(first[1:]))
    return has_a_group and second[0] in ("", first[0]) and all(second[1:])


def _count_columns(line: str) -> int:
    return 1 if _ITEM.match(line) else len(_COLUMN_GAP.split(line))


def _prose(lines: list[str], page: int | None) -> Iterator[Block]:
    if lines[0].isupper() and len(lines[0]) < 60 and not re.search(r"[.!]$|: .*\d", lines[0]):
        yield Heading(lines.pop(0), 6, page)
    starts = [at for at, line in enumerate(lines) if _ITEM.match(line)]
    if lead := lines[: starts[0] if starts else None]:
        yield Paragraph(_unwrap(lead), page)
    if starts:
        items = (_unwrap(lines[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=True))
        yield Items(tuple(_ITEM.sub("", item, count=1) for item in items), lines[starts[0]][0].isdigit(), page)


def _unwrap(lines: list[str]) -> str:
    """Join lines that were only wrapped, and keep deliberate line breaks."""
    is_running_text = sum(line[0].islower() for line in lines[1:]) > 1  # perhaps in a narrow column
    width, text = max(0 if is_running_text else _NARROWEST_WRAP, *map(len, lines)), lines[0]
    for before, line in pairwise(lines):
        had_room = len(before) + len(line.split()[0]) < 0.8 * width
        is_unfinished = line[0].islower() or re.search(r"(,|\b(a|an|the|and|or|of|in|to|for|with|by|is|are))$", before)
        if (had_room or _LABELLED.match(line)) and not is_unfinished:
            text += "\n" + line
        elif re.search(r"\w[-‐\xad]$", before):
            text = text.rstrip("‐\xad") + line  # a plain hyphen may be part of the word, and does no harm
        else:
            text += " " + line
    return text
