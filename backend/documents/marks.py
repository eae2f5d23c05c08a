"""Puts a document's small marks into words: footnotes, raised pence and tick boxes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from backend.documents.blocks import Block, Items, Paragraph, texts_of, with_text_changed

_DIGITS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
_MARK = r"[⁰¹²³⁴-⁹]+(?:,[⁰¹²³⁴-⁹]+)*|[†‡]|(?<!\*)\*{1,3}(?![\w*]| ?\d)"
_MARKED = re.compile(
    rf"(?P<before>[^\s⁰¹²³⁴-⁹*†‡]*[^\s⁰¹²³⁴-⁹*†‡.,;:])(?P<stop>[.,;:]?)(?: (?=[⁰¹²³⁴-⁹]))?(?P<mark>{_MARK})"
)
_NOTE = re.compile(r"(?P<mark>[⁰¹²³⁴-⁹]+|[†‡]|\*{1,3}|\d\d?(?=[.)]? [A-Z]))[.)]? ?(?P<text>\S.*)")
_IS_A_POWER = re.compile(r"(?:^|[\d/])(?:[ckm]?m|ft|in|yd|s)$|(?:^|[x×])10$")
_IS_A_PRICE = re.compile(r"[$€£]\d[\d,]*$")
_BOX = re.compile(r"(?m)^(?:(?P<ticked>\[[xX]\]|[☑☒])|\[ \]|☐) *(?P<what>.+?)\.?$")


def with_marks_in_words(blocks: Sequence[Block]) -> list[Block]:
    """A footnote goes into its claim, in brackets, so that the claim is never said without it."""
    wanted = {
        found["mark"].translate(_DIGITS)
        for block in blocks
        for text in texts_of(block)
        for found in _MARKED.finditer(text)
    }
    if starts := "|".join(re.escape(mark) + (" " if mark.isdigit() else " ?") for mark in sorted(wanted)):
        apart = re.compile(rf"(?<=[.!?]) (?=(?:{starts})[A-Z][a-z])")  # a PDF's notes may follow on the same line
        blocks = [
            replace(each, text=apart.sub("\n", each.text)) if isinstance(each, Paragraph) else each for each in blocks
        ]
    if "*" in wanted and not any(re.search(r"(?m)^\*(?!\*)", text) for block in blocks for text in texts_of(block)):
        blocks = _with_the_starred_note(blocks)
    notes: list[tuple[int, str, str]] = []  # its block, mark and text
    for at, block in enumerate(blocks):
        for found in filter(None, map(_NOTE.fullmatch, block.text.split("\n") if isinstance(block, Paragraph) else ())):
            notes += [(at, mark, found["text"])] if (mark := found["mark"].translate(_DIGITS)) in wanted else []
    used: set[str] = set()

    def in_words(found: re.Match[str], at: int) -> str:
        before, stop, mark = found["before"], found["stop"], found["mark"].translate(_DIGITS)
        if _IS_A_POWER.search(before) and mark.isdigit() and not stop:
            return found[0]
        texts = [
            next((text for where, its, text in notes if its == each and where >= at), "") for each in mark.split(",")
        ]
        if not any(texts) and _IS_A_PRICE.search(before) and re.fullmatch(r"\d\d", mark):
            return f"{before}.{mark}"
        used.update(texts)
        return before + "".join(f" ({text.rstrip('.').replace('. ', '; ')})" for text in texts if text) + stop

    def reworded(text: str, at: int) -> str:
        text = _BOX.sub(lambda box: f"{box['what']}: {'yes' if box['ticked'] else 'no'}", text)
        return _MARKED.sub(lambda found: in_words(found, at), text)

    def without_notes(text: str) -> str:
        return "\n".join(
            line for line in text.split("\n") if not ((note := _NOTE.fullmatch(line)) and note["text"] in used)
        )

    changed = [with_text_changed(block, lambda text, at=at: reworded(text, at)) for at, block in enumerate(blocks)]  # type: ignore[misc]
    return [with_text_changed(block, without_notes) if isinstance(block, Paragraph) else block for block in changed]


def _with_the_starred_note(blocks: Sequence[Block]) -> list[Block]:
    """A note that starts with "* " has been taken for a list of one item."""
    lone = [
        at for at, each in enumerate(blocks) if isinstance(each, Items) and len(each.items) == 1 and not each.numbered
    ]
    return [
        Paragraph(f"* {next(texts_of(each))}", each.page) if at in lone[-1:] else each for at, each in enumerate(blocks)
    ]
