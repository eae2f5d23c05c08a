"""The text that OCR found in a picture, and its layout in lines, cells and columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median, median_low
from typing import Any, NamedTuple

Corners = tuple[tuple[float, float], ...]  # four, as fractions of the picture's width and height

SCRIPTS = "Latin letters, Chinese and Japanese"  # that the recogniser reads
_WORDS_OF_PROSE = 5


class Phrase(NamedTuple):
    """Words that stand together on a line. Its edges are in pixels, with the page turned so that the text is level."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    corners: Corners = ()

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    def shares_width(self, other: "Phrase") -> float:
        """The share of the narrower one that lies straight above or below the other."""
        shared = min(self.right, other.right) - max(self.left, other.left)
        return shared / max(1e-6, min(self.right - self.left, other.right - other.left))


Line = tuple[Phrase, ...]


@dataclass(frozen=True)
class Reading:
    lines: tuple[Line, ...] = ()
    is_whole: bool = True  # False if the picture has more text than is read
    is_legible: bool = True  # False if lines were left out as unreadable

    @classmethod
    def from_json(cls, body: dict[str, Any]) -> "Reading":
        lines = (
            tuple(Phrase(*fields)._replace(corners=tuple(map(tuple, corners))) for *fields, corners in line)
            for line in body["lines"]
        )
        return cls(tuple(lines), body["is_whole"], body["is_legible"])

    @property
    def text(self) -> str:
        return "\n".join(map(text_of, self.lines))


def text_of(line: Line) -> str:
    return " ".join(phrase.text for phrase in line)


def in_lines(phrases: Sequence[Phrase]) -> tuple[Line, ...]:
    """Puts phrases in reading order. A row keeps its cells together, and a column of prose is read to its end."""
    return tuple(_columns_apart([_in_order(row) for row in _rows(phrases)]))


def _rows(phrases: Sequence[Phrase]) -> list[list[Phrase]]:
    rows: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda each: each.middle):
        if rows and _joins(phrase, rows[-1]):
            rows[-1].append(phrase)
        else:
            rows.append([phrase])
    return rows


def _joins(phrase: Phrase, row: list[Phrase]) -> bool:
    """Whether it is level with a row. The two lines of a wrapped cell stand half above the others and half below."""
    level, height = median(each.middle for each in row), min(phrase.height, median(each.height for each in row))
    above = [each for each in row if phrase.shares_width(each) > 0.5]
    if above:
        return all(
            abs(each.middle + phrase.middle - 2 * level) < 0.4 * height < level - each.middle + 0.15 * height
            for each in above
        )
    return phrase.middle - level < 0.55 * height


def _in_order(row: list[Phrase]) -> Line:
    def place(phrase: Phrase) -> tuple[float, float]:
        return min(each.left for each in row if each is phrase or each.shares_width(phrase) > 0.5), phrase.top

    return tuple(sorted(row, key=place))


def _columns_apart(lines: list[Line]) -> Iterator[Line]:
    """Splits a run of lines at a gutter that has prose on both sides."""
    pairs = [line for line in lines if len(line) > 1 and all(_is_prose(each) for each in line)]
    if len(pairs) < 2:
        yield from lines
        return
    gutter = median_low((line[0].right + line[1].left) / 2 for line in pairs)

    def crosses(line: Line) -> bool:
        return any(each.left + each.height < gutter < each.right - each.height for each in line)

    for is_wide, group in groupby(lines, crosses):
        run = list(group)
        if is_wide or sum(line in pairs for line in run) < 2:
            yield from run
            continue
        for is_left in (True, False):
            side = [each for line in run for each in line if (each.left + each.right < 2 * gutter) == is_left]
            yield from in_lines(side) if len(side) < sum(map(len, run)) else run


def _is_prose(phrase: Phrase) -> bool:
    return len(phrase.text.split()) >= _WORDS_OF_PROSE
