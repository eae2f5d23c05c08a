"""Finds passages by their terms, with no model."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from backend.documents.passages import Passage
from backend.documents.rows import Tables
from backend.text.terms import terms_of

_MEASURES = terms_of("height width depth weight")


class Lookup:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages, self.tables = passages, Tables(passages)
        self._having: defaultdict[str, list[int]] = defaultdict(list)
        for at, passage in enumerate(passages):
            for term in terms_of(passage.key):
                self._having[term].append(at)
        self._shapes_of_codes = {re.sub(r"\d+", "0", term) for term in self._having if re.search(r"[a-z]\d", term)}

    def scores(self, terms: Collection[str]) -> NDArray[np.float32]:
        """Scores each passage by the IDF of the terms that it shares. Embeddings blur "E14" and "E41"."""
        rarity, count = np.zeros(len(self.passages), np.float32), len(self.passages) + 1
        for having in filter(None, map(self._having.get, terms)):
            rarity[having] += math.log(count / len(having)) / math.log(count)
        return rarity

    def with_all(self, terms: Collection[str]) -> list[Passage]:
        having = [set(self._having.get(term, ())) for term in terms]
        return [self.passages[at] for at in sorted(set.intersection(*having))] if terms else list(self.passages)

    def lacks_what_is_asked(self, question: str) -> bool:
        """Whether it has a name or a measure that no passage has. A row would then pass for what it is not."""
        names = terms_of(" ".join(re.findall(r"(?<=[a-z] )[A-Z]\w+", question))) if question.isascii() else set()
        titles = terms_of(self.passages[0].title)
        return any(term not in self._having for term in (names - titles) | terms_of(question) & _MEASURES)

    def has_an_unknown_code(self, question: str) -> bool:
        """Whether it has a code like the passages' own that they lack. "E99" would get the meaning of "E41"."""
        unknown = (term for term in terms_of(question) if term not in self._having)
        return any(re.sub(r"\d+", "0", term) in self._shapes_of_codes for term in unknown)
