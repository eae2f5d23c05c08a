"""Reads a PDF. pdf-inspector finds its headings, columns, lists and tables; the page as it is drawn checks that."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pdf_inspector
import pdfplumber
import pypdfium2
from pdf_inspector import TextItem

from backend.documents.blocks import (
    Block,
    Heading,
    Paragraph,
    Table,
    placed,
    texts_of,
    with_text_changed,
)
from backend.documents.read.markdown import markdown_blocks
from backend.documents.read.pdf_page import DrawnPage
from backend.documents.read.pdf_tables import with_drawn_tables
from backend.documents.read.scans import Scans
from backend.documents.tables import has_a_header
from backend.errors import SetupError

MOST_PAGES = 500
_MARGIN = 0.08  # of the page's height, in which running heads and page numbers stand
_SEVERAL_FIGURES = re.compile(r"(?!\d{1,3}(?: \d{3})+$)[$€£]?\d[\d.,]*%?(?: [$€£]?\d[\d.,]*%?)+")  # not "1 890"
_PRINTERS_MARK = re.compile(r"(?i)(page )?\W*0( ?(/|of) ?0)?\W*|0[/.-]0[/.-]0,? 0:0.*|(https?|file|about):\S+")


def pdf_blocks(file: Path, scans: Scans) -> list[Block]:
    try:
        document = pypdfium2.PdfDocument(file)
    except pypdfium2.PdfiumError as error:
        raise SetupError("it is damaged, needs a password or is no PDF. Export it again") from error
    if len(document) > MOST_PAGES:
        raise SetupError(f"it has {len(document)} pages, and the limit is {MOST_PAGES}. Keep the chapters that matter")
    document.init_forms()
    document.save(copy := io.BytesIO(), flags=pypdfium2.raw.FPDF_REMOVE_SECURITY)  # which also mends a broken index
    data, items = copy.getvalue(), defaultdict[int, list[TextItem]](list)
    for item in pdf_inspector.extract_text_with_positions_bytes(data):
        if item.item_type == "text" and item.text.strip():
            items[item.page].append(item)
    running = _running_heads({number: (document[number - 1].get_height(), each) for number, each in items.items()})
    blocks: list[Block] = []
    with pdfplumber.open(io.BytesIO(data)) as ruled:
        for found in pdf_inspector.extract_pages_markdown_bytes(data).pages:
            number = found.page + 1
            read = _page(
                found.markdown,
                DrawnPage(document[found.page]),
                ruled.pages[found.page],
                items[number],
                running[number],
                scans,
            )
            blocks += placed(read, f"page {number}", number)
            ruled.pages[found.page].close()  # or every page's objects stay in memory
    return _joined_across_pages(blocks)


def _page(
    markdown: str, page: DrawnPage, ruled: Any, words: list[TextItem], running: list[str], scans: Scans
) -> Iterator[Block]:
    account, place = scans.account, f"page {ruled.page_number}"
    slanted = [each.text for each in words if 3 < each.rotation % 90 < 87]  # a watermark
    left_out = {each.strip() for each in (*running, *slanted)}
    corrections = page.corrections()
    if corrections is None and not any(each.is_strikeout or each.baseline_shift for each in words):
        account.leave_out("its struck-out or raised words cannot be told from the others", place)
    elif markdown and page.shows(markdown):
        account.expect(place, page.plain_text())
        struck = [*(each.text for each in words if each.is_strikeout), *(drawn for drawn, _ in corrections or ())]
        account.excuse(" ".join([*running, *slanted, *struck]))
        account.excuse(" ".join(re.findall(r"(?m)^\W*\d+\W*$|^ *\d+[.)] ", "\n".join(page.plain_text()))))  # numbering
        words = [each for each in words if each.text.strip() not in left_out]
        for block in _with_true_headers(
            with_drawn_tables(markdown_blocks(_tidied(markdown, left_out)), words, ruled), words
        ):
            if isinstance(block, Table) and _has_rows_run_together(block):
                account.leave_out("the rows of a table cannot be told apart", place, " ".join(texts_of(block)))
            else:
                yield with_text_changed(block, partial(_corrected, corrections or []))
        yield from (block for picture in page.pictures() for block in scans.read(picture, place))
    elif corrections != []:  # OCR would read them as true
        account.leave_out("it shows other text than it holds; print it to a new PDF", place)
    elif by_ocr := scans.read(page.image(), place, is_a_page=True):
        account.excuse(" ".join(left_out))
        yield from (each for each in by_ocr if getattr(each, "text", None) not in left_out)
    elif words:
        account.leave_out("its text cannot be read", place)


def _running_heads(pages: dict[int, tuple[float, list[TextItem]]]) -> dict[int, list[str]]:
    """Returns each page's texts that repeat in the margins, with no change but the page's number."""

    def shapes(number: int, text: str) -> set[str]:
        counted = (
            f"{text[: at.start()]}{int(at[0]) - number}{text[at.end() :]}" for at in re.finditer(r"\d{1,5}", text)
        )
        return {text, *(f"#{each}" for each in counted if not re.search("[$€£¥%]", text))}

    in_margins = {
        number: [each for each in items if not _MARGIN < each.y / height < 1 - _MARGIN and each.font_size < 13]
        for number, (height, items) in pages.items()
    }
    seen = Counter(
        shape for at, items in in_margins.items() for shape in {s for e in items for s in shapes(at, e.text)}
    )
    found = defaultdict[int, list[str]](list)
    for number, items in in_margins.items():
        marked = {round(each.y) for each in items if _PRINTERS_MARK.fullmatch(re.sub(r"\d+", "0", each.text.strip()))}
        for item in items:
            is_in_a_row = sum(abs(each.y - item.y) < 2 for each in items) > 3
            repeats = any(seen[shape] >= max(2, len(pages) / 3) for shape in shapes(number, item.text))
            is_by_a_mark = round(item.y) in marked and not 0.04 < item.y / pages[number][0] < 0.96
            if not is_in_a_row and (repeats or is_by_a_mark):
                found[number].append(item.text)
    return found


def _tidied(markdown: str, left_out: set[str]) -> str:
    """Takes out the lines that hold nothing but these texts, and mends words that a line's end has split."""

    def is_left_out(line: str) -> bool:
        rest = re.sub(r"\]\(\S*\)|</?u>", "", line)
        for text in sorted(left_out, key=len, reverse=True):
            rest = rest.replace(text, "")
        return rest != line and not re.search(r"\w", rest)

    text = "\n".join("" if is_left_out(line) else line for line in markdown.replace("**** ", "").splitlines())
    return re.sub(r"(?<=[a-z]{2})[-\xad] (?!(?:and|or|to|und|oder)\b)(?=[a-z]{2})", "", text)


