"""Answers a question from a table, whichever way round it is laid out: a cell, a line, a winner or a difference."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from backend.text.terms import FIGURE, WORDS, stem, terms_of, value_of, words_in

_YES, _NO = re.compile(r"(?i)yes|[✓✔✅☑●•]\W*"), re.compile(r"(?i)no|[-–—✗✘❌✕×☐]\W*")
_UNIT_IN_LABEL = re.compile(r"(.+?)\s*[(\[](?:in )?([^()\[\]]{1,8})[)\]]")
_HOW_MUCH = re.compile(r"(?i)\bhow much (?:is|are|for|would|will)\b|^\W*how much\W*$")
_GENERIC_LABELS = frozenset(("value", "values", "detail", "details", "description", "specification", "answer"))

Place = tuple[int, int]  # of a cell: its thing, and its attribute


@dataclass(frozen=True)
class Grid:
    """A table as things and their attributes."""

    things: tuple[str, ...]
    attributes: tuple[str, ...]
    cells: tuple[tuple[str, ...], ...]  # for each thing
    kind: str = ""  # what the things are, from the table's corner
    is_turned: bool = False  # the things head the columns

    @classmethod
    def of(cls, header: Sequence[str], rows: Sequence[Sequence[str]], names_at: int = 0) -> "Grid":
        """An attribute's cells are alike, as "17 kg" and "21 kg" are, which shows which way round a table is."""
        names, labels = tuple(row[names_at] for row in rows), (*header[:names_at], *header[names_at + 1 :])
        cells = tuple((*row[:names_at], *row[names_at + 1 :]) for row in rows)
        columns = tuple(zip(*cells, strict=True))
        if all(labels) and len(labels) > 1 and len(names) > 1 and _likeness(cells) > _likeness(columns):
            return cls(labels, names, columns, is_turned=True)
        return cls(names, labels, cells, header[names_at])

    def name(self, thing: int) -> str:
        name = self.things[thing].rstrip(":")
        is_bare = not re.search(r"[^\W\d]{3}|[A-Z]", name)  # "3" is 3 of what?
        return f"{self.kind} {name}".strip() if is_bare else name

    def label(self, attribute: int) -> str:
        label = self.attributes[attribute].replace("_", " ").rstrip(":")
        unit = self._unit(attribute)
        return unit[1] if unit else "" if label.lower() in _GENERIC_LABELS else label

    def value(self, thing: int, attribute: int) -> str:
        """A cell for the ear. It has its label's unit, and a tick or a dash is a word."""
        cell, unit = self.cells[thing][attribute].rstrip("."), self._unit(attribute)
        if _YES.fullmatch(cell) or _NO.fullmatch(cell):
            return "yes" if _YES.fullmatch(cell) else "no"
        if unit and cell:
            return f"{unit[2]}{cell}" if unit[2] in "$€£¥" else f"{cell} {unit[2]}"
        return cell

    def say(self, places: Sequence[Place]) -> str:
        sentences = []
        for thing in dict.fromkeys(thing for thing, _ in places):
            pairs = [(self.label(each), self.value(thing, each)) for at, each in places if at == thing]
            facts = [f"{label}{':' * (value in ('yes', 'no'))} {value}".strip(": ") for label, value in pairs if value]
            sentences += [f"{self.name(thing)}: {', '.join(facts)}.".lstrip(": ")] if facts else []
        return " ".join(sentences)

    @cached_property
    def terms(self) -> set[str]:
        return terms_of(" ".join([self.kind, *self.things, *self.attributes]))

    def _unit(self, attribute: int) -> re.Match[str] | None:
        cells = [row[attribute] for row in self.cells if row[attribute] and not _NO.fullmatch(row[attribute])]
        return _UNIT_IN_LABEL.fullmatch(self.attributes[attribute]) if all(map(FIGURE.fullmatch, cells)) else None


