"""Parses Markdown into blocks. Plain text is parsed the same way, as it has the same headings and lists."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.tree import SyntaxTreeNode

from backend.showcase.documents.blocks import Block, Heading, Items, Table, blocks_in_lines

_FRONT_MATTER = re.compile(r"\A---\n\w[\w-]*:.*?\n---\n", re.DOTALL)
_STRUCK_OUT = re.compile(r"(?is)<(del|s|strike)(?: [^<>]*)?>.{0,500}?</\1> ?")
_INLINE_TAGS = "a abbr b br cite code em font i img ins kbd mark picture pre q script small source span strong style"
_TAGS = {*block_names, *_INLINE_TAGS.split(), "sub", "sup", "svg", "path", "time", "u", "var", "video", "wbr"}
_MAX_JOINED_ITEM = 100
_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def markdown_blocks(text: str) -> list[Block]:
    text = _FRONT_MATTER.sub("", "\n".join(text.splitlines()).replace("\xa0", " "))
    text = _STRUCK_OUT.sub("", text)
    return [block for node in SyntaxTreeNode(_PARSER.parse(text)).children for block in _blocks(node)]


def _blocks(node: SyntaxTreeNode) -> Iterator[Block]:
    if node.type == "heading" and "\n" not in _words(node).strip():  # several lines above a rule are not a heading
        yield Heading(_one_line(node), int(node.tag[1]))
    elif node.type == "table":
        rows = (row for part in node.children for row in part.children)
        yield Table(tuple(tuple(map(_one_line, row.children)) for row in rows), has_header=True)
    elif node.type.endswith("_list"):
        yield Items(tuple(_items(node)), node.type == "ordered_list")
    elif node.type == "blockquote":
        for child in node.children:
            yield from _blocks(child)
    else:
        for paragraph in re.split(r"\n\s*\n", _words(node)):
            yield from blocks_in_lines(paragraph.split("\n"))


def _items(node: SyntaxTreeNode) -> Iterator[str]:
    """Flatten a list. Nested items are prefixed with their parent's text, which says what they are about."""
    for item in node.children:
        own = "\n".join(_one_line(child) for child in item.children if not child.type.endswith("_list")).strip()
        inner = [each for child in item.children if child.type.endswith("_list") for each in _items(child)]
        joined = ", ".join(" ".join(each.split()).rstrip(".") for each in inner)
        if own.endswith("?") or not own:
            yield "\n".join([own, *inner]).strip()
        elif not inner:
            yield own
        else:
            yield from (
                f"{own.rstrip('.:')}: {each}" for each in (inner if len(joined) > _MAX_JOINED_ITEM else [joined])
            )


def _one_line(node: SyntaxTreeNode) -> str:
    return " ".join(_words(node).split())


def _words(node: SyntaxTreeNode) -> str:
    """Return a node's visible text. Struck-out text is dropped, as it is no longer true."""
    if node.type in ("image", "s"):
        return ""
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    if node.type.startswith("html_"):
        return _VisibleText(node.content).text
    if node.type in ("paragraph", "tr", "th", "td"):
        return "".join(map(_words, node.children)) + " "
    return "".join(map(_words, node.children)) if node.children else node.content if node.token else ""


class _VisibleText(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.text = ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in ("td", "th"):
            self.text += "\t"
        elif tag in ("br", "tr", "li", "p", "div", "summary"):
            self.text += "\n"
        elif tag not in _TAGS and "=" not in (written := self.get_starttag_text() or ""):
            self.text += written.strip("<>/")  # "Press <Power>"

    def handle_endtag(self, tag: str) -> None:
        self.text += "\n" * (tag == "summary" or bool(re.fullmatch(r"h\d", tag)))

    def handle_data(self, data: str) -> None:
        if self.cdata_elem is None:  # not a script or a style
            self.text += re.sub(r"\s+", " ", data)
