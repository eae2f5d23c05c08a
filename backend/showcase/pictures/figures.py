"""Finds an answer's figures and words in a picture's text, to check the figures and to mark where they stand."""

import re
from decimal import Decimal

from backend.media.reading import Line, Phrase, Reading, text_of
from backend.text.terms import FIGURE, terms_of, value_of

Figure = tuple[Decimal, ...]  # a number, or the parts of a date or a time

_JOINED = re.compile(r"\d+(?:[-/]\d+){2}|\d\d?\.\d\d?\.\d{2,4}(?![.,]?\d)|\d+(?::\d\d)+")
_DATE_IN_WORDS = re.compile(
    r"(?i)\b(?:19|20)\d\d\b|\d ?[ap]\.?m\b|\b(?:jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)"
)
_ITEM_NUMBER = re.compile(r"(?m)^\s*\d\d?[.)] (?=\S)")
_MAX_LINES_MARKED = 4


def figures_in(text: str) -> set[Figure]:
    """A date is one figure, so that parts of other figures cannot be put together into a date from nowhere."""
    joined = {tuple(sorted(_short_year(part) for part in re.findall(r"\d+", each))) for each in _JOINED.findall(text)}
    return joined | {(value_of(each),) for each in FIGURE.findall(_JOINED.sub(" ", _ITEM_NUMBER.sub("", text)))}


def known_figures(text: str, answer: str) -> set[Figure]:
    """The figures of a text. The parts of its dates and times count too if the answer has one in words."""
    known = figures_in(text) | {tuple(sorted(map(Decimal, each))) for each in re.findall(r"(\d\d?):(\d\d)", text)}
    if _DATE_IN_WORDS.search(answer):
        dates = (*_JOINED.findall(text), *re.findall(r"[a-zA-Z]{3}\W\d\d\b", text))
        parts = {Decimal(part) for date in dates for part in re.findall(r"\d+", date)}
        known |= {(each,) for part in parts for each in (part, part + 2000 * (part < 100))}
    return known


def where_it_stands(answer: str, question: str, reading: Reading) -> list[Phrase]:
    """Returns the phrases that an answer repeats, from the lines that are nearest to the question."""
    asked, marked = terms_of(question), list[Phrase]()
    wanted = figures_in(answer) - figures_in(question) or terms_of(answer) - asked

    def has(text: str) -> set[object]:
        return {*wanted} & {*known_figures(text, answer), *terms_of(text)}

    def fit(line: Line) -> tuple[int, int]:
        return len(has(text_of(line))), len(asked & terms_of(text_of(line)))

    if 2 * len(has(reading.text)) <= len(wanted):  # it is in the model's own words
        return []
    for _ in range(_MAX_LINES_MARKED):
        if not has(text_of(line := max(reading.lines, key=fit))):
            break
        marked += [each for each in line if has(each.text) or asked & terms_of(each.text)]
        wanted = {each for each in wanted if each not in has(text_of(line))}  # type: ignore[assignment]
    return marked


def _short_year(part: str) -> Decimal:
    return Decimal(part[2:] if re.fullmatch(r"(19|20)\d\d", part) else part)
