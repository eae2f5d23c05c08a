"""The owner's own answers: `[[faq]]` and `pitch`, and whether a visitor's question asks for one."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from backend.config.showcase import Faq
from backend.showcase.encoder import embed_sentence
from backend.showcase.intents import MAX_CHARACTERS
from backend.text.terms import WORDS, terms_asked, terms_of, words_in

PARAPHRASE = 0.7  # a cosine; docs/accuracy.md says what it lets in
_PITCH_PARAPHRASE = 0.85
_ASKS_WHAT_IT_IS = re.compile(
    r"(?i)\bwhat(?:'?s| is| are| am i| (?:does|do|can) .{1,40} (?:do|sell|make|offer|show)\W*$)"
    r"|\b(?:tell (?:me|us)|pitch|overview|describe|explain|introduce)\b"
)
_YES_OR_NO = re.compile(r"(?i)(?:yes|no|not|only|never|sure|absolutely|of course|we do|it is|you can)\b")
_PITCH_TERMS = terms_of(
    f"{WORDS['product']} pitch elevator sales overview describe explain introduce quick short brief briefly little bit "
    "more here today looking selling sell make offer company firm stand booth showing guys something"
)
_ASKING_FOR_THE_PITCH = ("What is this?", "Tell me about this product.", "What do you sell?", "What does it do?")


class Faqs:
    def __init__(self, entries: Sequence[Faq], own_names: set[str], table_names: set[str]) -> None:
        """`own_names` are the terms of the product's name, and `table_names` those of the things in its tables."""
        self._asked = [(question, entry) for entry in entries for question in entry.questions]
        self._own_names, self._table_names = own_names, table_names - own_names

    def find(self, question: str, by_meaning: bool) -> tuple[Faq, str | None] | None:
        """Returns an entry, with its question if that only means the same. The first of equals wins."""
        if not self._asked or len(question) > MAX_CHARACTERS:
            return None
        words = words_in(question)
        found = next((entry for its, entry in self._asked if words_in(its) == words), None)
        if found or not by_meaning:
            return (found, None) if found else None
        cosines = np.einsum("qd,d->q", self._vectors, embed_sentence(question))
        for at in np.argsort(-cosines, kind="stable")[:5]:
            its, entry = self._asked[int(at)]
            if cosines[at] > PARAPHRASE and self._is_about_the_same(question, its, entry):
                return (_said_with(its, entry), its) if terms_of(question) != terms_of(its) else (entry, None)
        return None

    @cached_property
    def _vectors(self) -> np.ndarray:
        return np.array([embed_sentence(question) for question, _ in self._asked])

    def _is_about_the_same(self, question: str, its: str, entry: Faq) -> bool:
        """An embedding hardly tells the Tour from the City, or its price from its weight."""
        asked, whole = terms_of(question), terms_of(" ".join([*entry.questions, *entry.answer.values()]))
        ours, theirs = _measures(terms_asked(question)), _measures(terms_asked(its))
        has_its_names = self._names(question) <= whole and self._names(its) <= asked
        return has_its_names and not (ours and theirs and not ours & theirs)

    def _names(self, text: str) -> set[str]:
        capitalised = re.findall(r"(?<=\w )[A-Z]\w+|\w*\d\w*", text) if text.isascii() and not text.istitle() else []
        return (terms_of(" ".join(capitalised)) | terms_of(text) & self._table_names) - self._own_names


def asks_for_the_pitch(question: str, own_names: set[str], language: str | None) -> bool:
    if (language or "en") == "en":
        return bool(_ASKS_WHAT_IT_IS.search(question)) and terms_of(question) <= own_names | _PITCH_TERMS
    asked = embed_sentence(question[:MAX_CHARACTERS])
    return max(float(asked @ embed_sentence(each)) for each in _ASKING_FOR_THE_PITCH) > _PITCH_PARAPHRASE


def _measures(terms: set[str]) -> set[int]:
    return {at for at, each in enumerate(WORDS["measures"]) if terms & terms_of(f"{each['labels']} {each['asked']}")}


def _said_with(question: str, entry: Faq) -> Faq:
    """Says the owner's question before its yes or no, because "Can I pay in cash?" is close to "…by card?"."""
    is_closed = re.match(r"(?i)(?:is|are|do|does|can|could|will|may|has|have)\b", question)
    answers = {
        language: f"{question} {answer}" if is_closed and _YES_OR_NO.match(answer) else answer
        for language, answer in entry.answer.items()
    }
    return entry.model_copy(update={"answer": answers})
