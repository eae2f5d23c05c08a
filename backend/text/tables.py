"""Answers a question from a table, whichever way round it is laid out: a cell, a line, a winner or a difference."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import groupby

from backend.text.terms import FIGURE, WORDS, stem, terms_asked, terms_of, value_of, words_in

_YES, _NO = re.compile(r"(?i)yes|[✓✔✅☑●•]\W*"), re.compile(r"(?i)no|[-–—✗✘❌✕✖🗶×☐]\W*")
_UNIT_IN_LABEL = re.compile(r"(.+?)\s*[(\[](?:in )?([^()\[\]]{1,8})[)\]]")
_GENERIC_LABELS = frozenset(
    ("", *"value values detail details description specification spec feature answer meaning".split())
)
_NAMES_THE_ROWS = re.compile(r"(?i)(?:\w+ )?name|product|item|model|article|part|description")
_PRICE = re.compile(r"[$€£¥] ?\d|\d ?[$€£¥]")
_FIGURE_AND_UNIT = re.compile(rf"({FIGURE.pattern}) ?([A-Za-z]*?)s?(?![A-Za-z])")
_UNITS: dict[str, tuple[str, int]] = {
    unit: (kind, size) for kind, sizes in WORDS["units"].items() for unit, size in sizes.items()
}
_BETWEEN_NAMES = re.compile(r"(?i)\b(?:and|or|than|versus|vs)\b")
_A_TOTAL = re.compile(r"(?i)(?:grand |sub-?)?totals?:?|sum|all|overall|average|mean")
_MEASURES = terms_of(" ".join(measure["labels"] for measure in WORDS["measures"]))

Place = tuple[int, int]  # of a cell: its thing, and its attribute


@dataclass(frozen=True)
class Grid:
    """A table as things and their attributes."""

    things: tuple[str, ...]
    attributes: tuple[str, ...]
    cells: tuple[tuple[str, ...], ...]  # for each thing
    kind: str = ""  # what the things are, from the table's corner
    is_turned: bool = False  # the things head the columns
    names_at: int = 0  # the column that names the rows, or -1 for cards, which have none

    @classmethod
    def of(cls, header: Sequence[str], rows: Sequence[Sequence[str]], about: str = "") -> "Grid":
        """An attribute's cells are alike, as "17 kg" and "21 kg" are, which shows which way round a table is.

        A list of one thing's facts has no names, so it takes that of what it is `about`.
        """
        if (
            all(header)
            and any(all(map(_PRICE.search, row)) for row in rows)
            and not _MEASURES & terms_of(" ".join(header))
            and _likeness(list(zip(*rows, strict=True)) if len(rows) > 1 else rows) < 1
        ):
            labels = tuple("Price" * all(map(_PRICE.search, row)) for row in rows)
            return cls(tuple(header), labels, tuple(zip(*rows, strict=True)), is_turned=True, names_at=-1)  # cards
        at = _column_of_names(header, rows)
        names, labels = tuple(row[at] for row in rows), (*header[:at], *header[at + 1 :])
        cells = tuple((*row[:at], *row[at + 1 :]) for row in rows)
        columns, is_generic = tuple(zip(*cells, strict=True)), labels[0].lower() in _GENERIC_LABELS
        if (
            len(labels) == 1
            and ((is_generic and header[0].lower() in _GENERIC_LABELS) or _MEASURES & terms_of(" ".join(names)))
            and not _MEASURES & terms_of(labels[0])
        ):
            return cls((about if is_generic else labels[0],), names, columns, is_turned=True)
        if all(labels) and len(labels) > 1 and len(names) > 1 and _likeness(cells) > _likeness(columns):
            return cls(labels, names, columns, is_turned=True, names_at=at)
        return cls(names, labels, cells, header[at], names_at=at)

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
    def label_terms(self) -> list[list[set[str]]]:
        """Of each thing, and of each attribute without its unit."""
        attributes = [unit[1] if (unit := _UNIT_IN_LABEL.fullmatch(each)) else each for each in self.attributes]
        return [[terms_of(label) for label in labels] for labels in (self.things, attributes)]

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
    may_be_reversed: bool  # "gluten free" and "without milk" turn a cell's yes into a no
    rank: int  # 1 for "the second cheapest"
    unexplained: frozenset[str]  # its terms that the table does not account for

    @property
    def places(self) -> list[Place]:
        grid = self.grid
        things, attributes = self.things or range(len(grid.things)), [*(self.attributes or range(len(grid.attributes)))]
        if self.compares and not self.attributes:
            attributes = [each for each in attributes if len({grid.cells[thing][each] for thing in things}) > 1]
        return [(thing, each) for thing in self._winners or things for each in attributes if grid.cells[thing][each]]

    def answer(self, sentences: Mapping[str, str]) -> list[str]:
        """Words the cells, a sentence for each thing, with the phrasebook's `sentences`."""
        grid, places = self.grid, self.places
        if self._winners:
            names, what = ", ".join(grid.name(thing) for thing, _ in places), grid.label(places[0][1])
            wording = sentences["highest" if self.direction > 0 else "lowest"]
            what, value = what if what.isupper() else what.lower(), grid.value(*places[0])
            return [wording.format(which=names[:1].upper() + names[1:], what=what, value=value)]
        if len(places) == 1 and not self.may_be_reversed and (value := grid.value(*places[0])) in ("yes", "no"):
            return [f"{sentences[value]} {grid.say(places)}"]
        return [grid.say(list(own)) for _, own in groupby(places, lambda place: place[0])]

    @cached_property
    def _winners(self) -> list[int]:
        """Empty unless the cells are single figures in units that can be compared."""
        grid = self.grid
        every = [at for at, name in enumerate(grid.things) if not _A_TOTAL.fullmatch(name)]
        things = self.things if len(self.things) > 1 else every
        if not self.direction or len(self.attributes) != 1 or len(self.things) == 1 or len(things) < 2:
            return []
        cells = [grid.cells[thing][self.attributes[0]] for thing in things]
        if any(len(FIGURE.findall(cell)) != 1 for cell in cells) or len(set(map(_shape, cells))) > 1 or self.rank:
            return []
        if len({len(part) == 3 for cell in cells for part in re.findall(r"\.(\d+)", cell)}) > 1:  # 1.250 beside 2.1
            return []
        values = [self.direction * _amount(cell) for cell in cells]
        return [thing for thing, value in zip(things, values, strict=True) if value == max(values)]


