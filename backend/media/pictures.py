"""Decodes picture files to upright, opaque JPEGs of a limited size."""

import io
from dataclasses import dataclass, field

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, ImageStat

from backend.errors import BadInput

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # the limit is a setting, checked below before any pixel is decoded

# Pillow reads many more, some by starting other programs.
_FORMATS = ("JPEG", "PNG", "HEIF", "AVIF", "WEBP", "GIF", "TIFF", "BMP", "PPM")
_KEPT_PIXELS = 2048 * 2048
_LONGEST_EDGE = 8192
_SHORTEST_EDGE = 8


@dataclass(frozen=True)
class Picture:
    jpeg: bytes = field(repr=False)
    width: int
    height: int


def thumbnail(picture: Picture) -> bytes:
    """A lighter JPEG of it, for a screen."""
    image, file = Image.open(io.BytesIO(picture.jpeg)), io.BytesIO()
    image.thumbnail((1280, 1280))
    image.save(file, "JPEG", quality=82)
    return file.getvalue()


def decode_picture(data: bytes, max_megapixels: float) -> Picture:
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as opened:
            size = _kept_size(opened.width, opened.height, max_megapixels)
            opened.draft(None, size)  # a JPEG can be decoded at a fraction of its size
            image = _eight_bit(opened).resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
            image.getexif()[ExifTags.Base.Orientation] = opened.getexif().get(ExifTags.Base.Orientation, 1)
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:  # Pillow's plug-ins vary
        raise BadInput(
            "This file cannot be read as a picture: it is damaged, cut off or of another kind. "
            "Try JPEG, PNG, HEIC, WebP or AVIF.",
            code="bad_picture",
        ) from error
    image = _opaque(ImageOps.exif_transpose(image))
    image.info.clear()  # where and when it was taken is none of an engine's business
    file = io.BytesIO()
    image.save(file, "JPEG", quality=95, subsampling=0)
    return Picture(file.getvalue(), image.width, image.height)


def _kept_size(width: int, height: int, max_megapixels: float) -> tuple[int, int]:
    if width * height > max_megapixels * 1e6:
        raise BadInput(
            f"This picture has {width * height / 1e6:.0f} megapixels, and the limit is {max_megapixels:g}. "
            "Scale it down and try again.",
            code="picture_too_large",
        )
    if min(width, height) < _SHORTEST_EDGE:
        raise BadInput(
            f"This picture is {width} by {height} pixels, too small to show anything. Choose a larger one.",
            code="bad_picture",
        )
    scale = min(1, (_KEPT_PIXELS / (width * height)) ** 0.5, _LONGEST_EDGE / max(width, height))
    return max(_SHORTEST_EDGE, round(width * scale)), max(_SHORTEST_EDGE, round(height * scale))


def _eight_bit(image: Image.Image) -> Image.Image:
    """Convert to 8-bit grey, RGB or RGBA, which resize smoothly."""
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
        values = np.asarray(image)
        return Image.fromarray((values / np.float32((values.max() or 1) / 255)).clip(0, 255).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _opaque(image: Image.Image) -> Image.Image:
    """Lay anything transparent on a background that contrasts with it."""
    if image.mode != "RGBA":
        return image.convert("RGB")
    alpha = image.getchannel("A")
    is_light = alpha.getbbox() is not None and ImageStat.Stat(image.convert("L"), alpha).mean[0] > 170
    return Image.composite(image.convert("RGB"), Image.new("RGB", image.size, "black" if is_light else "white"), alpha)
