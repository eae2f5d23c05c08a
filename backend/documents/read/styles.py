"""Works out which text of a web page a reader sees, on a desktop's screen."""

import re
from collections.abc import Iterator
from pathlib import Path

import tinycss2

from backend.documents.read.account import UNDECIDED, Account
from backend.documents.read.colours import BLACK, WHITE, Colour, is_legible, parse_colour
from backend.documents.read.html import remove, text_in
from backend.documents.read.package import Element
from backend.documents.read.saved_page import linked_sheets
from backend.text.files import decode_text

_SCREEN_PIXELS = 1280
_NEVER_SHOWN = {*"head script style template noscript svg iframe select textarea del s strike object datalist".split()}
_PROPERTIES = re.compile(
    r"display|visibility|opacity|color|background(?:-color|-image)?|font-size|text-(?:decoration(?:-line)?|indent)"
    r"|vertical-align|left|top|clip|(?:max-)?height|overflow|position"
)
_HIDDEN = re.compile(
    r"display:none|visibility:(?:hidden|collapse)|line-through|(?:left|top|indent):-\d{4}|clip:rect\([01]"
    r"|opacity:0(?:\.0\d*)?;|height:0(?:px)?;.*overflow:hidden"
)
_SHOWN_AT_A_CLICK = re.compile(r"(?i)\b(?:tab-?(?:pane|panel|content)|accordion|collapse)")
# The names that sites give to what their style sheets hide or strike out.
_OFTEN_HIDDEN = re.compile(
    r"(?i)(?<![a-z:])(?:hid(?:e|den)|invisible|none|sr-only|old|was|strike\w*|through|compare|regular|rrp|crossed)(?![a-z])"
)
_TWO_PRICES = re.compile(r"(?:[$€£] ?\d[\d.,]*\s*){2}|(?:\d[\d.,]{0,12} ?[$€£]\s*){2}")


def rules_of(root: Element, page: Path) -> str:
    """Returns the rules that hold on the screen and bear on what is seen, in their order."""
    linked = linked_sheets(root, page)
    sheets = (
        decode_text(file.read_bytes()) if (file := linked.get(each)) else each.text or ""
        for each in root.iter("link", "style")
        if _holds(each.get("media", ""))
    )
    return "\n".join(rule for sheet in sheets for rule in _rules(tinycss2.parse_stylesheet(sheet, True, True)))


def remove_unseen(root: Element, account: Account, lacks_styles: bool = False) -> None:
    """Takes a page whose styles are inline. Struck-out words are no longer true, so they go too."""
    opened = {name for names in root.xpath("//@aria-controls") for name in names.split()}
    for opener in root.iter("button", "summary"):
        if opener.text_content().strip().endswith("?"):
            opener.tag = "p"
            if (answer := opener.getnext()) is not None:
                answer.attrib.clear()
    pending: list[tuple[Element, Colour | None, Colour | None, bool]] = [(root, BLACK, WHITE, False)]
    while pending:
        element, ink, paper, is_tiny = pending.pop()
        style = _style_of(element)
        names = f"{element.get('class', '')} {element.get('role', '')}"
        opens = element.get("id") in opened or _SHOWN_AT_A_CLICK.search(names)
        is_hidden = "hidden" in element.attrib or _HIDDEN.search("".join(f"{k}:{v};" for k, v in sorted(style.items())))
        is_an_icon = element.tag == "svg" and element.get("aria-label")  # which is read by that label
        if (element.tag in _NEVER_SHOWN and not is_an_icon) or (is_hidden and not opens):
            remove(element, account)
            continue
        if (
            lacks_styles
            and _OFTEN_HIDDEN.search(names)
            and not re.search(r"\b(?:sm|md|lg|xl)[:-]", names)
            and element.tag != "body"
        ):
            account.leave_out(UNDECIDED, "the page", text_in(element))
            remove(element, account)
            continue
        if "super" in style.get("vertical-align", ""):
            element.tag = "sup"
        if (named := style.get("color") or element.get("color")) not in (None, "inherit"):
            ink = parse_colour(named)
        fill = (
            style.get("background-image")
            or style.get("background-color")
            or style.get("background")
            or element.get("bgcolor")
        )
        if fill not in (None, "none", "transparent", "inherit", "initial", "00"):
            paper = None if re.match(r"rgba|#.{4}(?:.{4})?$", fill) else parse_colour(fill)
        if size := style.get("font-size"):
            is_tiny = bool(re.fullmatch(r"0[a-z%]*|[0-2](?:\.\d+)?p[xt]", size))
        if is_tiny or named == "transparent" or not is_legible(ink, [paper]):
            _blank(element, account, is_sure=is_tiny or not any(map(_lies_over_something, element.iterancestors())))
        pending += ((child, ink, paper, is_tiny) for child in element)
    for element in list(root.iter("p", "div", "td", "li")) if lacks_styles else ():
        if len(element) and not element.xpath("p | div | table | ul") and _TWO_PRICES.search(text := text_in(element)):
            account.leave_out("one of two prices may be struck out", "the page", text)
            remove(element, account)


def _lies_over_something(element: Element) -> bool:
    return _style_of(element).get("position") == "absolute"


def _blank(element: Element, account: Account, is_sure: bool) -> None:
    """Removes its own text. Its children may have colours of their own."""
    element.text = account.shown(element.text or "", False if is_sure else None, "the page")
    for child in element:
        child.tail = account.shown(child.tail or "", False if is_sure else None, "the page")


def _style_of(element: Element) -> dict[str, str]:
    pairs = (each.partition(":") for each in re.sub(r"\s|!important", "", element.get("style", "").lower()).split(";"))
    return {name: value for name, _, value in pairs if _PROPERTIES.fullmatch(name)}


def _rules(rules: list[Element]) -> Iterator[str]:
    for rule in rules:
        if rule.type == "qualified-rule":
            declared = tinycss2.parse_blocks_contents(rule.content, True, True)
            if kept := [
                each.serialize()
                for each in declared
                if each.type == "declaration" and _PROPERTIES.fullmatch(each.lower_name)
            ]:
                yield f"{tinycss2.serialize(rule.prelude)}{{{';'.join(kept)}}}"
        elif rule.type == "at-rule" and rule.content:
            kind = rule.lower_at_keyword
            if kind in ("supports", "layer") or (kind == "media" and _holds(tinycss2.serialize(rule.prelude))):
                yield from _rules(tinycss2.parse_rule_list(rule.content, True, True))


def _holds(media: str) -> bool:
    def holds(query: str) -> bool:
        widths = re.findall(r"(min-width:|max-width:|width[<>]=?)([\d.]+)(px|r?em)", query)
        fits = all(
            (float(size) * (1 if unit == "px" else 16) <= _SCREEN_PIXELS) == ("min" in side or ">" in side)
            for side, size, unit in widths
        )
        return (fits and not re.search("print|dark|portrait|reduce|forced", query)) != query.startswith("not")

    return any(map(holds, re.sub(r"\s", "", media.lower()).split(",")))
