"""Parses a PDF into blocks, from the positions and sizes of its words."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import pdfplumber

from backend.errors import SetupError
from backend.showcase.documents.blocks import Block, Heading, Paragraph, Table, blocks_in_lines, seems_to_have_a_header

MOST_PAGES = 500
_MARGIN = 0.09  # of the page's height, in which running heads and page numbers stand
_PRINTERS_MARK = re.compile(r"(?i)(^|\t)(0|0/0|page 0( of 0)?)$|^0[/.-]0[/.-]0,? 0:0")  # with 0 for any number
_SMALLEST_PICTURE = 0.3  # of the page's area, for a page with no words to count as a scan


@dataclass
class _Line:
    text: str
    size: float
    bold: bool
    top: float
    page: int
    in_margin: bool


def pdf_blocks(file: Path) -> tuple[list[Block], list[int]]:
    """Return a PDF's blocks, and the numbers of the pages that are scans with no text."""
    parts: list[_Line | Table] = []
    scanned = []
    with pdfplumber.open(file) as pdf:
        if (pages := len(pdf.pages)) > MOST_PAGES:
            raise SetupError(f"it has {pages} pages, and the limit is {MOST_PAGES}. Keep the chapters that matter")
        for page in pdf.pages:
            parts += (found := list(_parts(page)))
            area = sum(image["width"] * image["height"] for image in page.images) / (page.width * page.height)
            if area > _SMALLEST_PICTURE and all(isinstance(part, _Line) and part.in_margin for part in found):
                scanned.append(page.page_number)
            page.close()  # or every page's objects stay in memory
    return _joined_across_pages(_blocks(_without_running_heads(parts, pages))), scanned


def _parts(page: Any) -> Iterator[_Line | Table]:
    """Yield a page's lines and tables in content-stream order, which follows columns where position would not."""
    tables = [table for table in page.find_tables() if len(table.rows) > 1 and len(table.columns) > 1]
    words = page.extract_words(use_text_flow=True, x_tolerance_ratio=0.15, return_chars=True)

    def table_around(word: dict[str, Any]) -> Any:
        x, y = (word["x0"] + word["x1"]) / 2, (word["top"] + word["bottom"]) / 2
        return next((t for t in tables if t.bbox[0] <= x <= t.bbox[2] and t.bbox[1] <= y <= t.bbox[3]), None)

    given = []
    for table, group in groupby(words, table_around):
        run = list(group)
        if table is None:
            yield from _lines(run, page)
        elif table not in given:
            given.append(table)
            rows = tuple(tuple(" ".join((cell or "").split()) for cell in row) for row in table.extract())
            first_row = [word for word in run if word["top"] < table.rows[0].bbox[3]]
            yield Table(rows, seems_to_have_a_header(rows) or all(map(_is_bold, first_row)), page.page_number)


def _lines(words: list[dict[str, Any]], page: Any) -> Iterator[_Line]:
    line, before = None, words[0]
    for word in words:
        size = round(word["chars"][0]["size"], 1)
        if line and abs(word["bottom"] - before["bottom"]) < 0.6 * line.size and word["x0"] >= before["x0"]:
            line.text += ("\t" if word["x0"] - before["x1"] > 1.2 * size else " ") + word["text"]
            line.bold &= _is_bold(word)
        else:
            if line:
                yield line
            in_margin = not _MARGIN < (word["top"] + size / 2) / page.height < 1 - _MARGIN
            line = _Line(word["text"], size, _is_bold(word), word["top"], page.page_number, in_margin)
        before = word
    if line:
        yield line


def _is_bold(word: dict[str, Any]) -> bool:
    return "bold" in str(word["chars"][0]["fontname"]).lower()


def _without_running_heads(parts: list[_Line | Table], pages: int) -> list[_Line | Table]:
    body = _body_size(parts)

    def shape(at: int) -> str | None:
        """Return the text, with 0 for any number, of a small line that stands alone in a margin. Otherwise None."""
        line, others = parts[at], (*parts[max(0, at - 1) : at], *parts[at + 1 : at + 2])
        if not (isinstance(line, _Line) and line.in_margin and line.size <= body):
            return None
        gaps = (abs(other.top - line.top) for other in others if isinstance(other, _Line) and other.page == line.page)
        return None if any(0.5 < gap / body < 2 for gap in gaps) else re.sub(r"\d+", "0", line.text)

    shapes = list(map(shape, range(len(parts))))
    seen = Counter(filter(None, shapes))
    running = {text for text, count in seen.items() if count >= max(2, pages / 4) or _PRINTERS_MARK.search(text)}
    return [part for part, its_shape in zip(parts, shapes, strict=True) if its_shape not in running]


def _body_size(parts: list[_Line | Table]) -> float:
    sizes = Counter(part.size for part in parts if isinstance(part, _Line) for _ in part.text)
    return max(sizes, key=sizes.__getitem__, default=0)


def _blocks(parts: list[_Line | Table]) -> Iterator[Block]:
    body, run = _body_size(parts), list[_Line]()

    def is_heading(line: _Line) -> bool:
        return "\t" not in line.text and (line.size > 1.12 * body or (line.bold and not line.text.endswith(".")))

    def continues(line: _Line, before: _Line) -> bool:
        most = 3 if "\t" in line.text and "\t" in before.text else 1.75  # a table's rows stand further apart
        is_alike = is_heading(line) == is_heading(before) and abs(line.size - before.size) < 1
        return is_alike and line.page == before.page and 0 < line.top - before.top < most * line.size

    for part in [*parts, None]:
        if run and not (isinstance(part, _Line) and continues(part, run[-1])):
            if is_heading(run[0]) and len(run) < 3 and len(text := " ".join(line.text for line in run)) < 150:
                yield Heading(text, round(6 * body / run[0].size), run[0].page)
            else:
                yield from blocks_in_lines([line.text for line in run], run[0].page)
            run = []
        if isinstance(part, _Line):
            run.append(part)
        elif part:
            yield part


def _joined_across_pages(blocks: Iterator[Block]) -> list[Block]:
    """Join sentences that run on into the next column or page, and repeat the header of a table that does."""
    joined: list[Block] = []
    for block in blocks:
        before = joined[-1] if joined else None
        if isinstance(before, Paragraph) and isinstance(block, Paragraph):
            was_going_on = block.page != before.page or ". " in before.text
            is_cut = block.text[0].islower() or (was_going_on and before.text[-1] not in ':”")')
            if is_cut and before.text[-1] not in ".!?":
                ending, *rest = re.split(r"(?<=[.!?])\s+(?=[A-Z])", block.text, maxsplit=1)  # the rest keeps its page
                joined[-1:] = [replace(before, text=f"{before.text} {ending}"), *(replace(block, text=r) for r in rest)]
                continue
        if isinstance(before, Table) and isinstance(block, Table) and before.page != block.page:
            header = before.rows[0]
            if before.has_header and len(header) == len(block.rows[0]) and header != block.rows[0]:
                block = Table((header, *block.rows), True, block.page)
        joined.append(block)
    return joined
