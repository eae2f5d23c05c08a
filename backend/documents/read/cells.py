"""Lays the cells of a page's, a Word file's or a slide's table out on a grid."""

from collections.abc import Sequence
from typing import NamedTuple

from backend.documents.blocks import Block, Table, texts_of
from backend.documents.tables import Rows, understood

_MAX_SPAN = 64
_WORDS_OF_A_NAME = 8


class Cell(NamedTuple):
    blocks: Sequence[Block]
    is_marked: bool = False
    across: int = 1
    down: int = 1  # 0 if it goes on from the cell above


def table_of(rows: Sequence[Sequence[Cell]], marked: Sequence[int] = ()) -> list[Block]:
    """Returns the table, or its cells' blocks if it only lays them out."""
    holders = [row for row in rows if any(isinstance(block, Table) for cell in row for block in cell.blocks)]
    is_a_list = (
        len(rows) > 2
        and (0 in marked or all(cell.is_marked for cell in rows[0]))
        and all(map(_has_a_name, filter(None, rows)))
    )
    if (max(map(len, rows), default=0) < 2 and not is_a_list) or not all(map(_has_a_name, holders)):
        return [block for row in rows for cell in row for block in cell.blocks]
    grid: list[dict[int, str]] = [{} for _ in rows]
    for at, row in enumerate(rows):
        column = 0
        for cell in row:
            while column in grid[at]:
                column += 1
            text = "\n".join(map(_as_text, cell.blocks)) or (grid[at - 1].get(column, "") if not cell.down else "")
            for its in grid[at : at + min(_MAX_SPAN, max(1, cell.down))]:
                its |= dict.fromkeys(range(column, column + min(_MAX_SPAN, max(1, cell.across))), text)
    cells = tuple(tuple(row.get(at, "") for at in range(max(row, default=-1) + 1)) for row in grid)
    bold = (at for at, row in enumerate(rows) if all(cell.is_marked for cell in row if cell.blocks))
    return [Table(cells, frozenset({*marked, *bold}))]


def _has_a_name(row: Sequence[Cell]) -> bool:
    first = row[0].blocks
    return len(first) == 1 and not isinstance(first[0], Table) and len(_as_text(first[0]).split()) <= _WORDS_OF_A_NAME


def _as_text(block: Block) -> str:
    """A table within a cell becomes a line for each of its rows."""
    if not isinstance(block, Table):
        return "\n".join(texts_of(block))
    lines = []
    for part in understood(block):
        if isinstance(part, Rows):
            facts = ((row, ", ".join(f"{label} {cell}".strip() for label, cell in row.cells)) for row in part.rows)
            lines += [
                " ".join(filter(None, [row.band, part.kind * (row is part.rows[0]), row.name, its]))
                for row, its in facts
            ]
        else:
            lines += texts_of(part)
    return "; ".join(lines)
