"""The passages that a model is given to read, and which of them a claim of its reply rests on."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from backend.documents.passages import Passage
from backend.documents.sheet import as_a_sheet
from backend.gate.text import estimate_tokens
from backend.helper.encoder import embed_sentence
from backend.hub.bert import Vector
from backend.text.figures import figures_in, known_figures
from backend.text.terms import FIGURE, terms_asked, terms_of, value_of

NAME = re.compile(r"(?<=[\w,] )[A-Z][\w-]+")
_MAX_SOURCES, _WORDS_OF_A_TITLE = 5, 6
_SHARED_IN_ONE_LANGUAGE = 0.4  # a claim with a smaller share of its words in the facts is a translation
_COSINE, _ASKED = 4, 0.3  # the weights of a passage's meaning, and of the question's terms, beside the claim's


class Evidence:
    def __init__(
        self,
        passages: Sequence[Passage],
        title: str,
        vectors: Sequence[Vector] = (),
        rows_in_its_table: Callable[[Passage], int] | None = None,
    ) -> None:
        """`vectors` find the source of a claim in another language. `rows_in_its_table` tells a part from a whole."""
        self.passages, self._vectors = passages, np.array(vectors)
        opening = (
            each.own for each in passages[:1] if not each.is_a_row and len(each.own.split()) <= _WORDS_OF_A_TITLE
        )
        self.title = title or next(opening, "")
        self.sheet = as_a_sheet(passages)
        self.tokens = estimate_tokens(self.sheet)
        self._rows_in_its_table = rows_in_its_table
        self._clues = [_clues(each.without_dashes().key) | known_figures(each.key, "2000") for each in passages]
        rows = Counter(term for name in {each.name for each in passages} for term in terms_of(name))
        self._names_of_rows = {term for term, count in rows.items() if count == 1}
        counts = Counter(clue for clues in self._clues for clue in clues)
        self._rarity = {clue: math.log(1 + len(passages) / count) for clue, count in counts.items()}

    def sources_of(self, claim: str, question: str, language: str | None = None) -> tuple[Passage, ...]:
        """Returns the nearest passage, and then others for the figures, names and phrases that it lacks."""
        left, asked = _clues(claim) - terms_of(self.title), terms_asked(question)
        nearness = np.array([_ASKED * self._weight(clues & asked) for clues in self._clues])
        if len(self._vectors):
            nearness += _COSINE * np.einsum("pd,d->p", self._vectors, embed_sentence(claim))
        must_be_found = figures_in(claim) | terms_of(" ".join(re.findall(r"\b[A-Z]\w+", claim)))
        words = left - must_be_found
        shares_few_words = len(words & self._rarity.keys()) < _SHARED_IN_ONE_LANGUAGE * len(words)
        if len(self._vectors) and language not in (None, "en") and shares_few_words:
            left -= words  # those that two languages share, as "no", are shared by chance
        own = left | _clues(claim) & terms_of(self.title)
        named = self._rows_named(claim)
        candidates = [at for at, each in enumerate(self.passages) if not self._is_about_others(each, named)]
        chosen: list[int] = []
        for _ in range(_MAX_SOURCES):
            gains = {at: self._clues[at] & left for at in candidates}
            useful = [at for at, gain in gains.items() if not chosen or len(gain) > 1 or gain & must_be_found]
            if not useful:
                break
            chosen.append(best := max(useful, key=lambda at: self._weight(gains[at]) + nearness[at]))
            left -= self._clues[best]
        if len(self._vectors) and chosen and not self._clues[chosen[0]] & own:  # it is in another language
            nearest = [int(at) for at in np.argsort(-nearness)[:2]]
            chosen = [at for at in nearest if self.passages[at].document or at == nearest[0]]
        return tuple(self.passages[at] for at in sorted(chosen))

    def premises(self, sources: Sequence[Passage], claim: str, question: str) -> list[str]:
        """Words the sources for the entailment model: as they are, and then with how their rows rank.

        It mixes up the cells of a row if it sees them all, and cannot compare figures.
        """
        parts, ranks = [f"{self.title.rstrip('.')}."] if self.title else [], list[str]()
        for source in sources:
            if source.is_a_row:
                parts.append(_in_words(row := narrowed(source.without_dashes(), claim, question)))
                ranks += self._extremes(row)
            else:
                parts.append(source.with_its_heading)
        return list(dict.fromkeys([" ".join(parts), " ".join([*parts, *ranks])]))

    def _rows_named(self, text: str) -> set[str]:
        return terms_of(" ".join(NAME.findall(text))) & self._names_of_rows

    def _is_about_others(self, passage: Passage, named: set[str]) -> bool:
        """Whether a passage is about other products than the claim is.

        The entailment model would take "The Duo has a timer" to support "The Solo has a timer".
        """
        return bool(named and not passage.is_a_row and (its := self._rows_named(passage.own)) and not its & named)

    def _weight(self, clues: set[object]) -> float:
        return sum(self._rarity[each] for each in clues)

    def _extremes(self, row: Passage) -> Iterator[str]:
        """Says where a row is the highest or the lowest in a column whose figures all have one form."""
        table = [
            each for each in self.passages if each.is_a_row and (each.document, each.run) == (row.document, row.run)
        ]
        if len(table) < 2 or (self._rows_in_its_table and len(table) < self._rows_in_its_table(row)):
            return
        for label, cell in row.cells:
            column = [dict(each.cells).get(label, "") for each in table]
            forms = {FIGURE.sub("0", each).rstrip("s") for each in column}
            is_doubtful = any(re.search(r"\d\.\d{3}\b", each) for each in column)  # 1.125 may be over a thousand
            if len(forms) == 1 and len(FIGURE.findall(cell)) == 1 and not is_doubtful:
                own, *all_of_them = (value_of(FIGURE.findall(each)[0]) for each in (cell, *column))
                for word, extreme in (("lowest", min(all_of_them)), ("highest", max(all_of_them))):
                    if own == extreme and all_of_them.count(own) == 1:
                        yield f"{row.name} has the {word} {label.lower() or 'price'} of all."


def narrowed(row: Passage, claim: str, question: str) -> Passage:
    """Returns a row with only the cells that a claim or a question is about, if that can be told."""
    figures, terms = figures_in(claim), (terms_of(claim) | terms_asked(question)) - terms_of(row.name)
    cells = [(label, value) for label, value in row.cells if figures_in(value) & figures or terms_of(label) & terms]
    return row.with_cells(cells) if cells else row


def _in_words(row: Passage) -> str:
    """Words a row for the entailment model, which overlooks the "no" of "Milk frother: no"."""
    others = [(label, value) for label, value in row.cells if value != "no"]
    denials = [f"{row.name}: there is no {label.lower()}." for label, value in row.cells if value == "no"]
    return " ".join([row.with_cells(others).text, *denials] if others or not denials else denials)


def _clues(text: str) -> set[object]:
    return {*(term for term in terms_of(text) if not FIGURE.fullmatch(term)), *figures_in(text)}
