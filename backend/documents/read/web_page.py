"""Reads a saved web page: its content, without its navigation."""

import re
from pathlib import Path

from css_inline import CSSInliner, InlineError
from lxml import etree, html

from backend.documents.blocks import Block, Heading, placed
from backend.documents.read.account import Account
from backend.documents.read.html import BLOCKS, html_blocks, parse_html, remove, text_in
from backend.documents.read.package import Element
from backend.documents.read.saved_page import linked_sheets
from backend.documents.read.styles import remove_unseen, rules_of
from backend.errors import SetupError
from backend.text.files import decode_text

_AROUND = (
    ".//nav | .//dialog | .//*[@role='navigation' or @role='contentinfo' or @role='search' or @role='dialog']"
    " | .//*[self::header or self::footer or self::aside or @role='banner']"
    "[not(ancestor::main or ancestor::article or ancestor::section or ancestor::*[@role='main'])]"
)
# Whole names only: "card-footer" and "gps-navigation" are content.
_NAMED_SO = re.compile(
    r"(?i)(?:(?:site|page|main|top|global)[-_])?(?:nav|navbar|navigation|breadcrumbs?|sidebar|footer)"
    r"|cookies?[-_](?:banner|bar|notice|consent|popup)|skip[-_]\w+"
)


def web_page_blocks(file: Path, account: Account) -> list[Block]:
    page = parse_html(decode_text(file.read_bytes()))
    title, rules = " ".join(page.xpath("string(//title)").split()), rules_of(page, file)
    if lacks_styles := None in linked_sheets(page, file).values():
        cure = "name it in the showcase file beside its folder of files, or print it to a PDF"
        account.warn(f"Its style sheets are missing, so check for hidden text ({cure})", "the page")
    etree.strip_elements(page, "script", "style", "link", with_tail=False)
    if rules:
        try:
            inliner = CSSInliner(extra_css=rules, load_remote_stylesheets=False)
            page = parse_html(inliner.inline(html.tostring(page, encoding="unicode")))
        except InlineError as error:
            raise SetupError("its styles cannot be read. Print it to a PDF") from error
    account.expect("the page", text_in(page).split("\u2028"))
    remove_unseen(page, account, lacks_styles)
    for element in page.iter():
        if element.tag != "pre":
            element.text = element.text and re.sub(r"\s+", " ", element.text)
        element.tail = element.tail and re.sub(r"\s+", " ", element.tail)
    named = (
        each
        for each in page.xpath(".//*[@class or @id]")
        if any(map(_NAMED_SO.fullmatch, f"{each.get('class')} {each.get('id')}".split()))
    )
    for element in [*page.xpath(_AROUND), *named]:
        if not element.xpath(".//h1 | .//article | .//main"):  # it wraps the whole page
            remove(element, account)
    for element in [each for each in page.iter("li", "p", "div") if _is_only_links(each)]:
        remove(element, account)
    opening = [Heading(title, 0)] if title and page.find(".//h1") is None else []
    return placed([*opening, *html_blocks(page)], "the page")


def _is_only_links(element: Element) -> bool:
    if (
        next(element.iterdescendants(*BLOCKS), None) is not None
        or next(element.iterancestors("table"), None) is not None
    ):
        return False
    links = [each for each in element.iter("a") if not re.match("mailto:|tel:|$", each.get("href", ""))]
    own, theirs = (re.sub(r"\W", "", "".join(each.text_content() for each in part)) for part in ([element], links))
    return bool(links) and own == theirs and not re.search("[$€£]", element.text_content())
