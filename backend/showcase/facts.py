"""The facts in force: the documents' passages as the owner's answers correct them, and those answers."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from backend.config.showcase import Faq, Showcase, in_some_language
from backend.documents.lookup import Lookup
from backend.documents.passages import Passage
from backend.text.figures import Quantity, quantities_in
from backend.text.terms import terms_asked, terms_of

_OWNERS_SECTION = "The host's answers"
_HOW = re.compile(r"(?i)\bhow \w+")  # "How long…?" is answered by a unit, and seldom by that word
_YES_OR_NO = re.compile(r"(?i)(yes|no)\b")


@dataclass(frozen=True)
class Facts:
    owners: Mapping[Passage, Faq] = field(default_factory=dict)  # each of the owner's answers, as a passage
    corrected: Mapping[Passage, Passage] = field(default_factory=dict)  # what is said in a passage's place

    @classmethod
    def of(cls, showcase: Showcase, lookup: Lookup) -> "Facts":
        language, product = showcase.first_language, terms_of(showcase.title)
        entries = [
            *showcase.faq,
            *([Faq(questions=("What is this?",), answer=showcase.pitch)] if showcase.pitch else []),
        ]
        owners = {
            Passage(
                in_some_language(entry.answer, language), entry.questions[0], "", _OWNERS_SECTION, run=-1 - at
            ): entry
            for at, entry in enumerate(entries)
        }
        corrected: dict[Passage, Passage] = {}
        for answer, entry in reversed(list(owners.items())[: len(showcase.faq)]):  # the newest is first, and wins
            for question in entry.questions:
                for old in _about(question, answer, lookup, product):
                    now = corrected.get(old, old)
                    if (new := _corrected(now, question, answer)) != now:
                        corrected[old] = new
        return cls(owners, corrected)

    def current(self, passages: Iterable[Passage]) -> tuple[Passage, ...]:
        return tuple(dict.fromkeys(self.corrected.get(each, each) for each in passages))

    def warnings(self) -> list[str]:
        return [
            f'{old.document}: your own answer corrects "{old.text[:120]}" to "{new.text[:120]}"'
            for old, new in self.corrected.items()
        ]


def _about(question: str, answer: Passage, lookup: Lookup, product: set[str]) -> Iterator[Passage]:
    """Yields the row, and the sentences, that have every word of the owner's question."""
    if len(rows := lookup.tables.find(question, ())) == 1:
        yield from rows
    units = {each.unit for each in quantities_in(answer.own)} - {""}
    title = terms_of(lookup.passages[0].title) if lookup.passages else set()
    terms = terms_of(_HOW.sub("", question)) - terms_of("price take") - product - title
    having = [each for each in lookup.with_all(terms) if _with_units(each.own, units)] if units else []
    sentences = [each for each in having if not each.is_a_row]
    if len({figure.value for each in having for figure in _with_units(each.own, units)}) == 1:
        yield from sentences
    elif terms and sentences:
        yield max(sentences, key=lambda each: len(terms_of(each.own) & terms_of(answer.own)))


def _corrected(passage: Passage, question: str, answer: Passage) -> Passage:
    if not passage.is_a_row:
        own = _with_new_figure(passage.own, answer.own)
        return answer if own is None else replace(passage, own=own)
    asked = terms_asked(question) - terms_of(passage.name)
    labels = [label for label, _ in passage.cells if asked & terms_of(label)] or [""]
    if len(passage.cells) == 1:
        labels = [passage.cells[0][0]]
    label = max(labels, key=lambda each: (len(terms_of(question) & terms_of(each)), -len(each)))
    cells = [(its, _new_cell(value, answer.own) if its == label else value) for its, value in passage.cells]
    if cells == list(passage.cells):
        return passage
    return passage.with_cells(kept) if (kept := [(its, value) for its, value in cells if value]) else answer


def _new_cell(value: str, answer: str) -> str | None:
    """Returns None if the answer gives another value, which cannot be told."""
    if _YES_OR_NO.fullmatch(value):
        return said[1].lower() if (said := _YES_OR_NO.match(answer)) else value
    return _with_new_figure(value, answer)


def _with_new_figure(text: str, answer: str) -> str | None:
    """Returns a text with the answer's figure for its own, or None if they differ and it is unclear which is which."""
    said = list(quantities_in(answer))
    for unit in {each.unit for each in quantities_in(text)} & {each.unit for each in said}:
        old, new = _with_units(text, {unit}), _with_units(answer, {unit})
        if {*map(_amount, new)} <= {*map(_amount, old)}:
            continue
        new = [each for each in new if _amount(each) not in map(_amount, old)]  # "It was €90, and is now €80."
        if len(old) > 1 or len(new) > 1:
            return None
        text = text.replace(old[0].text, new[0].text, 1)
    return text


def _amount(quantity: Quantity) -> tuple[object, ...]:
    """Returns what two quantities are compared by. Two days and two weeks have one kind of unit, yet differ."""
    return quantity.value, quantity.unit == "time" and quantity.text.lower().rstrip("s")[-3:]


def _with_units(text: str, units: set[str]) -> Sequence[Quantity]:
    return [each for each in quantities_in(text) if each.unit in units]
