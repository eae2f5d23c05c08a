"""Reads Markdown. Plain text is read the same way, as it has the same headings and lists."""

import re
from html import escape, unescape

import yaml
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin

from backend.documents.blocks import Block, Heading
from backend.documents.read.account import Account
from backend.documents.read.html import BLOCKS, html_blocks, parse_html
from backend.documents.read.styles import remove_unseen

_FRONT_MATTER = re.compile(r"\A---\n(\w[\w-]*:.*?)\n---\n", re.DOTALL)
_INLINE_TAGS = "a abbr b br cite code del em font i img ins kbd mark picture q s script small source span strike"
_TAGS = {*BLOCKS, *_INLINE_TAGS.split(), *"strong style sub sup svg path time u var video wbr".split()}
_BARE_TAG = re.compile(r"<([A-Za-z][\w ]*)>")
# What is in the source and not on the page: comments, tags, pictures, addresses, labels and a list's numbers.
_SYNTAX = re.compile(
    r"(?ms)<!--.{0,20000}?-->|</?[a-zA-Z][^<>]*>|!\[[^\[\]]*\]|(?<=\])(?:\([^()]*\)|\[[^\[\]]*\])|\[\^[^\[\]]*\]"
    r"|^ {0,3}\[[^\[\]]+\]: [^\n]*|^[ \t>*-]*\d+[.)] |^[ \t]*(?:```|~~~)[^\n]*"
)
_PARSER = (
    MarkdownIt("commonmark", {"maxNesting": 200}).enable(["table", "strikethrough"]).use(footnote_plugin, inline=False)
)


def markdown_blocks(text: str, account: Account | None = None) -> list[Block]:
    text, title = "\n".join(text.replace("\xa0", " ").splitlines()), None
    if front_matter := _FRONT_MATTER.match(text):
        text, title = text[front_matter.end() :], _title(front_matter[1])
    text = _BARE_TAG.sub(lambda tag: tag[0] if tag[1].strip().lower() in _TAGS else escape(tag[1]), text)  # <Power>
    account = account or Account()
    for number, line in enumerate(_SYNTAX.sub(lambda found: " " + "\n" * found[0].count("\n"), text).split("\n"), 1):
        account.expect(f"line {number}", [unescape(line)])
    root = parse_html(_PARSER.render(text))
    remove_unseen(root, account)
    for heading in root.iter("h1", "h2"):
        if "\n" in heading.text_content().strip():  # several lines above a rule
            heading.tag = "p"
    opening = [Heading(title, 0)] if title and root.find(".//h1") is None else []
    return [*opening, *html_blocks(root)]


def _title(front_matter: str) -> str | None:
    try:
        title = yaml.load(front_matter, yaml.BaseLoader).get("title")
    except (yaml.YAMLError, AttributeError):
        return None
    return title if isinstance(title, str) else None
