"""A picture's text as passages: each row of a table with its header, and each other line as it stands."""

import re
from collections.abc import Iterator
from itertools import pairwise

from backend.documents.passages import Passage
from backend.media.columns import find_tables, in_columns
from backend.media.reading import Line, Reading, text_of
from backend.text.speakable import is_punctuated
from backend.text.terms import FIGURE, value_of

_CHARACTERS_OF_TEXT = 3  # a lone letter is mostly a shape that looks like one
_CHARACTERS_OF_A_CHART, _CHARACTERS_OF_A_PASSAGE = 550, 300
_YEAR = r"(?:(?:19|20)\d\d(?!:)|\d\d)"
_DATE = re.compile(
    rf"(?i)(?<![\w-])(?:\d\d?[-/. ]?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/., ]*{_YEAR}"
    rf"|(?:19|20)\d\d([-/.])\d\d?\1\d\d?|[0-3]?\d([-/.])[0-3]?\d\2{_YEAR})(?![\d-])"
)


def has_text(reading: Reading) -> bool:
    return any(sum(map(str.isalnum, each.text)) >= _CHARACTERS_OF_TEXT for line in reading.lines for each in line)


def is_a_chart(reading: Reading) -> bool:
    """Whether it has little text, and an axis: four numbers that go down in even steps, one under the other."""
    numbers = [each for line in reading.lines for each in line if re.fullmatch(r"\W?\d[\d.,]*[%kKM]?", each.text)]
    for top in numbers if len(reading.text) < _CHARACTERS_OF_A_CHART else ():
        ticks = [value_of(FIGURE.findall(each.text)[0]) for each in numbers if each.shares_width(top) > 0.5]
        steps = [above - below for above, below in pairwise(ticks)]
        if any(first == second == third > 0 for first, second, third in zip(steps, steps[1:], steps[2:], strict=False)):
            return True
    return False


def passages_of(reading: Reading, document: str) -> dict[Passage, Line]:
    """Returns each passage with the phrases that it was made from."""
    tables = list(find_tables(reading.lines))
    headers = {line: (-1 - at, table[0]) for at, table in enumerate(tables) for line in table[1:]}
    over_a_table = {first for first, second in pairwise(reading.lines) if second in headers and first not in headers}
    passages = {}
    for at, line in enumerate(_unwrapped(tuple(each for each in reading.lines if each not in over_a_table))):
        passage = _row(line, *headers[line], document) if line in headers else None
        passages[passage or Passage(_labelled(line), "", document, run=at)] = line
    return passages


def for_the_ear(lines: list[str]) -> str:
    """Joins lines that were only wrapped, and ends the others with a stop, at which a voice pauses."""
    said = []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        goes_on = _goes_on(line, following)
        if goes_on and re.search(r"\w-$", line):
            said.append(line[:-1])
        else:
            said.append(f"{line} " if goes_on or is_punctuated(line) else f"{line}.\n" if following else line)
    return "".join(said).strip()


def _goes_on(line: str, following: str) -> bool:
    return following[:1].islower() and len(line.split()) > 3


def _unwrapped(lines: tuple[Line, ...]) -> Iterator[Line]:
    held: Line = ()
    for line, following in zip(lines, [*lines[1:], ()], strict=False):
        held += line
        is_prose = len(line) == len(following) == 1 and len(text_of(held)) < _CHARACTERS_OF_A_PASSAGE
        if not (is_prose and _goes_on(text_of(line), text_of(following))):
            yield held
            held = ()


def _row(line: Line, run: int, header: Line, document: str) -> Passage | None:
    (kind, name), *cells = zip(
        (each.text.rstrip(": ") for each in header), map(text_of, in_columns(line, header)), strict=True
    )
    filled = [(label, cell) for label, cell in cells if cell]
    name = name if re.search(r"[^\W\d]", name) else f"{kind} {name}".strip()  # "3" is 3 of what?
    return Passage("", "", document, run=run, name=name, kind=kind).with_cells(filled) if filled else None


def _labelled(line: Line) -> str:
    """Words a line as "label: value". A bare date is labelled "Date", the word that a visitor asks with."""
    is_a_label = len(line) > 1 and line[1].left >= line[0].right - line[0].height
    text = f"{line[0].text.rstrip(' :.')}: {text_of(line[1:])}" if is_a_label else text_of(line)
    label = "" if "date" in text.lower() or len(text.split()) > 12 else "Date: "
    return " ".join(_DATE.sub(lambda date: f"{label}{date[0]}", text, count=1).split())
