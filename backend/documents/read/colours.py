"""Whether text of one colour can be seen on another."""

import colorsys
from collections.abc import Collection
from contextlib import suppress

from PIL import ImageColor

Colour = tuple[int, ...]  # red, green and blue
WHITE: Colour = (255, 255, 255)
BLACK: Colour = (0, 0, 0)
_FAINTEST = 32  # of 255, in any channel. Office's "darker 15%" grey on white is 38


def is_legible(ink: Colour | None, papers: Collection[Colour | None]) -> bool | None:
    """`papers` are the colours that it may lie on. A colour of None, as of a photo, contrasts with any other.

    Returns None if it shows on some of them and not on others.
    """
    verdicts = {
        not (ink and paper) or max(abs(a - b) for a, b in zip(ink, paper, strict=True)) > _FAINTEST for paper in papers
    }
    return verdicts.pop() if len(verdicts) == 1 else None


def parse_colour(text: str | None) -> Colour | None:
    """Takes a name, or a colour as CSS or Office writes it."""
    for form in (text, f"#{text[-6:]}") if text else ():
        with suppress(ValueError):
            return ImageColor.getrgb(form)[:3]
    return None


def relit(colour: Colour, factor: float, offset: float) -> Colour:
    """Returns a colour with its lightness changed, as Office makes its lighter and darker shades."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*(each / 255 for each in colour))
    channels = colorsys.hls_to_rgb(hue, min(1, max(0, lightness * factor + offset)), saturation)
    return tuple(round(255 * each) for each in channels)
