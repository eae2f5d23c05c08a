"""Accounts for every word of a file: it was read, or left out for a known reason, or the owner is told of it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_WORDS_SHOWN, _PLACES_SHOWN = 8, 12
_LIST_NUMBER = re.compile(r"^\s*\d{1,2}[.)]\s")
UNDECIDED = "it cannot be told whether it is visible"


class Account:
    """A place is what the owner looks for: "page 3", "slide 2", "sheet Prices" or a heading."""

    def __init__(self) -> None:
        self._held: list[tuple[str, str]] = []
        self._excused = Counter[str]()
        self._places: dict[str, dict[str, str]] = {}  # by warning, each with some of its words

    def expect(self, place: str, texts: Iterable[str]) -> None:
        """Notes text that the file holds, from a count that knows nothing of its layout."""
        self._held += ((place, _LIST_NUMBER.sub("", each)) for each in texts if each.strip())

    def excuse(self, text: str) -> None:
        """Notes text that is left out for a known reason, such as being hidden."""
        self._excused.update(words_of(text))

    def warn(self, warning: str, place: str, text: str = "") -> None:
        places = self._places.setdefault(warning, {})
        places[place] = places.get(place) or " ".join(text.split()[:_WORDS_SHOWN])[:100]

    def leave_out(self, why: str, place: str, text: str = "") -> None:
        self.excuse(text)
        self.warn(f"Left out, because {why}", place, text)

    def shown(self, text: str, is_visible: bool | None, place: str) -> str:
        """Returns a text if a reader sees it. None means that this cannot be told."""
        if is_visible or not text.strip():
            return text
        if is_visible is None:
            self.leave_out(UNDECIDED, place, text)
        else:
            self.excuse(text)
        return ""

    def settle(self, read: Iterable[str]) -> None:
        """Warns of the words that were expected, and were neither read nor excused."""
        held = Counter(word for _, text in self._held for word in words_of(text))
        found = self._excused + Counter(word for text in read for word in words_of(text))
        # The two counts may part a word differently. Its letters are then in words that only one of them has.
        spare = Counter("".join(word * count for word, count in found.items() if word not in held))
        lost = Counter[str]()
        for word, count in (held - found).items():
            if (letters := Counter(word * count)) <= spare:
                spare.subtract(letters)
            else:
                lost[word] = count
        texts = [(place, text, Counter(words_of(text))) for place, text in self._held] if lost else []
        texts = [each for each in texts if lost.keys() & each[2].keys()]
        for place, text, words in sorted(texts, key=lambda each: -(each[2] & lost).total() / each[2].total()):
            if its := words & lost:
                lost.subtract(its)
                self.warn("Not read", place, text)
        self._held, self._excused = [], Counter()

    @property
    def warnings(self) -> list[str]:
        return [f"{warning}: {_listed(places)}." for warning, places in self._places.items()]

    @property
    def by_place(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for warning, places in self._places.items():
            for place, text in places.items():
                found[place] = f"{found.get(place, '')} {warning}: {_listed({place: text})}.".strip()
        return found


def words_of(text: str) -> list[str]:
    return re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", text).casefold())


def _listed(places: dict[str, str]) -> str:
    named = [f'{place} ("{text}")' if text else place for place, text in places.items()]
    more = len(named) - _PLACES_SHOWN
    return ", ".join(named[:_PLACES_SHOWN]) + (f" and {more} more" if more > 0 else "")
