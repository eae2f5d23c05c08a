"""A PDF's page as it is drawn. Its text layer can differ: covered, cropped, overprinted, unmapped or in a form."""

import ctypes
import math
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops
from pypdfium2 import PdfPage, raw

from backend.documents.lines import RAISED

_MAX_PIXELS, _PIXELS_TO_COMPARE = 4_000_000, 1_500_000
_SMALLEST_PICTURE = 0.04  # of the page's area
_INK, _LINE = 12, 40  # levels of brightness, of 255

Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels


class _Letter(NamedTuple):
    text: str
    box: Box
    baseline: float  # in points, upwards
    size: float
    run: int  # a number for the run of text that it was drawn in


class DrawnPage:
    def __init__(self, page: PdfPage) -> None:
        self._page, self._text = page, page.get_textpage()
        self._blank = self._without_text(_PIXELS_TO_COMPARE)

    def image(self, pixels: int = _MAX_PIXELS) -> Image.Image:
        width, height = self._page.get_size()
        image: Image.Image = self._page.render(scale=math.sqrt(pixels / (width * height))).to_pil()
        return image

    def plain_text(self) -> list[str]:
        return [line.replace("\ufffe", "") for line in self._text.get_text_range().splitlines()]  # that is a hyphen

    def shows(self, markdown: str) -> bool:
        """Whether the page shows all the text that was extracted, and no other."""
        drawn, words = re.sub(r"\s", "", self._text.get_text_range()), re.sub(r"\]\(\S*\)|</?\w+>", " ", markdown)
        if any(figure not in drawn for figure in re.findall(r"[0-9]{3,}", words)) or self._has_fields():
            return False
        ink = np.asarray(ImageChops.difference(self.image(_PIXELS_TO_COMPARE), self._blank)).max(axis=2) > _INK
        runs = np.zeros(ink.shape, np.int64)
        for letter in (each for word in self._words for each in word if each.text.isalnum() or each.text == "\0"):
            left, top, right, bottom = (max(0, edge) for edge in letter.box)
            across, down = (right - left) // 4, (bottom - top) // 4
            middle = runs[top + down + 1 : bottom - down, left + across + 1 : right - across]
            is_overprinted = ((middle != 0) & (middle != letter.run)).any()
            if letter.text == "\0" or is_overprinted or not ink[top : bottom + 1, left : right + 1].any():
                return False
            middle[:] = letter.run
        return True

    def corrections(self) -> list[tuple[str, str]] | None:
        """Returns texts that are struck out or end in raised digits, each with what should be read in its place.

        One that also stands plainly on the page comes with a word beside it. If that does not help, this returns None.
        """
        texts, found, at = [_text_of(each) for each in self._words], list[tuple[int, int, str]](), 0
        for is_struck, group in groupby(self._words, self._is_struck):
            words = list(group)
            raised = [(place, place + 1, _with_raised(each)) for place, each in enumerate(words, at)]
            found += [(at, at + len(words), "")] if is_struck else [each for each in raised if each[2]]
            at += len(words)
        starts, corrections = {start for start, _, _ in found}, []
        for start, end, meant in found:
            for before, after in ((0, 0), (min(1, start), 0), (0, 1)):
                drawn = texts[start - before : end + after]
                if {at + before for at in range(len(texts)) if texts[at : at + len(drawn)] == drawn} <= starts:
                    break
            else:
                if meant and not re.search("[0-9][⁰¹²³⁴-⁹]", meant):  # no figure is changed by it
                    continue
                return None
            kept = [*texts[start - before : start], meant, *texts[end : end + after]]
            corrections.append((" ".join(drawn), " ".join(filter(None, kept))))
        return sorted(corrections, key=lambda each: -len(each[0]))

    def pictures(self) -> Iterator[Image.Image]:
        """Yields its larger pictures, as they are drawn but without the text over them."""
        width, height = self._page.get_size()
        found = list(self._page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        if any(picture.level for picture in found):  # its place is not given on the page, so all of that is read
            yield self._background
            return
        for left, bottom, right, top in (picture.get_bounds() for picture in found):
            if (right - left) * (top - bottom) > _SMALLEST_PICTURE * width * height:
                box = self._in_pixels((left, bottom, right, top), size := self._background.size)
                yield self._background.crop(tuple(np.clip(box, 0, size * 2).tolist()))

    @cached_property
    def _background(self) -> Image.Image:
        return self._without_text(_MAX_PIXELS)

    @cached_property
    def _brightness(self) -> np.ndarray:
        return np.asarray(self._blank.convert("L"), np.int16)

    def _without_text(self, pixels: int) -> Image.Image:
        texts = list(self._page.get_objects([raw.FPDF_PAGEOBJ_TEXT]))
        for text in texts:
            raw.FPDFPageObj_SetIsActive(text, False)
        image = self.image(pixels)
        for text in texts:
            raw.FPDFPageObj_SetIsActive(text, True)
        return image

    @cached_property
    def _words(self) -> list[list[_Letter]]:
        letters = map(self._letter, range(self._text.count_chars()))
        return [list(filter(None, word)) for is_a_word, word in groupby(letters, bool) if is_a_word]

    def _letter(self, at: int) -> _Letter | None:
        """Returns None for a space or a watermark's letter. One with no meaning is a NUL."""
        text = self._text
        code = raw.FPDFText_GetUnicode(text, at)
        letter = "\0" if code < 32 and raw.FPDFText_HasUnicodeMapError(text, at) == 1 else chr(min(code, 0x10FFFF))
        if letter.isspace():
            return None
        if 3 < math.degrees(raw.FPDFText_GetCharAngle(text, at)) % 90 < 87:
            return None
        x, y, (_, bottom, _, top) = ctypes.c_double(), ctypes.c_double(), text.get_charbox(at, loose=True)
        raw.FPDFText_GetCharOrigin(text, at, x, y)
        run = ctypes.cast(raw.FPDFText_GetTextObject(text, at), ctypes.c_void_p).value or 1
        return _Letter(letter, self._in_pixels(text.get_charbox(at), self._blank.size), y.value, top - bottom, run)

    def _is_struck(self, word: list[_Letter]) -> bool:
        """Whether a thin line runs through the middle of a word, from end to end."""
        boxes = np.array([each.box for each in word if each.text.isalnum()] or [(0, 0, 0, 0)])
        left, right, (top, bottom) = boxes[:, 0].min(), boxes[:, 2].max(), np.median(boxes[:, 1::2], axis=0).astype(int)
        area = self._brightness[max(0, top - 3) : max(0, bottom + 3), max(0, left) : max(0, right)]
        if area.shape[0] < 10 or area.shape[1] < 4:
            return False
        above, rows, below = area[:-6], area[3:-3], area[6:]
        is_a_line = ((np.minimum(abs(rows - above), abs(rows - below)) > _LINE) & (abs(above - below) < _LINE)).all(
            axis=1
        )
        return bool(is_a_line[len(rows) // 6 : -(len(rows) // 5) or None].any())

    def _has_fields(self) -> bool:
        for at in range(raw.FPDFPage_GetAnnotCount(self._page)):
            annotation = raw.FPDFPage_GetAnnot(self._page, at)
            kind = raw.FPDFAnnot_GetSubtype(annotation)
            raw.FPDFPage_CloseAnnot(annotation)
            if kind == raw.FPDF_ANNOT_WIDGET:
                return True
        return False

    def _in_pixels(self, points: tuple[float, ...], size: tuple[int, int]) -> Box:
        corners, x, y = [], ctypes.c_int(), ctypes.c_int()
        for point in (points[:2], points[2:]):
            raw.FPDF_PageToDevice(self._page, 0, 0, *size, 0, *point, x, y)
            corners.append((x.value, y.value))
        xs, ys = zip(*corners, strict=True)
        return min(xs), min(ys), max(xs), max(ys)


def _text_of(word: list[_Letter]) -> str:
    return "".join(letter.text for letter in word)


def _with_raised(word: list[_Letter]) -> str:
    """Returns a word with its raised digits marked, or nothing if it has none."""
    text, base = word[0].text, word[0]
    for before, letter in pairwise(word):
        is_raised = letter.size < 0.95 * base.size and 0.15 < (letter.baseline - base.baseline) / (base.size or 1) < 0.7
        text += letter.text.translate(RAISED) if is_raised and letter.box[0] >= before.box[0] else letter.text
        base = base if is_raised else letter
    return text if text != _text_of(word) else ""
