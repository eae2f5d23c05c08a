"""Turns HTML into blocks. Markdown, Word, PowerPoint and a PDF's text all come this way."""

import re
import string
from collections.abc import Iterable, Iterator

from bs4 import BeautifulSoup, Tag
from bs4.element import NavigableString, PageElement
from markdown_it.common.html_blocks import block_names

from backend.documents.blocks import (
    QUESTION_LEVEL,
    Block,
    Heading,
    Items,
    Paragraph,
    blocks_in_lines,
    table_of,
)

_UNSEEN = "head, script, style, template, noscript, svg, iframe, select, textarea, del, s, strike, [hidden]"
_UNSEEN_STYLE = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden|line-through")
_BLOCKS = {*block_names, "pre"}
RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_MAX_JOINED_ITEM, _MAX_SPAN, _MAX_BOLD_HEADING = 100, 64, 80


def parse_html(html: str) -> BeautifulSoup:
    """Parses it, and leaves only what a reader sees and may believe. Struck-out words are no longer true."""
    soup = BeautifulSoup(html, "lxml")
    for icon in soup.select("td :is(img, svg, i, span):is([alt], [aria-label], [title])"):  # a tick that is drawn
        if not icon.get_text().strip() or icon.name == "svg":
            icon.replace_with(str(icon.get("aria-label") or icon.get("alt") or icon.get("title") or ""))
    for opener in soup.find_all(["button", "summary"]):  # an accordion shows its answer at a click
        answer = soup.find(id=opener.get("aria-controls") or "?") or opener.find_next_sibling()
        if opener.get_text().strip().endswith("?"):
            opener.name = "p"
            if answer:
                answer.attrs.clear()
    for tag in [*soup.select(_UNSEEN), *soup.find_all(style=_UNSEEN_STYLE)]:
        tag.extract()
    for box in soup.select("input[type=checkbox]"):
        box.replace_with("[x] " if box.has_attr("checked") else "[ ] ")
    notes = {f"#{note['id']}": note for note in soup.select("li[id]")}
    marks: dict[str, str] = {}
    for raised in [*soup.find_all("sup"), *soup.find_all(style=re.compile(r"vertical-align\s*:\s*super"))]:
        link = raised.find("a")
        if link and (target := str(link.get("href"))) in notes:  # a footnote, which is set as a printed page has it
            raised.string = marks.setdefault(target, str(101 + len(marks)).translate(RAISED))
        elif not raised.find("sup"):
            raised.string = raised.get_text().translate(RAISED)
    for target, mark in marks.items():
        soup.append(soup.new_tag("p", string=f"{mark} {_one_line(notes[target].extract()).rstrip('↩︎↑ ')}"))
    return soup


def html_blocks(root: Tag, page: int | None = None) -> Iterator[Block]:
    run: list[PageElement] = []
    for node in [*root.children, None]:
        if node is not None and not _is_a_block(node):
            run.append(node)
            continue
        yield from _paragraphs(run, page)
        run = []
        if isinstance(node, Tag):
            yield from _block(node, page)


def _is_a_block(node: PageElement) -> bool:
    return isinstance(node, Tag) and (node.name in _BLOCKS or bool(node.find(_BLOCKS)))


def _block(tag: Tag, page: int | None) -> Iterator[Block]:
    if re.fullmatch(r"h\d", tag.name) and not tag.find("br"):
        yield from [Heading(text, int(tag.name[1]), page)] if (text := _one_line(tag)) else []
    elif tag.name == "table" and not tag.find(["table", "h1", "h2", "h3"]):  # otherwise it only lays the page out
        yield from [Paragraph(f"{_one_line(caption).rstrip(':')}:", page) for caption in tag.find_all("caption")]
        yield from _table(tag, page)
    elif tag.name in ("ul", "ol") and not tag.find(["table", "h2", "h3", "h4"]):
        yield Items(tuple(_items(tag)), tag.name == "ol", page)
    elif tag.name == "dl":
        terms = [(_one_line(each.find_previous("dt")), _one_line(each)) for each in tag.find_all("dd")]
        yield from table_of(terms, False, page)
    else:
        yield from html_blocks(tag, page)
        yield from [Heading("", QUESTION_LEVEL)] if tag.name == "details" else []


