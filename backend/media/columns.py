"""Finds tables in lines of placed words, by how their cells line up under a header."""

import re
from collections.abc import Iterator, Sequence

from backend.media.reading import Line, Phrase


def find_tables(lines: Sequence[Line], columns: int = 3) -> Iterator[tuple[Line, ...]]:
    """Yields each header of so many columns or more with its rows, of which it has at least two."""
    at = 0
    while at < len(lines):
        header, end = lines[at], at + 1
        if is_a_header(header, 2) and end < len(lines):
            if (first := lines[end][0]).right <= header[0].left:  # the corner is empty
                header = (first._replace(text="", corners=()), *header)
            while end < len(lines) and _fits(lines[end], header, is_first=end == at + 1):
                end += 1
        if is_a_table := end - at > 2 and len(header) >= columns:
            yield (header, *lines[at + 1 : end])
        at = end if is_a_table else at + 1


def is_a_header(line: Line, columns: int) -> bool:
    return len(line) >= columns and not any(re.search(r"\d[.,]\d|^\W*\d{1,3}\W*$|:$", each.text) for each in line)


def in_columns(line: Line, header: Line) -> list[Line]:
    cells: list[list[Phrase]] = [[] for _ in header]
    for phrase in line:
        shared = [min(phrase.right, each.right) - max(phrase.left, each.left) for each in header]
        cells[shared.index(max(shared))].append(phrase)
    return list(map(tuple, cells))


def _fits(line: Line, header: Line, is_first: bool) -> bool:
    straddles = any(sum(phrase.shares_width(each) > 0.3 for each in header) > 1 for phrase in line)
    cells = in_columns(line, header)
    is_a_sparse_row = not is_first and cells[0] and len(header) > 3
    return not straddles and sum(map(bool, cells)) > (1 if is_a_sparse_row else max(1, 0.6 * len(header)))
