"""Words a picture's text for a small model, which is misled by every figure that the question is not about."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from backend.media.columns import find_tables, in_columns, is_a_header
from backend.media.reading import Line, Phrase, Reading, text_of
from backend.text.tables import Grid
from backend.text.terms import FIGURE, terms_of, value_of

_MAX_CHARACTERS, _OPENING, _ENDING, _RELEVANT = 1100, 350, 250, 400
_ASKS_FOR_A_FIGURE = re.compile(r"(?i)\W*(?:what|how much)\b")
_OF_THE_PICTURE = terms_of("amount receipt bill picture photo here")
_YEAR = r"(?:(?:19|20)\d\d(?!:)|\d\d)"
_DATE = re.compile(
    rf"(?i)(?<![\w-])(?:\d\d?[-/. ]?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/., ]*{_YEAR}"
    rf"|(?:19|20)\d\d([-/.])\d\d?\1\d\d?|[0-3]?\d([-/.])[0-3]?\d\2{_YEAR})(?![\d-])"
)


@dataclass(frozen=True)
class PictureTable:
    grid: Grid
    lines: tuple[Line, ...]  # the header, and each row

    def phrases(self, thing: int, attribute: int) -> list[Phrase]:
        """A cell, and the name that it belongs to."""
        row, column = (attribute, thing) if self.grid.is_turned else (thing, attribute)
        cells = in_columns(self.lines[row + 1], self.lines[0])
        if self.grid.names_at < 0:
            return list(cells[column])
        return [*cells[self.grid.names_at], *cells[column + (column >= self.grid.names_at)]]


class PictureText:
    def __init__(self, reading: Reading) -> None:
        self.reading, self.tables = reading, list(_tables(reading.lines))
        self.lines: list[str] = []
        plain: list[int] = []
        header: Line = ()
        headers = {line: table.lines[0] for table in self.tables for line in table.lines[1:]}
        for at, line in enumerate(reading.lines):
            header = headers.get(line) or (line if is_a_header(line, 3) else header)
            has_amounts = len(line) > 2 and sum(bool(re.search(r"\d[.,]\d", each.text)) for each in line) > 1
            if header and len(line) > 2 and (has_amounts or line in headers):
                self.lines.append(_under(header, line))
                continue
            self.lines.append(_labelled(line))
            plain += [] if line is header else [at]
        is_mostly_table = 2 * len(headers) > len(self.lines)
        plain = list(range(len(self.lines))) if is_mostly_table else plain
        is_short = sum(len(self.lines[at]) for at in plain) <= _MAX_CHARACTERS
        ends = {*_first(plain, self.lines, _OPENING), *_first(plain[::-1], self.lines, _ENDING)}
        self._always = plain if is_short else sorted(ends)  # a title and an address stand at the ends

    @cached_property
    def is_a_chart(self) -> bool:
        """Whether it has little text, and an axis: four numbers that go down in even steps, one under the other."""
        numbers = [
            each for line in self.reading.lines for each in line if re.fullmatch(r"\W?\d[\d.,]*[%kKM]?", each.text)
        ]
        for top in numbers if len(self.reading.text) < _MAX_CHARACTERS / 2 else ():
            ticks = [value_of(FIGURE.findall(each.text)[0]) for each in numbers if each.shares_width(top) > 0.5]
            steps = [above - below for above, below in pairwise(ticks)]
            if any(
                first == second == third > 0 for first, second, third in zip(steps, steps[1:], steps[2:], strict=False)
            ):
                return True
        return False

    @property
    def always(self) -> str:
        """What goes with the picture. It is the same for every question, so that the model's cache holds."""
        return "" if self.is_a_chart else "\n".join(self.lines[at] for at in self._always)

    def only_line_for(self, question: str) -> Line | None:
        """Returns a label and its figure, if a question names just that label and no other line has its words."""
        asked = terms_of(question) - _OF_THE_PICTURE
        lines = [line for line in self.reading.lines if asked <= terms_of(text_of(line))]
        is_plain = _ASKS_FOR_A_FIGURE.match(question) and asked and len(lines) == 1 and len(lines[0]) == 2
        return (
            lines[0] if is_plain and terms_of(lines[0][0].text) == asked and FIGURE.search(lines[0][1].text) else None
        )

    def for_question(self, question: str) -> str:
        """Returns the other lines that have a word of the question. A lone phrase brings the line after it."""
        terms, asked = [terms_of(line) for line in self.lines], terms_of(question)
        # "Total" has its figure there already, and the total of a tax table would only mislead.
        asked -= terms_of(" ".join(self.lines[at] for at in self._always if re.search(r"\d", self.lines[at])))
        rarity = {term: math.log(1 + len(terms) / max(1, sum(term in each for each in terms))) for term in asked}
        scores = [sum(rarity[term] for term in asked & each) for each in terms]
        best = sorted((at for at, score in enumerate(scores) if score), key=lambda at: -scores[at])
        wanted = dict.fromkeys(each for at in best for each in (at, at + 1)[: 1 + (len(self.reading.lines[at]) == 1)])
        others = [at for at in wanted if at < len(self.lines) and at not in self._always]
        return "\n".join(self.lines[at] for at in sorted(_first(others, self.lines, _RELEVANT)))


def _first(indices: list[int], lines: list[str], characters: int) -> list[int]:
    ends = accumulate(len(lines[at]) for at in indices)
    return [at for at, end in zip(indices, ends, strict=True) if end - len(lines[at]) < characters]


def _labelled(line: Line) -> str:
    text = f"{line[0].text.rstrip(' :.')}: {text_of(line[1:])}" if len(line) > 1 else line[0].text
    label = "" if "date" in text.lower() or len(text.split()) > 12 else "Date: "
    return " ".join(_DATE.sub(lambda date: f"{label}{date[0]}", text, count=1).split())


def _under(header: Line, line: Line) -> str:
    cells = zip(header, in_columns(line, header), strict=True)
    return ", ".join(f"{label.text.rstrip(': ')}: {text_of(cell)}".lstrip(": ") for label, cell in cells if cell)


def _tables(lines: tuple[Line, ...]) -> Iterator[PictureTable]:
    for table in find_tables(lines):
        header, *rows = [[text_of(cell) for cell in in_columns(line, table[0])] for line in table]
        yield PictureTable(Grid.of(header, rows), table)
