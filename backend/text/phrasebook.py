"""The booth's own sentences, from one file for each language in assets/languages."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache

from assets import ASSETS


@dataclass(frozen=True)
class Phrasebook:
    first_person: str  # words, with spaces between
    backchannels: str
    unfinished: str
    sentences: dict[str, str]
    examples: dict[str, str]  # of each intent, with "|" or a new line between them
    innocent: str = ""  # words to leave out of the public blocklists, written in the same way
    may_end_a_question: str = ""


@cache
def phrasebooks() -> dict[str, Phrasebook]:
    files = sorted((ASSETS / "languages").glob("*.toml"))
    return {file.stem: Phrasebook(**tomllib.loads(file.read_text("utf-8"))) for file in files}


def phrasebook(language: str | None) -> Phrasebook:
    """Returns a language's phrasebook, or the English one for a language that has none."""
    return phrasebooks().get(language or "en") or phrasebooks()["en"]


def split_examples(group: str) -> list[str]:
    return [example.strip() for example in re.split(r"[|\n]", group.strip())]


@cache
def known_words() -> dict[str, set[str]]:
    """Returns the words of each language's sentences and examples."""
    texts = {code: [*book.sentences.values(), *book.examples.values()] for code, book in phrasebooks().items()}
    return {code: {*re.findall(r"\w+", " ".join(each).lower())} for code, each in texts.items()}
