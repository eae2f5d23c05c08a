"""A document's structure, whatever its format."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

QUESTION_LEVEL = 9  # of an FAQ's question, which is below every other heading


@dataclass(frozen=True, kw_only=True)
class _Placed:
    page: int | None = None
    place: str = ""  # as a warning names it


@dataclass(frozen=True)
class Heading(_Placed):
    text: str  # with none, it only ends the sections of its level and below
    level: int
    is_a_column: bool = False  # it stands beside others, so what is under it holds for it alone


@dataclass(frozen=True)
class Paragraph(_Placed):
    text: str  # any line break in it is deliberate


@dataclass(frozen=True)
class Items(_Placed):
    items: tuple[str, ...]
    numbered: bool


@dataclass(frozen=True)
class Table(_Placed):
    """As it looks: titles, bands and empty rows stay in place, and a merged cell is repeated."""

    rows: tuple[tuple[str, ...], ...]
    marked: frozenset[int] = frozenset()  # the rows that are set apart, as in bold
    is_ragged: bool = False  # it is unsure which column a cell is in


Block = Heading | Paragraph | Items | Table


def placed(blocks: Iterable[Block], place: str, page: int | None = None) -> list[Block]:
    return [replace(each, place=each.place or place, page=each.page or page) for each in blocks]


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
