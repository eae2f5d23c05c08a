"""Spells out numbers, and defines the `Rule` type and the patterns that rules share."""

from collections.abc import Callable
from typing import Any

import regex

Match = regex.Match[str]
Rule = tuple[regex.Pattern[str], Any]

START = r"(?<![\w.,/:-])"
END = r"(?![\w/-]|[.,:]\d)"
NUMBER = r"(?:(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,15})?)"
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
WORDS_FOR_NUMBERS = {word: at for at, word in enumerate(_SMALL)} | {word: 20 + 10 * at for at, word in enumerate(_TENS)}
_SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth", "nine": "ninth"}
_ORDINALS["twelve"] = "twelfth"


def rule(pattern: str, replacement: str | Callable[[Match], str]) -> Rule:
    return regex.compile(pattern), replacement


def cardinal(number: str | int) -> str:
    whole, _, fraction = str(number).replace(",", "").partition(".")
    return _words(int(whole)) + (f" point {digits(fraction)}" if fraction else "")


def ordinal(number: str | int) -> str:
    return regex.sub(
        r"\w+$", lambda last: _ORDINALS.get(last[0]) or regex.sub("y$", "ie", last[0]) + "th", cardinal(number)
    )


def year(number: str) -> str:
    century, rest = divmod(int(number), 100)
    if century % 10 == 0 and rest < 10:
        return cardinal(number)
    return f"{_words(century)} {'oh ' * (0 < rest < 10)}{_words(rest) if rest else 'hundred'}"


def digits(text: str) -> str:
    return " ".join(_SMALL[int(character)] for character in text if character.isdecimal())


def _words(number: int) -> str:
    """Spell out an integer. num2words cannot be installed from wheels alone, and inflect takes 3 s to import."""
    if number < 20:
        return _SMALL[number]
    if number < 100:
        return _TENS[number // 10 - 2] + (f"-{_SMALL[number % 10]}" if number % 10 else "")
    size = next(size for size in _SCALES if size <= number)
    count, rest = divmod(number, size)
    return f"{_words(count)} {_SCALES[size]}" + (f" {'and ' * (rest < 100)}{_words(rest)}" if rest else "")
