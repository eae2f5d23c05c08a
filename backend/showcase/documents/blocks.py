"""A document's structure, whatever its format, and how to find that structure in bare lines of text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

_COLUMN_GAP = re.compile(r"\s*\t\s*|\s+\|\s+| {3,}|(?<![.!?:]) {2}")
_ITEM = re.compile(r"(?:[•◦▪●■‣·\uf0a7\uf0b7]\s*|[-*–]\s+|(?P<number>\d{1,2})[.)]\s+)")
_LABELLED = re.compile(r"[^.:?!]{1,32}: \S")
_RULE = re.compile(r"[-=_+|:\s]+")
_NARROWEST_WRAP = 50


@dataclass(frozen=True)
class Heading:
    text: str
    level: int
    page: int | None = None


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


Block = Heading | Paragraph | Items | Table


def blocks_in_lines(lines: list[str], page: int | None = None) -> Iterator[Block]:
    """Find the tables, headings, paragraphs and lists in a run of lines with no blank line between them."""
    lines = [line.strip() for line in lines if not _RULE.fullmatch(line or " ")]
    for columns, group in groupby(lines, _count_columns):
        run = list(group)
        if columns > 1 and len(run) > 1:
            rows = tuple(tuple(_COLUMN_GAP.split(line)) for line in run)
            yield Table(rows, seems_to_have_a_header(rows), page)
        else:
            yield from _prose([" ".join(line.split()) for line in run], page)


def seems_to_have_a_header(rows: tuple[tuple[str, ...], ...]) -> bool:
    """Guess whether the first row is a header. It is data if its figures match the next row's form, as "9:00" does."""
    first, second = ([re.sub(r"\d+(?:[.,]\d+)*", "0", cell) for cell in row[1:]] for row in rows[:2])
    are_years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in rows[0][1:])
    is_data = any("0" in cell and cell == below for cell, below in zip(first, second, strict=False))
    return len(first) > 1 and (are_years or not is_data or not rows[0][0])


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
