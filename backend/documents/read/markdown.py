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
_BARE_TAG = re.compile(r"(?i)<(?![a-z\d]+ +(?:hidden|open|controls)\b)([a-z][\w ]*)>")  # with no boolean attribute
# What is in the source and not on the page: comments, tags, pictures, addresses, labels and a list's numbers.
_SYNTAX = re.compile(
    r"(?ms)<!--.{0,20000}?-->|</?[a-zA-Z][^<>]*>|!\[[^\[\]]*\]|(?<=\])(?:\([^()]*\)|\[[^\[\]]*\])|\[\^[^\[\]]*\]"
    r"|^ {0,3}\[[^\[\]]+\]: [^\n]*|^[ \t>*-]*\d+[.)] |^[ \t]*(?:```|~~~)[^\n]*"
)
_CODE = re.compile(
    r"""(?imx) ^\ {0,3} (?:
        (?P<fence>`{3,}+(?!.*`)|~{3,}) (?s:.*?) (?:^\ {0,3}(?P=fence)|\Z)
        | <(?P<tag>script|style)\b (?s:(?!^\ {0,3}<(?P=tag)\b).)*? </(?P=tag)>  # closed before another opens
        | <(?P<unclosed>script|style)\b .* (?:\n[ \t]*\S.*)*
    )"""
)
_END = "end-of-the-file"
_PARSER = (
    MarkdownIt("commonmark", {"maxNesting": 200}).enable(["table", "strikethrough"]).use(footnote_plugin, inline=False)
)


def markdown_blocks(text: str, account: Account | None = None) -> list[Block]:
    text, title = "\n".join(text.replace("\xa0", " ").splitlines()), None
    if front_matter := _FRONT_MATTER.match(text):
        text, title = text[front_matter.end() :], _title(front_matter[1])
    text = _BARE_TAG.sub(lambda tag: tag[0] if tag[1].strip().lower() in _TAGS else escape(tag[1]), text)  # <Power>
    text = _without_unclosed_code(text, account := account or Account())
    for number, line in enumerate(_SYNTAX.sub(lambda found: " " + "\n" * found[0].count("\n"), text).split("\n"), 1):
        account.expect(f"line {number}", [unescape(line)])
    root = parse_html(f'{_PARSER.render(text)}<p id="{_END}"></p>')
    remove_unseen(root, account)
    if root.find(f".//p[@id='{_END}']") is None:
        account.warn("A comment or a tag is never closed, so it hides all that follows. Close it", "the file's end")
    for heading in root.iter("h1", "h2"):
        if "\n" in heading.text_content().strip():  # several lines above a rule
            heading.tag = "p"
    opening = [Heading(title, 0)] if title and root.find(".//h1") is None else []
    return [*opening, *html_blocks(root)]


def _without_unclosed_code(text: str, account: Account) -> str:
    """A script that is never closed would take the rest of the file with it. It ends at the next empty line."""

    def drop(found: re.Match[str]) -> str:
        if not found["unclosed"]:
            return found[0]
        account.warn("Left out, because its tag is never closed", f"<{found['unclosed'].lower()}>", found[0])
        return "\n" * found[0].count("\n")

    return _CODE.sub(drop, text)


def _title(front_matter: str) -> str | None:
    try:
        title = yaml.load(front_matter, yaml.BaseLoader).get("title")
    except (yaml.YAMLError, AttributeError):
        return None
    return title if isinstance(title, str) else None
