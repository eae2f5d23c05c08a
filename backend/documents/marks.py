"""Puts a document's small marks into words: footnotes, raised pence and tick boxes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from backend.documents.blocks import Block, Items, Paragraph, texts_of, with_text_changed

_DIGITS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
_MARK = r"[⁰¹²³⁴-⁹]+(?:[,.][⁰¹²³⁴-⁹]+)*|[†‡]|(?<!\*)\*{1,3}(?![\w*]| ?\d)"
_MARKED = re.compile(
    r"(?<![^\s⁰¹²³⁴-⁹*†‡])(?P<before>[^\s⁰¹²³⁴-⁹*†‡]{0,200}[^\s⁰¹²³⁴-⁹*†‡.,;:])"
    rf"(?P<stop>[.,;:]?)(?: (?=[⁰¹²³⁴-⁹]))?(?P<mark>{_MARK})"
)
_NOTE = re.compile(r"(?P<mark>[⁰¹²³⁴-⁹]+|[†‡]|\*{1,3}|\d\d?(?=[.)]? [A-Z]))[.)]? ?(?P<text>\S.*)")
_IS_A_POWER = re.compile(r"(?:^|[\d/])(?:[ckm]?m|ft|in|yd|s)$|(?:^|[x×])10$")
_IS_A_PRICE = re.compile(r"[$€£]\d[\d,]*$")
_BOX = re.compile(r"(?P<ticked>\[[xX]\]|[☑☒])|\[ \]|☐")
_ANY_MARK = re.compile(r"[⁰¹²³⁴-⁹*†‡]")


def with_marks_in_words(blocks: Sequence[Block]) -> list[Block]:
    """Spells out a document's marks. A footnote goes into its claim, in brackets, so the two are said together."""
    wanted = {
        mark
        for block in blocks
        for text in filter(_ANY_MARK.search, texts_of(block))
        for found in _MARKED.finditer(text)
        for mark in re.split("[,.]", found["mark"].translate(_DIGITS))
    }
    if starts := "|".join(re.escape(mark) + (" " if mark.isdigit() else " ?") for mark in sorted(wanted)):
        apart = re.compile(rf"(?<=[.!?]) (?=(?:{starts})[A-Z][a-z])")  # a PDF's notes may follow on the same line
        blocks = [
            replace(each, text=apart.sub("\n", each.text)) if isinstance(each, Paragraph) else each for each in blocks
        ]
    if "*" in wanted and not any(re.search(r"(?m)^\*(?!\*)", text) for block in blocks for text in texts_of(block)):
        blocks = _with_the_starred_note(blocks)
    notes: dict[str, list[tuple[int, str]]] = {mark: [] for mark in wanted}  # each with its block
    for at, block in enumerate(blocks):
        for found in filter(None, map(_NOTE.fullmatch, block.text.split("\n") if isinstance(block, Paragraph) else ())):
            notes.get(found["mark"].translate(_DIGITS), []).append((at, found["text"]))
    used: set[str] = set()

    def in_words(found: re.Match[str], at: int) -> str:
        before, mark = found["before"], found["mark"].translate(_DIGITS)
        stop = found["stop"] or ("." if "." in mark else "")
        if _IS_A_POWER.search(before) and mark.isdigit() and len(mark) < 3 and not stop:
            return found[0]
        texts = [
            next((text for where, text in notes.get(each, ()) if where >= at), "") for each in re.split("[,.]", mark)
        ]
        if not any(texts) and _IS_A_PRICE.search(before) and re.fullmatch(r"\d\d", mark):
            return f"{before}.{mark}"
        used.update(texts)
        return before + "".join(f" ({text.rstrip('.').replace('. ', '; ')})" for text in texts if text) + stop

    def reworded(text: str, at: int) -> str:
        text = "\n".join(map(_with_boxes_in_words, text.split("\n"))) if _BOX.search(text) else text
        return _MARKED.sub(lambda found: in_words(found, at), text) if _ANY_MARK.search(text) else text

    def without_notes(text: str) -> str:
        return "\n".join(
            line for line in text.split("\n") if not ((note := _NOTE.fullmatch(line)) and note["text"] in used)
        )

    changed = [with_text_changed(block, lambda text, at=at: reworded(text, at)) for at, block in enumerate(blocks)]  # type: ignore[misc]
    return [with_text_changed(block, without_notes) if isinstance(block, Paragraph) else block for block in changed]


def _with_boxes_in_words(line: str) -> str:
    """Spells out tick boxes. A box belongs to the label after it, unless the line ends with a box."""
    answers = ["yes" if each["ticked"] else "no" for each in _BOX.finditer(line)]
    texts = [each.strip(" \t.,:") for each in _BOX.split(line)[::2]]
    if not answers:
        return line
    lead, labels = (texts[0], texts[1:]) if texts[-1] else ("", texts[:-1])
    said = ", ".join(f"{label}: {answer}" if label else answer for label, answer in zip(labels, answers, strict=True))
    return f"{lead}: {said}" if lead else said


def _with_the_starred_note(blocks: Sequence[Block]) -> list[Block]:
    """Restores a footnote that starts with "* ", which was read as a list of one item."""
    lone = [
        at for at, each in enumerate(blocks) if isinstance(each, Items) and len(each.items) == 1 and not each.numbered
    ]
    return [
        Paragraph(f"* {next(texts_of(each))}", page=each.page, place=each.place) if at in lone[-1:] else each
        for at, each in enumerate(blocks)
    ]