def look_up(question: str, grid: Grid) -> Lookup:
    words, asked = {*words_in(question)}, terms_asked(question)
    direction, explained = _direction(words, WORDS), {*WORDS["most"].split(), *WORDS["least"].split()}
    parts = [terms_of(part) for part in _BETWEEN_NAMES.split(question)]  # "Pro and Pro Max" names two
    things = sorted({thing for part in parts for thing in _named(part, grid.label_terms[0])}) if len(parts) < 6 else []
    things, attributes = things or _named(asked, grid.label_terms[0]), _named(asked, grid.label_terms[1])
    if not things:  # "Is it free?" is not about "Fitted for free"
        attributes = [each for each in attributes if grid.label_terms[1][each] <= asked]
    for measure in WORDS["measures"]:
        own = " ".join(measure.get(key, "") for key in ("asked", "most", "least"))
        if not asked & terms_of(own):
            continue
        labels = terms_of(measure["labels"])
        # "Max load weight" is not the weight, though "Retail price" and "Net weight" are what they say.
        known = asked | labels | terms_of(WORDS["plain_qualifiers"])
        labelled = [at for at, label in enumerate(grid.label_terms[1]) if label & labels and label <= known]
        if "price" in measure["labels"] and not (labelled or attributes):  # "Monthly" and "Yearly" hold prices too
            labelled = [at for at, cell in enumerate(grid.cells[0]) if _PRICE.search(cell)]
        if labelled:
            is_generic = not asked & terms_of(own) - terms_of(" ".join(explained))  # "biggest range" is no size
            if not (attributes and (is_generic or {*attributes} & {*labelled})):
                attributes = sorted({*attributes, *labelled})
            direction *= -1 if words & {*WORDS["for_less"].split()} else 1  # "the most quiet"
            direction, explained = _direction(words, measure) or direction, explained | {*own.split()}
    if "than" in words and len(things) == 1:  # "Which is cheaper than the Storm?" needs them all
        things, direction = [], 0
    comparing, ordinals = {*WORDS["difference"].split()}, WORDS["ordinals"].split()
    unexplained = asked - grid.terms - {*map(stem, explained | comparing)}
    reversing = words & {*WORDS["reversing"].split()} - {*words_in(" ".join((*grid.attributes, *grid.things)))}
    rank = next((at for at, word in enumerate(ordinals) if word in words), 0) * bool(direction)
    found = (tuple(things), tuple(attributes), direction, bool(words & comparing), bool(reversing), rank)
    return Lookup(grid, *found, frozenset(unexplained))


def _named(asked: set[str], labels: Sequence[set[str]]) -> list[int]:
    """Returns the labels that these terms name. "Ford Torino" names one Ford, and a word in every label names none."""
    common = set.intersection(*labels) if len(labels) > 1 else set()
    own = [each - common for each in labels]
    hits = {
        at: frozenset(hit) for at, each in enumerate(own) if (hit := each & asked) and 2 * len(hit) >= min(len(each), 4)
    }
    whole, distinct = {hit for at, hit in hits.items() if hit == own[at]}, {*hits.values()}  # "Pro" is not "Pro Max"
    widest = {hit for hit in distinct if not any(hit < other for other in distinct)}
    found = [at for at, hit in hits.items() if hit in widest and (hit == own[at] or hit not in whole)]
    return found or [at for at, each in enumerate(own) if not each and common and common <= asked]


def _column_of_names(header: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    """The first, unless that only numbers or groups the rows and another is headed "Name" or the like."""
    if len(header) < 3 or _NAMES_THE_ROWS.fullmatch(header[0]) or (_are_names(row[0] for row in rows)):
        return 0
    return next(
        (
            at
            for at, label in enumerate(header)
            if _NAMES_THE_ROWS.fullmatch(label) and re.search(r"[^\W\d]{3}", rows[0][at])
        ),
        0,
    )


def _are_names(cells: Iterable[str]) -> bool:
    names = list(cells)
    return len({*names}) == len(names) and any(re.search(r"[^\W\d]{4}", name) for name in names)


def _direction(words: set[str], lists: Mapping[str, str]) -> int:
    return bool(words & {*lists.get("most", "").split()}) - bool(words & {*lists.get("least", "").split()})


def _shape(cell: str) -> str:
    if _YES.fullmatch(cell) or _NO.fullmatch(cell):
        return "tick"
    if not FIGURE.search(cell):
        return "words"
    return _FIGURE_AND_UNIT.sub(lambda found: f"0 {_UNITS.get(found[2].lower(), [found[2]])[0]}", cell).lstrip("-−")


def _amount(cell: str) -> Decimal:
    ((figure, unit),) = _FIGURE_AND_UNIT.findall(cell)
    return value_of(figure) * _UNITS.get(unit.lower(), ("", 1))[1] * (-1 if re.match(r"[-−]\d", cell) else 1)


def _likeness(lines: Sequence[Sequence[str]]) -> float:
    pairs = [_shape(line[0]) == _shape(cell) != "words" for line in lines for cell in line[1:]]
    return sum(pairs) / len(pairs)
