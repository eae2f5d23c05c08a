"""Reads Markdown. Plain text is read the same way, as it has the same headings and lists."""

import re
from html import escape

import yaml
from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from mdit_py_plugins.footnote import footnote_plugin

from backend.documents.blocks import Block, Heading
from backend.documents.read.html import html_blocks, parse_html

_FRONT_MATTER = re.compile(r"\A---\n(\w[\w-]*:.*?)\n---\n", re.DOTALL)
_INLINE_TAGS = "a abbr b br cite code del em font i img ins kbd mark picture pre q s script small source span strike"
_TAGS = {*block_names, *_INLINE_TAGS.split(), *"strong style sub sup svg path time u var video wbr".split()}
_BARE_TAG = re.compile(r"<([A-Za-z][\w ]*)>")
_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).use(footnote_plugin, inline=False)


def markdown_blocks(text: str, page: int | None = None) -> list[Block]:
    text, title = "\n".join(text.splitlines()), None
    if front_matter := _FRONT_MATTER.match(text):
        text, title = text[front_matter.end() :], _title(front_matter[1])
    text = _BARE_TAG.sub(lambda tag: tag[0] if tag[1].strip().lower() in _TAGS else escape(tag[1]), text)  # <Power>
    soup = parse_html(_PARSER.render(text))
    for heading in soup.select("h1, h2"):
        if "\n" in heading.get_text().strip():  # several lines above a rule
            heading.name = "p"
    blocks = list(html_blocks(soup, page))
    return [Heading(title, 0), *blocks] if title and not soup.h1 else blocks


def _title(front_matter: str) -> str | None:
    try:
        title = yaml.load(front_matter, yaml.BaseLoader).get("title")
    except (yaml.YAMLError, AttributeError):
        return None
    return title if isinstance(title, str) else None
