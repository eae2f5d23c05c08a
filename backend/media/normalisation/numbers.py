"""Numbers as words, and the form of a rule."""

from collections.abc import Callable
from typing import Any

import regex
from num2words import num2words

Match = regex.Match[str]
Rule = tuple[regex.Pattern[str], Any]

START = r"(?<![\w.,/:-])"
END = r"(?![\w/-]|[.,:]\d)"
NUMBER = r"(?:(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,15})?)"
_DIGITS = "zero one two three four five six seven eight nine".split()


def rule(pattern: str, replacement: str | Callable[[Match], str]) -> Rule:
    return regex.compile(pattern), replacement


def cardinal(number: str | int) -> str:
    whole, _, fraction = str(number).replace(",", "").partition(".")
    return _words(whole) + (f" point {digits(fraction)}" if fraction else "")


def ordinal(number: str | int) -> str:
    return _words(number, "ordinal")


def year(number: str | int) -> str:
    return _words(number, "year")


def digits(text: str) -> str:
    return " ".join(_DIGITS[int(character)] for character in text if character.isdecimal())


def _words(number: str | int, form: str = "cardinal") -> str:
    return str(num2words(int(number), to=form)).replace(",", "")