def _paragraphs(run: list[PageElement], page: int | None) -> Iterator[Block]:
    text = _joined(run)
    bold = "".join(_text(each) for each in run if isinstance(each, Tag) and each.name in ("b", "strong"))
    if bold.strip() == (line := text.strip()) and re.fullmatch(rf".{{1,{_MAX_BOLD_HEADING}}}[^.:!\n]", line):
        yield Heading(" ".join(line.split()), 6, page)
        return
    for paragraph in re.split(r"\n\s*\n", text):
        yield from blocks_in_lines(paragraph.split("\n"), page)


def _table(table: Tag, page: int | None) -> Iterator[Block]:
    lines = [row.find_all(["td", "th"], recursive=False) for row in table.find_all("tr")]
    rows: list[dict[int, str]] = [{} for _ in lines]
    for at, line in enumerate(lines):
        column = 0
        for cell in line:
            while column in rows[at]:
                column += 1
            for row in rows[at : at + _span(cell, "rowspan")]:
                row |= dict.fromkeys(range(column, column + _span(cell, "colspan")), _one_line(cell))
    cells = [[row.get(at, "") for at in range(max(row, default=-1) + 1)] for row in rows]
    first = [cell for cell in (lines[0] if lines else ()) if cell.get_text().strip()]
    is_marked = bool(first) and all(cell.name == "th" or cell.find(["b", "strong"]) for cell in first)
    names_its_rows = bool(first) and first[0].name == "th" and not is_marked
    yield from table_of(cells, True if is_marked else False if names_its_rows else None, page)


def _span(cell: Tag, name: str) -> int:
    return min(_MAX_SPAN, max(1, int(span))) if re.fullmatch(r"[0-9]{1,5}", span := str(cell.get(name))) else 1


def _items(items: Tag) -> Iterator[str]:
    """Flattens a list. Nested items are prefixed with their parent's text, which says what they are about."""
    for item in items.find_all(True, recursive=False):
        if item.name in ("ul", "ol"):
            yield from _items(item)
            continue
        inner = [each for nested in item.find_all(["ul", "ol"], recursive=False) for each in _items(nested.extract())]
        own = "\n".join(filter(None, map(_one_line, item.children if item.find("p") else [item])))
        joined = ", ".join(" ".join(each.split()).rstrip(".") for each in inner)
        if own.endswith("?") or not own or not inner:
            yield "\n".join([own, *inner]).strip()
        else:
            yield from (
                f"{own.rstrip('.:')}: {each}" for each in (inner if len(joined) > _MAX_JOINED_ITEM else [joined])
            )


def _one_line(node: PageElement | None) -> str:
    return " ".join(_text(node).split())


def _joined(nodes: Iterable[PageElement]) -> str:
    """Digits from two elements are not one figure. Two of them after a price are its pence."""
    parts: list[str] = []
    for text in filter(None, map(_text, nodes)):
        if parts and parts[-1][-1] in string.digits and text[0] in string.digits:
            are_pence = re.fullmatch(r"\d\d", text.strip()) and re.search(r"[$€£][\d,]+$", "".join(parts[-3:]))
            text = text.translate(RAISED) if are_pence else f": {text}"
        parts.append(text)
    return "".join(parts)


def _text(node: PageElement | None) -> str:
    if isinstance(node, Tag):
        text = _joined(node.children)
        return "\n" if node.name == "br" else f" {text} " if node.name in _BLOCKS else text
    return str(node).replace("\xa0", " ") if type(node) is NavigableString else ""  # a comment is of a subclass
