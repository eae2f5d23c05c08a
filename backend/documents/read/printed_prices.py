"""Finds what OCR overlooks in a printed price: a line through it, and pence that are raised."""

import re

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from backend.media.reading import Line, Phrase

_WHOLE_PRICE = re.compile(r"([$€£] ?\d[\d,]*?) ?(\d\d)(?![\d.,]?\d)|(?<![\d.,])(\d+?) ?(\d\d)(?= ?[$€£])")


def without_struck_words(image: Image.Image, phrases: list[Phrase]) -> Image.Image | None:
    """Returns the picture with its struck-out words painted over, or None if it has none."""
    pixels, has_any = np.array(image.convert("RGB")), False
    for phrase in phrases:
        (left, top, _, bottom), ink = _ink(image, phrase)
        if (columns := _struck_columns(ink)).size:
            paper = np.median(pixels[top:bottom, left : left + ink.shape[1]][ink == 0], axis=0)
            pixels[top:bottom, left + columns], has_any = paper, True
    return Image.fromarray(pixels) if has_any else None


def _struck_columns(ink: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Finds the letters that a thin, long stroke runs through. No letter has one, and an underline is lower."""
    rows, none = np.flatnonzero(ink.any(axis=1)), np.array([], np.intp)
    if len(rows) < 6:
        return none
    height = rows[-1] - rows[0]
    long = np.ones((1, int(1.3 * height) | 1), np.uint8)
    middle = slice(rows[0] + int(0.25 * height), rows[0] + int(0.7 * height))
    strokes = cv2.morphologyEx(ink, cv2.MORPH_OPEN, long, borderType=cv2.BORDER_CONSTANT, borderValue=0)[middle] > 0
    if not 0 < strokes.any(axis=1).sum() < 0.35 * height:
        return none
    _, labels = cv2.connectedComponents(ink)
    struck = np.isin(labels, labels[middle][strokes])
    is_a_dash = np.ptp(np.flatnonzero(struck.any(axis=1))) <= 0.5 * height
    return none if is_a_dash else np.flatnonzero(np.convolve(struck.any(axis=0), np.ones(5), "same"))


def with_their_pence(image: Image.Image, line: Line) -> Line:
    """Puts the point into "£2999", where its last two digits are small and raised."""
    phrases: list[Phrase] = []
    for phrase in line:
        last = phrases[-1] if phrases else None
        is_beside = last and phrase.left - last.right < 0.5 * last.height and phrase.height < 0.8 * last.height
        if last and is_beside and re.fullmatch(r"\d\d", phrase.text) and re.search(r"[$€£] ?[\d,]+$", last.text):
            phrases[-1] = last._replace(text=f"{last.text}.{phrase.text}", right=phrase.right)
        elif len(_WHOLE_PRICE.findall(phrase.text)) == _raised_pairs(image, phrase) > 0:
            text = _WHOLE_PRICE.sub(lambda found: f"{found[1] or found[3]}.{found[2] or found[4]}", phrase.text)
            phrases.append(phrase._replace(text=text))
        else:
            phrases.append(phrase)
    return tuple(phrases)


def _raised_pairs(image: Image.Image, phrase: Phrase) -> int:
    if not _WHOLE_PRICE.search(phrase.text):
        return 0
    glyphs = sorted(cv2.connectedComponentsWithStats(_ink(image, phrase)[1])[2][1:].tolist())
    glyphs = [each for each in glyphs if each[3] > 0.2 * phrase.height]

    def is_raised(glyph: list[int], base: list[int]) -> bool:
        return glyph[3] < 0.8 * base[3] and glyph[1] + glyph[3] < base[1] + 0.8 * base[3]

    return sum(
        is_raised(first, base) and (first[2] > first[3] or (bool(second) and is_raised(second, base)))  # two may touch
        for base, first, second in zip(glyphs, glyphs[1:], [*glyphs[2:], list[int]()], strict=False)
    )


def _ink(image: Image.Image, phrase: Phrase) -> tuple[tuple[int, ...], NDArray[np.uint8]]:
    corners = np.clip(np.array(phrase.corners), 0, 1) * image.size
    left, top = corners.min(axis=0).astype(int).tolist()
    right, bottom = corners.max(axis=0).astype(int).tolist()
    grey = np.array(image.crop((left, top, max(right, left + 1), max(bottom, top + 1))).convert("L"))
    light = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1].astype(np.uint8)
    edges = np.concatenate([light[0], light[-1], light[:, 0], light[:, -1]])
    return (left, top, right, bottom), 1 - light if edges.mean() > 0.5 else light
