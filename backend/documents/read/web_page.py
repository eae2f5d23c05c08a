"""Reads a saved web page: its content, without its navigation."""

import re

from bs4 import Tag
from bs4.element import NavigableString
from css_inline import CSSInliner, InlineError

from backend.documents.blocks import Block, Heading
from backend.documents.read.html import html_blocks, parse_html
from backend.errors import SetupError

_AROUND = "nav, aside, footer, dialog, [role=navigation], [role=contentinfo], [role=search], [role=dialog]"
_NAMED_SO = re.compile(r"(?i)(?:^|[-_ ])(?:nav|navbar|navigation|breadcrumbs?|sidebar|footer|cookies?|skip)(?:$|[-_ ])")


def web_page_blocks(html: str) -> list[Block]:
    try:  # a class can hide words or strike them out
        soup = parse_html(CSSInliner(load_remote_stylesheets=False).inline(html))
    except InlineError as error:
        raise SetupError("its styles cannot be read. Print it to a PDF") from error
    root = soup.select_one("main, [role=main]") or soup
    for text in list(root.find_all(string=True)):
        if type(text) is NavigableString and not text.find_parent("pre"):
            text.replace_with(re.sub(r"\s+", " ", text))
    named = [*root.find_all(class_=_NAMED_SO), *root.find_all(id=_NAMED_SO)]
    banners = [
        each for each in root.select("header, [role=banner]") if root is soup and not each.find_parent("article")
    ]
    for tag in (*root.select(_AROUND), *named, *banners):
        if not tag.find(["h1", "article"]):  # a wrapper of the whole page may be named "has-sidebar"
            tag.extract()
    for tag in root.find_all(["li", "p", "div"]):
        if _is_only_links(tag):
            tag.extract()
    blocks = list(html_blocks(root))
    title = re.search(r"(?is)<title>([^<]{1,200})</title>", html)
    return [Heading(parse_html(title[1]).get_text().strip(), 0), *blocks] if title and not root.find("h1") else blocks


def _is_only_links(tag: Tag) -> bool:
    if tag.find(["p", "div", "li", "table", re.compile(r"h\d")]) or tag.find_parent("table"):
        return False
    links = [link for link in tag.find_all("a", href=True) if not re.match("mailto:|tel:", str(link["href"]))]
    return bool(links) and re.sub(r"\W", "", tag.get_text()) == re.sub(r"\W", "", "".join(map(Tag.get_text, links)))