@dataclass(frozen=True)
class Lookup:
    """What a question names in a table."""

    grid: Grid
    things: tuple[int, ...]
    attributes: tuple[int, ...]
    direction: int  # 1 for the highest, -1 for the lowest
    compares: bool
    unexplained: frozenset[str]  # its terms that the table does not account for

    @property
    def places(self) -> list[Place]:
        grid = self.grid
        things, attributes = self.things or range(len(grid.things)), [*(self.attributes or range(len(grid.attributes)))]
        if self.compares and not self.attributes:
            attributes = [each for each in attributes if len({grid.cells[thing][each] for thing in things}) > 1]
        return [(thing, each) for thing in self._winners or things for each in attributes if grid.cells[thing][each]]

    def answer(self, sentences: Mapping[str, str]) -> str:
        """Words the cells, with the phrasebook's `sentences`."""
        grid, places = self.grid, self.places
        if self._winners:
            names, what = ", ".join(grid.name(thing) for thing, _ in places), grid.label(places[0][1])
            wording = sentences["highest" if self.direction > 0 else "lowest"]
            return wording.format(
                which=names[:1].upper() + names[1:],
                what=what if what.isupper() else what.lower(),
                value=grid.value(*places[0]),
            )
        if len(places) == 1 and (value := grid.value(*places[0])) in ("yes", "no"):
            return f"{sentences[value]} {grid.say(places)}"
        return grid.say(places)

    @cached_property
    def _winners(self) -> list[int]:
        """Empty unless the cells are single figures in one unit, because "2 years" is more than "18 months"."""
        things = self.things if len(self.things) > 1 else range(len(self.grid.things))
        if not self.direction or len(self.attributes) != 1 or len(self.things) == 1 or len(things) < 2:
            return []
        cells = [self.grid.cells[thing][self.attributes[0]] for thing in things]
        if len(set(map(_shape, cells))) > 1 or any(len(FIGURE.findall(cell)) != 1 for cell in cells):
            return []
        values = [self.direction * value_of(FIGURE.findall(cell)[0]) for cell in cells]
        values = [-value if re.match(r"[-−]\d", cell) else value for value, cell in zip(values, cells, strict=True)]
        return [thing for thing, value in zip(things, values, strict=True) if value == max(values)]


def look_up(question: str, grid: Grid) -> Lookup:
    words, asked = {*words_in(question)}, terms_of(question)
    asked |= {"pric"} if _HOW_MUCH.search(question) else set()
    direction, explained = _direction(words, WORDS), {*WORDS["most"].split(), *WORDS["least"].split()}
    things, attributes = named(asked, grid.things), named(asked, grid.attributes)
    for measure in WORDS["measures"]:
        own = " ".join(measure.get(key, "") for key in ("asked", "most", "least"))
        labelled = [at for at, label in enumerate(grid.attributes) if terms_of(label) & terms_of(measure["labels"])]
        if asked & terms_of(own) and labelled:
            is_generic = not asked & terms_of(own) - terms_of(" ".join(explained))  # "biggest range" is no size
            if not (attributes and (is_generic or {*attributes} & {*labelled})):
                attributes = sorted({*attributes, *labelled})
            direction, explained = _direction(words, measure) or direction, explained | {*own.split()}
    comparing = {*WORDS["difference"].split()}
    unexplained = asked - grid.terms - {*map(stem, explained | comparing)}
    return Lookup(grid, tuple(things), tuple(attributes), direction, bool(words & comparing), frozenset(unexplained))


def named(asked: set[str], labels: Sequence[str]) -> list[int]:
    """Returns the labels that these terms name. "Ford Torino" names one Ford, and a word in every label names none."""
    terms = [terms_of(re.sub(r"(?<=.)[(\[].{1,8}[)\]]$", "", label)) for label in labels]
    common = set.intersection(*terms) if len(terms) > 1 else set()
    own = [each - common for each in terms]
    hits = [each & asked if 2 * len(each & asked) >= min(len(each), 4) else set() for each in own]
    whole = [hit for hit, each in zip(hits, own, strict=True) if hit == each]  # "Pro" is not "Pro Max"
    found = [at for at, hit in enumerate(hits) if hit and (hit == own[at] or hit not in whole)]
    found = [at for at in found if not any(hits[at] < hits[other] for other in found)]
    return found or [at for at, each in enumerate(own) if not each and common and common <= asked]


def _direction(words: set[str], lists: Mapping[str, str]) -> int:
    return bool(words & {*lists.get("most", "").split()}) - bool(words & {*lists.get("least", "").split()})


def _shape(cell: str) -> str:
    if _YES.fullmatch(cell) or _NO.fullmatch(cell):
        return "tick"
    return FIGURE.sub("0", cell).lstrip("-−").removesuffix("s") if FIGURE.search(cell) else "words"


def _likeness(lines: Sequence[Sequence[str]]) -> float:
    pairs = [_shape(line[0]) == _shape(cell) for line in lines for cell in line[1:]]
    return sum(pairs) / len(pairs)
