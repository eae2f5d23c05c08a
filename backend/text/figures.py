"""Finds the figures in a text: numbers, dates, times, and quantities with their units."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from backend.text.normalisation.numbers import WORDS_FOR_NUMBERS
from backend.text.terms import FIGURE, stem, value_of

Figure = tuple[Decimal, ...]  # a number, or the parts of a date or a time

_JOINED = re.compile(r"\d+(?:[-/]\d+){2}|\d\d?\.\d\d?\.\d{2,4}(?![.,]?\d)|\d+(?::\d\d)+")
_DATE_IN_WORDS = re.compile(
    r"(?i)\b(?:19|20)\d\d\b|\d ?[ap]\.?m\b|\b(?:jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)"
)
_ITEM_NUMBER = re.compile(r"(?m)^\s*\d\d?[.)] (?=\S)")
_SPACED_THOUSANDS = re.compile(r"(?<![\d.,])(\d{1,3})[\u00a0\u202f](\d{3})\b")
_IN_WORDS = rf"\b(?:{'|'.join(WORDS_FOR_NUMBERS)})\b"
_QUANTITY = re.compile(
    rf"(?i)(?P<currency>[$€£¥]) ?(?P<price>{FIGURE.pattern})"
    rf"|(?<![\w.,])(?P<number>{FIGURE.pattern}|{_IN_WORDS})[ -]?(?:working |business )?(?P<unit>[$€£¥%]|[^\W\d][\w/]*)?"
)
_SAME_UNIT = {"euro": "€", "eur": "€", "dollar": "$", "pound": "£", "kilo": "kg", "kilogram": "kg", "percent": "%"}
_SAME_UNIT |= dict.fromkeys(map(stem, ("minute", "hour", "day", "week", "month", "year")), "time")


class Quantity(NamedTuple):
    text: str
    value: Decimal
    unit: str  # a currency, "time", the word after it, or nothing


def figures_in(text: str) -> set[Figure]:
    """Returns a text's figures. A date counts as one, so that a false date cannot be made of other figures' parts."""
    text = _SPACED_THOUSANDS.sub(r"\1\2", _ITEM_NUMBER.sub("", text))
    joined = {tuple(sorted(_short_year(part) for part in re.findall(r"\d+", each))) for each in _JOINED.findall(text)}
    return joined | {(value_of(each),) for each in FIGURE.findall(_JOINED.sub(" ", text))}


def known_figures(source: str, claim: str) -> set[Figure]:
    """The figures of a source, in digits or in words. The parts of a date count if the claim has one in words."""
    known = figures_in(source) | {tuple(sorted(map(Decimal, each))) for each in re.findall(r"(\d\d?):(\d\d)", source)}
    known |= {(each.value,) for each in quantities_in(source) if each.text[0].isalpha()}
    if _DATE_IN_WORDS.search(claim):
        dates = (*_JOINED.findall(source), *re.findall(r"[a-zA-Z]{3}\W\d\d\b", source))
        parts = {Decimal(part) for date in dates for part in re.findall(r"\d+", date)}
        known |= {(each,) for part in parts for each in (part, part + 2000 * (part < 100))}
    return known


def quantities_in(text: str) -> Iterator[Quantity]:
    for found in _QUANTITY.finditer(text):
        number, unit = (
            (found["price"] or found["number"]).lower(),
            stem((found["currency"] or found["unit"] or "").lower()),
        )
        value = Decimal(WORDS_FOR_NUMBERS[number]) if number in WORDS_FOR_NUMBERS else value_of(number)
        yield Quantity(found[0].strip(" -"), value, _SAME_UNIT.get(unit, unit))


def _short_year(part: str) -> Decimal:
    return Decimal(part[2:] if re.fullmatch(r"(19|20)\d\d", part) else part)
