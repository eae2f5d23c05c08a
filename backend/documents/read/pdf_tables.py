"""Tables that the page's geometry shows better than Markdown can: merged cells, bands of rows, and cards."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from pdf_inspector import TextItem

from backend.documents.blocks import Block, Heading, Table, texts_of
from backend.documents.lines import RAISED, blocks_in_lines
from backend.media.columns import find_tables, in_columns
from backend.media.reading import Line, Phrase, in_lines, text_of

Cells = list[list[str]]

_WORDS_OF_A_CARDS_LINE = 6
_A_CARDS_FACT = re.compile(r"[$€£]|: \S")


def with_drawn_tables(blocks: list[Block], words: list[TextItem], page: Any) -> list[Block]:
    """Puts each such table in the place of the blocks that were made of its words."""
    if page.rotation or page.cropbox != page.mediabox or any(each.rotation for each in words):
        return blocks  # the two libraries would not agree on where a word is
    phrases = [_placed(each, page.height) for each in words if not each.is_strikeout]
    has_rules = any(isinstance(block, Table) for block in blocks)
    ruled = [_ruled(table, phrases) for table in page.find_tables()] if has_rules else []
    ruled = [cells for cells in ruled if len(cells) > 1 and len(cells[0]) > 1 and all(map(any, cells))]
    drawn = [Table(tuple(map(tuple, cells))) for cells in ruled]
    in_a_table = _words([each for each in blocks if isinstance(each, Table)])
    for lines in find_tables(in_lines(phrases), 2):
        cells = [[text_of(cell) for cell in in_columns(line, lines[0])] for line in lines]
        is_terse = all(len(cell.split()) <= _WORDS_OF_A_CARDS_LINE for row in cells for cell in row)
        own = _count(" ".join(map(" ".join, cells)))
        is_terse &= len(cells[0]) > 2 or any(
            all(re.search("[$€£]", cell) for cell in row) for row in cells
        )  # two cards
        if is_terse and 2 * (own & in_a_table).total() < own.total():
            drawn.append(Table(tuple(map(tuple, cells))))
    return list(_cards_apart(list(_replaced(blocks, drawn)), phrases))


def _cards_apart(blocks: list[Block], phrases: list[Phrase]) -> Iterator[Block]:
    """Reads cards one after the other, where their names stand side by side and were taken for one heading."""
    lines, unread = in_lines(phrases), Counter[str]()
    for block in blocks:
        if (own := _words([block])) and own <= unread:
            unread -= own
            continue
        at = next((at for at, line in enumerate(lines) if _count(text_of(line)) == own and len(line) > 1), None)
        rows = _under_names(lines[at], lines[at + 1 :]) if isinstance(block, Heading) and at is not None else []
        if not (isinstance(block, Heading) and any(all(map(_A_CARDS_FACT.search, row)) for row in rows[1:])):
            yield block
            continue
        unread = _count(" ".join(map(" ".join, rows[1:])))
        for name, *texts in zip(*rows, strict=True):
            yield Heading(name, block.level, is_a_column=True)
            yield from blocks_in_lines(list(filter(None, texts)))


def _under_names(names: Line, lines: Sequence[Line]) -> Cells:
    """Returns the names and the lines below them, as far as those keep to their columns and are no heading."""

    def is_in_a_column(phrase: Phrase) -> bool:
        is_smaller = phrase.bottom - phrase.top < names[0].bottom - names[0].top
        return is_smaller and sum(phrase.left < name.right and name.left < phrase.right for name in names) == 1

    below = takewhile(lambda line: all(map(is_in_a_column, line)), lines)
    return [[text_of(cell) for cell in in_columns(line, names)] for line in (names, *below)]


def _replaced(blocks: list[Block], tables: list[Table]) -> Iterator[Block]:
    unused = [_words([table]) for table in tables]
    given: set[int] = set()
    for block in blocks:
        own = _words([block])
        sharing = [at for at, words in enumerate(unused) if _is_made_of(block, own, words)]
        rest = own - sum((unused[at] for at in sharing), Counter[str]())
        if not sharing or any(word.isdigit() and len(word) > 1 for word in rest):  # the rules enclose only a part of it
            yield block
            continue
        strays = [
            cell for row in getattr(block, "rows", ()) for cell in row if _count(cell) and not _count(cell) - rest
        ]
        for at in sharing:
            unused[at], own = unused[at] - own, own - unused[at]
            if at not in given:
                given.add(at)
                if strays and at == sharing[-1]:  # a heading between two tables that were taken for one
                    yield Heading(" ".join(dict.fromkeys(strays)), 6)
                yield tables[at]


def _is_made_of(block: Block, own: Counter[str], table: Counter[str]) -> bool:
    shared = (own & table).total()
    if isinstance(block, Table):
        return shared > 0.6 * min(own.total(), table.total())
    return shared == own.total() > 2


def _ruled(table: Any, phrases: list[Phrase]) -> Cells:
    """Reads the words within each cell's rules. A merged cell is repeated, and rows between two rules are parted."""
    xs, ys = (sorted({round(cell[edge], 1) for cell in table.cells}) for edge in (0, 1))
    rows: Cells = []
    for y in ys:
        boxes = [next((c for c in table.cells if c[0] <= x + 1 < c[2] and c[1] <= y + 1 < c[3]), None) for x in xs]
        cells = [[text_of(line) for line in in_lines(_within(box, phrases))] for box in boxes]
        has_figures = any(
            len(cell) > 1 and all(re.fullmatch(r"\W?[\d.,]+ ?\S{0,4}", line) for line in cell) for cell in cells
        )
        if has_figures and len({len(cell) for cell in cells if cell}) == 1:
            rows += [[cell[at] if cell else "" for cell in cells] for at in range(max(map(len, cells)))]
        else:
            rows.append([" ".join(cell) for cell in cells])
    return rows


def _within(box: Sequence[float] | None, phrases: list[Phrase]) -> list[Phrase]:
    if box is None:
        return []
    return [
        each for each in phrases if box[0] <= (each.left + each.right) / 2 < box[2] and box[1] <= each.middle < box[3]
    ]


def _placed(item: TextItem, height: float) -> Phrase:
    text = item.text.strip().translate(RAISED) if item.baseline_shift > 0 else item.text.strip()
    baseline = height - item.y + item.baseline_shift
    return Phrase(text, item.x, baseline - item.height, item.x + item.width, baseline)


def _words(blocks: Sequence[Block]) -> Counter[str]:
    return _count(" ".join(text for block in blocks for text in texts_of(block)))


def _count(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W⁰¹²³⁴-⁹]+", text))
