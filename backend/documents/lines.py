"""Finds the headings, paragraphs, lists and tables in lines of text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from backend.documents.blocks import Block, Heading, Items, Paragraph, Table

RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_COLUMN_GAP = re.compile(r"(?<! ) *\t\s*|(?<!\s)\s+\|\s+| {3,}|(?<![.!?:]) {2}")
_ITEM = re.compile(r"(?:[•◦▪●■‣·\uf0a7\uf0b7]\s*|[-*–]\s+|(?P<number>\d{1,2})[.)]\s+)")
_LABELLED = re.compile(r"[^.:?!]{1,32}: \S")
_ONLY_A_PRICE = re.compile(r"[$€£] ?\d[\d.,]*|\d[\d.,]* ?[$€£]")
_RULE = re.compile(r"[-=_+|:\s]+")
_NARROWEST_WRAP, _MAX_JOINED_ITEM, _MAX_BOLD_HEADING = 50, 100, 80


@dataclass(frozen=True)
class Line:
    """A paragraph as its author typed it, so any line break in it is deliberate."""

    text: str
    depth: int | None = None  # in a list
    is_numbered: bool = False
    is_bold: bool = False


def blocks_of(lines: Iterable[Line]) -> Iterator[Block]:
    """An item that is indented under a plain line belongs to it, as on a slide."""
    given: list[Line] = []
    for line in (each for each in lines if each.text.strip()):
        if given and _is_its_price(given[-1].text, line.text) and not given[-1].is_bold:
            given[-1] = replace(given[-1], text=f"{given[-1].text.strip()}: {line.text.strip()}")
        else:
            given.append(line)
    leads = {at for at, (line, after) in enumerate(pairwise(given)) if line.depth is None and after.depth}

    def kind(at: int) -> str:
        line = given[at]
        if line.depth is not None or at in leads:
            return "list"
        return "tabbed" if "\t" in line.text.strip() else ""

    for its_kind, places in groupby(range(len(given)), kind):
        run = [given[at] for at in places]
        if its_kind == "list":
            yield Items(tuple(flattened([(each.depth or 0, each.text) for each in run])), run[0].is_numbered)
        elif its_kind == "tabbed":
            yield from blocks_in_lines("\n".join(each.text for each in run).split("\n"), are_wrapped=False)
        else:
            for line in run:
                yield from paragraphs(line.text, line.is_bold, are_wrapped=False)


def _is_its_price(name: str, line: str) -> bool:
    """Whether a line has only a price, and stands under a name."""
    return bool(_ONLY_A_PRICE.fullmatch(line.strip()) and re.fullmatch(r"[^$€£:\t]{0,60}\w", name.strip()))


def paragraphs(text: str, is_bold: bool, are_wrapped: bool) -> Iterator[Block]:
    if is_bold and re.fullmatch(rf".{{1,{_MAX_BOLD_HEADING}}}[^.:!\n]", text.strip()):
        yield Heading(" ".join(text.split()), 6)
        return
    for has_text, lines in groupby(text.split("\n"), lambda line: bool(line.strip())):
        yield from blocks_in_lines(list(lines), are_wrapped) if has_text else ()


def flattened(items: Sequence[tuple[int, str]]) -> Iterator[str]:
    """Takes a list's items with their depths. A nested one gets its parent's text, which says what it is about."""
    at = 0
    while at < len(items):
        depth, own = items[at]
        end = next((each for each in range(at + 1, len(items)) if items[each][0] <= depth), len(items))
        own, inner, at = own.strip(), list(flattened(items[at + 1 : end])), end
        joined = ", ".join(" ".join(each.split()).rstrip(".") for each in inner)
        if own.endswith("?") or not own or not inner:
            yield "\n".join([own, *inner]).strip()
        elif len(own) > _MAX_JOINED_ITEM:
            yield from (own, *inner)
        else:
            yield from (
                f"{own.rstrip('.:')}: {each}" for each in (inner if len(joined) > _MAX_JOINED_ITEM else [joined])
            )


def blocks_in_lines(lines: list[str], are_wrapped: bool = True) -> Iterator[Block]:
    """Takes a run of lines with no blank one between them."""
    lines = [line.rstrip() for line in lines if not _RULE.fullmatch(line or " ")]
    for is_in_columns, group in groupby(lines, lambda line: len(_cells(line)) > 1):
        run = list(group)
        if is_in_columns and len(run) > 1 and (table := _table(run)):
            yield table
        else:
            yield from _prose([" ".join(line.split()) for line in run], are_wrapped and not is_in_columns)


def _cells(line: str) -> list[str]:
    return [line] if _ITEM.match(line.strip()) else _COLUMN_GAP.split(line.strip())


def _table(lines: list[str]) -> Table | None:
    """Returns these rows as a table. Rows of unequal length have gaps somewhere, so they get no header."""
    rows = list(map(_cells, lines))
    if lines[0][0].isspace() and len(rows[0]) + 1 == len(rows[1]):  # the corner is empty
        rows[0].insert(0, "")
    if len({*map(len, rows)}) == 1:
        return Table(tuple(map(tuple, rows)))
    if not all("\t" in line for line in lines):
        return None
    by_each_tab = tuple(tuple(cell.strip() for cell in line.split("\t")) for line in lines)
    return Table(by_each_tab) if len({*map(len, by_each_tab)}) == 1 else Table(tuple(map(tuple, rows)), is_ragged=True)


def _prose(lines: list[str], are_wrapped: bool) -> Iterator[Block]:
    if lines[0].isupper() and len(lines[0]) < 60 and not re.search(r"[.!]$|: .*\d", lines[0]):
        yield Heading(lines.pop(0), 6)
    starts = [at for at, line in enumerate(lines) if _ITEM.match(line)]
    if lead := lines[: starts[0] if starts else None]:
        yield Paragraph(_unwrap(lead, are_wrapped))
    if starts:
        items = (_unwrap(lines[start:end], are_wrapped) for start, end in zip(starts, [*starts[1:], None], strict=True))
        yield Items(tuple(_ITEM.sub("", item, count=1) for item in items), lines[starts[0]][0].isdigit())


def _unwrap(lines: list[str], are_wrapped: bool) -> str:
    """Joins lines that were only wrapped, and keeps deliberate line breaks."""
    is_running_text = sum(line[0].islower() for line in lines[1:]) > 1  # perhaps in a narrow column
    width, parts = max(0 if is_running_text else _NARROWEST_WRAP, *map(len, lines)), lines[:1]
    for before, line in pairwise(lines):
        had_room = not are_wrapped or len(before) + len(line.split()[0]) < 0.8 * width
        is_unfinished = line[0].islower() or re.search(
            r"(,|\b(a|an|the|and|or|of|in|to|for|with|by|is|are))$", before[-6:]
        )
        if _is_its_price(before, line):
            parts.append(f": {line}")
        elif (had_room or _LABELLED.match(line)) and not is_unfinished:
            parts.append("\n" + line)
        elif re.search(r"\w[-‐\xad]$", before[-2:]):
            parts[-1] = parts[-1].rstrip("‐\xad") + line  # a plain hyphen may be part of the word, and does no harm
        else:
            parts.append(" " + line)
    return "".join(parts)