def _corrected(corrections: list[tuple[str, str]], text: str) -> str:
    """Takes out what is struck out and marks what is raised, where pdf-inspector has missed that."""
    for drawn, meant in corrections:
        spaced = r"\s?".join(map(re.escape, drawn.replace(" ", "")))
        text = re.sub(rf"(?<![\w$€£]){spaced}(?!\w|[.,]\d){'' if meant else ' ?'}", meant.replace("\\", r"\\"), text)
    return text.strip()


def _has_rows_run_together(table: Table) -> bool:
    return any(sum(bool(_SEVERAL_FIGURES.fullmatch(cell)) for cell in row) > 1 for row in table.rows)


def _with_true_headers(blocks: list[Block], words: list[TextItem]) -> Iterator[Block]:
    """Keeps a table's first row as its header only if it is bold on the page. Markdown gives every table one."""
    bold = {word for each in words if each.is_bold for word in each.text.split()}
    for block in blocks:
        if isinstance(block, Table):
            rows = ({*" ".join(row[1:] if any(row[1:]) else row).split()} for row in block.rows)
            block = replace(block, marked=frozenset(at for at, row in enumerate(rows) if row <= bold))
        yield block


def _joined_across_pages(blocks: list[Block]) -> list[Block]:
    """Joins sentences that run on into the next column or page, and repeats the header of a table that does."""
    joined: list[Block] = []
    for block in (each for each in blocks if any(texts_of(each)) or not isinstance(each, Paragraph)):
        before = joined[-1] if joined else None
        if isinstance(before, Paragraph) and isinstance(block, Paragraph):
            was_going_on = block.page != before.page or ". " in before.text
            is_cut = block.text[0].islower() or (was_going_on and before.text[-1] not in ':”")')
            if is_cut and before.text[-1] not in ".!?":
                ending, *rest = re.split(r"(?<=[.!?])\s+(?=[A-Z])", block.text, maxsplit=1)  # the rest keeps its page
                joined[-1:] = [replace(before, text=f"{before.text} {ending}"), *(replace(block, text=r) for r in rest)]
                continue
        if isinstance(block, Table) and before and before.page != block.page:
            last = next((each for each in joined[:-3:-1] if isinstance(each, Table | Heading)), None)
            if isinstance(last, Table) and _goes_on(last, block):
                rows = block.rows[block.rows[0] == last.rows[0] :]
                block = replace(
                    last, rows=(last.rows[0], *rows), marked=frozenset({0}), page=block.page, place=block.place
                )
        joined.append(block)
    return joined


def _goes_on(table: Table, overleaf: Table) -> bool:
    if not has_a_header(table) or len(table.rows[0]) != len(overleaf.rows[0]):
        return False
    return (
        table.rows[0] == overleaf.rows[0]
        or not has_a_header(overleaf)
        or (0 in table.marked and 0 not in overleaf.marked)
    )
