"""Reads scans and pasted pictures with OCR, and finds the blocks in words that have only their places."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from statistics import median
from typing import TYPE_CHECKING

from PIL import Image

from backend.config.hardware import usable_cores
from backend.documents.blocks import Block, Heading, Table
from backend.documents.lines import blocks_in_lines
from backend.documents.read.account import Account
from backend.documents.tables import PRICE
from backend.errors import BadInput
from backend.media.columns import find_tables, in_columns
from backend.media.pictures import decode_picture
from backend.media.reading import SCRIPTS, Line, Reading, text_of

if TYPE_CHECKING:
    from backend.media.ocr import Ocr

MAX_PICTURES = 60
_MIN_WORDS, _MIN_PIXELS, _MAX_MEGAPIXELS = 4, 200 * 100, 60  # anything less is a logo or an icon


class Scans:
    """The OCR of one document."""

    def __init__(self, account: Account) -> None:
        self.account, self._count = account, 0

    def read_file(
        self, data: bytes, place: str, crop: Sequence[float] = (0, 0, 0, 0), is_a_page: bool = False
    ) -> list[Block]:
        """`crop` has the shares that are cut off its left, top, right and bottom."""
        try:
            image = Image.open(io.BytesIO(decode_picture(data, _MAX_MEGAPIXELS).jpeg))
        except BadInput:
            self.account.leave_out("a picture is of a kind that cannot be read", place)
            return []
        left, top, right, bottom = (max(0, share) * size for share, size in zip(crop, image.size * 2, strict=True))
        box = left, top, max(left, image.width - right), max(top, image.height - bottom)
        return self.read(image.crop(box), place, is_a_page)

    def read(self, image: Image.Image, place: str, is_a_page: bool = False) -> list[Block]:
        if image.width * image.height < _MIN_PIXELS:
            return []
        if self._count == MAX_PICTURES:
            self.account.leave_out(f"only {MAX_PICTURES} pictures with text are read in a file", place)
            return []
        reading = _read(image)
        if not reading.is_legible:
            self.account.leave_out(f"some text in a picture is blurred, or is not in {SCRIPTS}", place)
        if len(re.findall(r"\w\w+", reading.text)) < (1 if is_a_page or PRICE.search(reading.text) else _MIN_WORDS):
            return []
        self._count += 1
        self.account.warn("Read from a picture, so check the figures", place)
        if not reading.is_whole:
            self.account.leave_out("there is too much small print to read it to its end", place)
        self.account.expect(place, map(text_of, reading.lines))
        return list(_blocks(reading, is_a_page))


def _read(image: Image.Image) -> Reading:
    from backend.documents.read.printed_prices import with_their_pence, without_struck_words

    reading = _ocr().read(image)
    if painted := without_struck_words(image, [each for line in reading.lines for each in line]):
        image, reading = painted, _ocr().read(painted)
    return replace(reading, lines=tuple(with_their_pence(image, line) for line in reading.lines))


def _blocks(reading: Reading, is_a_page: bool) -> Iterator[Block]:
    lines, tables = reading.lines, {table[1]: table for table in find_tables(reading.lines)}
    body, run, at = median(phrase.height for line in lines for phrase in line), list[Line](), 0
    while at <= len(lines):
        line, table = lines[at] if at < len(lines) else (), tables.get(lines[at + 1]) if at + 1 < len(lines) else None
        is_a_name = len(line) == 1 and re.fullmatch(r"[A-Z](?:\S+ ){0,5}\S*[^\W\d]", line[0].text)
        is_wrapped = at + 1 < len(lines) and lines[at + 1][0].text[0].islower()
        is_a_heading = (
            is_a_name
            and not is_wrapped
            and (not at or line[0].height > 1.25 * body or lines[at - 1][-1].text[-1] in ".!?")
        )
        if not line or table or is_a_heading or (run and not 0 < line[0].top - run[-1][0].top < 1.6 * body):
            yield from blocks_in_lines([_with_its_label(each) for each in run])
            run = []
        if table:
            yield Table(tuple(tuple(map(text_of, in_columns(row, table[0]))) for row in table))
        elif is_a_heading:
            yield Heading(line[0].text, 1 if is_a_page and not at else 6)
        elif line:
            run.append(line)
        at += len(table) if table else 1


def _with_its_label(line: Line) -> str:
    return f"{line[0].text.rstrip(':')}: {text_of(line[1:])}" if len(line) > 1 else line[0].text


@cache
def _ocr() -> "Ocr":
    from backend.media.ocr import Ocr  # most documents have no picture

    return Ocr(usable_cores())
