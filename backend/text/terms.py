"""The words and figures by which a question is matched with a text."""

import re
import tomllib
from decimal import Decimal
from typing import Any

from assets import ASSETS

WORDS: dict[str, Any] = tomllib.loads((ASSETS / "words.toml").read_text("utf-8"))
FIGURE = re.compile(r"\d+(?:[.,]\d+)*")

_HOW_MUCH = re.compile(r"(?i)\bhow much (?:is|are|for|would|will)\b|^\W*how much\W*$")
_FUNCTION_WORDS = frozenset(WORDS["function"].split())


def words_in(text: str) -> list[str]:
    """Lower-case words. A code is one word however it is spaced: "E 41", "E-41" and "E41"."""
    joined = re.sub(r"\b([b-hj-z]|[A-Z]{1,3})[ -](?=\d)", r"\1", text)
    return re.findall(r"[^\W_]+(?:[.,]\d+)*", joined.lower())


def terms_of(text: str) -> set[str]:
    return {stem(word) for word in words_in(text) if word not in _FUNCTION_WORDS}


def terms_asked(question: str) -> set[str]:
    """A question's terms, with the price that "How much is it?" means."""
    return terms_of(question) | terms_of("price" if _HOW_MUCH.search(question) else "")


def stem(word: str) -> str:
    word = WORDS["same"].get(word, word)
    return re.sub(r"(?<=\w{3})(?:ing|e?ed|e?es|(?<!s)s|e?e)$", "", word) if word.isalpha() else word


def value_of(figure: str) -> Decimal:
    """Reads "1,890", "1.890,50" and "75,00". A mark before the last three digits groups thousands."""
    *whole, last = re.split(r"[.,]", figure)
    is_fraction = whole and (len(last) != 3 or whole == ["0"] or len({*re.findall(r"[.,]", figure)}) > 1)
    return Decimal(f"{''.join(whole)}.{last}" if is_fraction else "".join([*whole, last]))
