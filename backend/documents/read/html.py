"""Turns HTML into blocks. Markdown and a PDF's text come this way too."""

import re
import string
from collections.abc import Iterator

from lxml import etree, html
from markdown_it.common.html_blocks import block_names

from backend.documents.blocks import QUESTION_LEVEL, Block, Heading, Items, Paragraph, Table
from backend.documents.lines import RAISED, flattened, paragraphs
from backend.documents.read.account import Account
from backend.documents.read.cells import Cell, table_of
from backend.documents.read.package import Element
from backend.errors import SetupError

MOST_DEPTH = 2000
BLOCKS = {*block_names, "pre"}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BREAK = "\u2028"  # a <br>, where a plain line end may be only wrapping


def parse_html(text: str) -> Element:
    parser = html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    root = etree.fromstring(f"<html>{text}".replace("\xa0", " ").encode(errors="replace"), parser)
    if any(each.type_name == "ERR_RESOURCE_LIMIT" or "depth" in each.message for each in parser.error_log):
        raise SetupError(f"its elements are nested over {MOST_DEPTH:,} deep, which is the limit. Print it to a PDF")
    return root


def remove(element: Element, account: Account) -> None:
    """Leaves an element out for a known reason."""
    if element.getparent() is not None:
        account.excuse(text_in(element))
        element.drop_tree()


def html_blocks(root: Element) -> list[Block]:
    """Reads all that is under an element, from which the unseen has been removed."""
    _spell_out_marks(root)
    for block in list(root.iter(*BLOCKS)):
        for holder in block.iterancestors():  # a link round a card is a block too
            if holder.tag in BLOCKS:
                break
            holder.tag = "div"
    blocks: list[Block] = []
    _add_children(root, blocks)
    return blocks


def text_in(element: Element) -> str:
    """Returns an element's text. Digits from two elements are kept apart, except two after a price: its pence."""
    parts: list[str] = []
    for event, node in etree.iterwalk(element, ("start", "end")):
        if node.tag in BLOCKS or (node.tag == "br" and event == "start"):
            parts.append(_BREAK)
        if text := node.text if event == "start" else node.tail if node is not element else "":
            _add_text(parts, text)
    return "".join(parts)


def _add_text(parts: list[str], text: str) -> None:
    if text and parts and parts[-1][-1] in string.digits and text[0] in string.digits:
        are_pence = re.fullmatch(r"\d\d", text.strip()) and re.search(r"[$€£][\d,]+$", "".join(parts[-3:])[-20:])
        text = text.translate(RAISED) if are_pence else f": {text}"
    parts += [text] if text else []


def _spell_out_marks(root: Element) -> None:
    """Gives drawn ticks, tick boxes and footnotes the form that they have in print."""
    for icon in root.xpath(".//td//*[self::img or self::svg or self::i or self::span][@alt or @aria-label or @title]"):
        if not icon.text_content().strip():
            icon.text = icon.get("aria-label") or icon.get("alt") or icon.get("title")
    for box in root.xpath(".//input[@type='checkbox']"):
        box.text = "[x] " if "checked" in box.attrib else "[ ] "
    notes = {f"#{note.get('id')}": note for note in root.xpath(".//li[@id]")}
    marks: dict[str, str] = {}
    for raised in root.xpath(".//sup[not(.//sup)]"):
        target, text = "".join(raised.xpath(".//a/@href")), raised.text_content()
        raised[:] = []
        raised.text = marks.setdefault(target, footnote_mark(len(marks))) if target in notes else text.translate(RAISED)
    for target, mark in marks.items():
        etree.SubElement(root, "p").text = f"{mark} {_one_line(notes[target]).rstrip('↩︎↑ ')}"
        notes[target].clear(keep_tail=True)


def footnote_mark(count: int) -> str:
    """Returns a footnote's mark. It has three digits, so that it cannot be taken for pence or a power."""
    return str(101 + count).translate(RAISED)


def _add_children(parent: Element, blocks: list[Block]) -> None:
    parts, bold = [parent.text] if parent.text else [], list[str]()
    for child in [*parent, None]:
        if child is not None and child.tag not in BLOCKS:
            _add_text(parts, own := text_in(child))
            bold += [own] if child.tag in ("b", "strong") else []
        else:
            text = "".join(parts)
            lines = re.sub(f"{_BREAK}\n?", "\n", text)
            blocks += paragraphs(lines, "".join(bold).strip() == text.strip(), are_wrapped=_BREAK not in text)
            parts, bold = [], []
            if child is not None:
                _add_block(child, blocks)
        if child is not None:
            _add_text(parts, child.tail or "")


def _add_block(tag: Element, blocks: list[Block]) -> None:
    if tag.tag in _HEADINGS and not _has(tag, "br"):
        blocks += [Heading(text, int(tag.tag[1]))] if (text := _one_line(tag)) else []
    elif tag.tag == "table" and not _has(tag, *_HEADINGS[:3]):  # otherwise it only lays the page out
        blocks += [Paragraph(f"{_one_line(each).rstrip(':')}:") for each in tag.iterchildren("caption")]
        blocks += table_of([list(map(_cell, row.iterchildren("td", "th"))) for row in tag.xpath("tr | */tr")])
    elif tag.tag in ("ul", "ol") and not _has(tag, "table", *_HEADINGS[1:4]):
        blocks.append(Items(tuple(flattened(list(_items(tag, 0)))), tag.tag == "ol"))
    elif tag.tag == "dl":
        rows, term = [], ""
        for each in tag.iter("dt", "dd"):
            term = _one_line(each) if each.tag == "dt" else term
            rows += [(term, _one_line(each))] if each.tag == "dd" else []
        blocks.append(Table(tuple(rows)))
    else:
        _add_children(tag, blocks)
        blocks += [Heading("", QUESTION_LEVEL)] if tag.tag == "details" else []


def _has(tag: Element, *names: str) -> bool:
    return next(tag.iterdescendants(*names), None) is not None


def _cell(cell: Element) -> Cell:
    blocks: list[Block] = []
    if _has(cell, "table"):
        _add_children(cell, blocks)
    elif text := "\n".join(filter(None, (" ".join(line.split()) for line in text_in(cell).split(_BREAK)))):
        blocks.append(Paragraph(text))
    across, down = (
        int(span) if re.fullmatch("[0-9]{1,5}", span := cell.get(name, "")) else 1 for name in ("colspan", "rowspan")
    )
    return Cell(blocks, cell.tag == "th" or _has(cell, "b", "strong"), across, down)


def _items(items: Element, depth: int) -> Iterator[tuple[int, str]]:
    for item in items:
        if item.tag in ("ul", "ol"):
            yield from _items(item, depth + 1)
            continue
        inner = [each for nested in item.iterchildren("ul", "ol") for each in _items(nested, depth + 1)]
        for nested in list(item.iterchildren("ul", "ol")):
            nested.clear(keep_tail=True)
        yield depth, "\n".join(filter(None, (" ".join(line.split()) for line in text_in(item).split(_BREAK))))
        yield from inner


def _one_line(element: Element) -> str:
    return " ".join(text_in(element).split())
