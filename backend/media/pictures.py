"""Decodes picture files to upright, opaque JPEGs of a limited size."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, ImageStat

from backend.errors import BadInput

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # the limit is a setting, checked below before any pixel is decoded

# An allowlist: Pillow reads many more formats, some by starting other programs.
_FORMATS = ("JPEG", "PNG", "HEIF", "AVIF", "WEBP", "GIF", "TIFF", "BMP", "PPM")
_KEPT_PIXELS = 2048 * 2048
_MAX_EDGE = 8192
_MIN_EDGE = 8
_UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)  # Pillow's plug-ins vary
_BYTES_PER_PIXEL = {"PNG": 5, "BMP": 5, "WEBP": 16}  # peak memory of each format's decoder
_PIXELS_PER_STRIP = 2**21
_MAX_PAGES, _MAX_FRAMES, _MAX_ANIMATION_PIXELS = 4, 50, 100_000_000
_MOST_SHRINKING, _LONG_ASPECT_RATIO = 2, 3
# The box of AVIF and HEIF, and PNG's chunk, that names the PQ or the HLG transfer curve.
_IS_HDR = re.compile(rb"(?:colrnclx\0.\0|cICP.)[\x10\x12]", re.DOTALL)
_HEADER_BYTES = 2**14


@dataclass(frozen=True, eq=False)
class Picture:
    jpeg: bytes = field(repr=False)
    width: int
    height: int
    notes: tuple[str, ...] = ()  # on what of its file is left out, or will not look right
    more_pages: tuple[bytes, ...] = field(default=(), repr=False)  # JPEGs

    @property
    def size(self) -> int:
        return len(self.jpeg) + sum(map(len, self.more_pages))


def thumbnail(picture: Picture) -> bytes:
    """Return a smaller JPEG of a picture, for display."""
    image, file = Image.open(io.BytesIO(picture.jpeg)), io.BytesIO()
    image.thumbnail((1280, 1280))
    image.save(file, "JPEG", quality=82)
    return file.getvalue()


def picture_decoding_bytes(data: bytes, max_megapixels: float) -> int:
    """Estimate the peak memory needed to decode a picture, from its header."""
    with _opened(data) as opened:
        pixels = opened.width * opened.height
        size = _kept_size(opened.width, opened.height, max_megapixels)
        if opened.format == "TIFF" and getattr(opened, "is_animated", False):
            pixels = int(max_megapixels * 1e6)  # its other pages can be of any size
        elif opened.format in ("JPEG", "MPO") and not opened.info.get("progressive"):
            opened.draft(None, size)
            return 5 * opened.width * opened.height + 8 * size[0] * size[1]
        return _BYTES_PER_PIXEL.get(opened.format or "", 9) * pixels + 5 * size[0] * size[1]


def decode_picture(data: bytes, max_megapixels: float) -> Picture:
    with _opened(data) as opened:
        notes, is_animated = [], getattr(opened, "is_animated", False)
        size = opened.size
        image, more_pages = _current_frame(opened, max_megapixels), list[bytes]()
        if is_animated and opened.format in ("GIF", "PNG", "WEBP", "AVIF"):
            image = _first_frame_with_content(opened, image, max_megapixels)
            notes.append(f"This is an animation. Only its frame {opened.tell() + 1} was looked at.")
        elif is_animated and opened.format == "TIFF":
            more_pages, notes = _more_pages(opened, max_megapixels)
        elif is_animated and opened.format == "HEIF":
            notes.append("This file holds several pictures. Only the main one was looked at.")
    if max(image.size) < max(size) / _MOST_SHRINKING and max(size) > _LONG_ASPECT_RATIO * min(size):
        notes.append("This picture is too long for small writing in it to be read. Crop it to the part that matters.")
    if _IS_HDR.search(data, 0, _HEADER_BYTES):
        notes.append("This is an HDR picture, so its colours look washed out here. For true ones, export it as a JPEG.")
    return Picture(_as_jpeg(image), image.width, image.height, tuple(notes), tuple(more_pages))


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as opened:
            yield opened
    except _UNREADABLE as error:
        raise BadInput(
            "This file cannot be read as a picture: it is damaged, cut off or of another kind. "
            "Try JPEG, PNG, HEIC, WebP or AVIF.",
            code="bad_picture",
        ) from error


def _current_frame(opened: Image.Image, max_megapixels: float) -> Image.Image:
    size = _kept_size(opened.width, opened.height, max_megapixels)
    opened.draft(None, size)  # a JPEG can be decoded at a fraction of its size
    opened.load()
    if (opened.width > opened.height) != (size[0] > size[1]):  # a TIFF is turned upright as it loads
        size = _kept_size(opened.width, opened.height, max_megapixels)
    image = _scaled(opened, size)
    image.getexif()[ExifTags.Base.Orientation] = opened.getexif().get(ExifTags.Base.Orientation, 1)
    ImageOps.exif_transpose(image, in_place=True)
    return _opaque(image)


def _first_frame_with_content(opened: Image.Image, image: Image.Image, max_megapixels: float) -> Image.Image:
    """Return the first frame of an animation that is not blank."""
    with suppress(EOFError):
        for frame in range(1, min(_MAX_FRAMES, _MAX_ANIMATION_PIXELS // (opened.width * opened.height))):
            if ImageStat.Stat(image.convert("L")).stddev[0] > 1:
                break
            opened.seek(frame)
            image = _current_frame(opened, max_megapixels)
    return image


def _more_pages(opened: Image.Image, max_megapixels: float) -> tuple[list[bytes], list[str]]:
    pages: list[bytes] = []
    for frame in range(1, _MAX_FRAMES):
        try:
            opened.seek(frame)
            if opened.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:  # a preview of a page
                continue
            if len(pages) + 1 == _MAX_PAGES:
                break
            pages.append(_as_jpeg(_current_frame(opened, max_megapixels)))
        except EOFError:
            return pages, []
        except (BadInput, TypeError, *_UNREADABLE):
            break
    return pages, [f"The pages of this file after page {len(pages) + 1} were left out. Send them separately."]


def _as_jpeg(image: Image.Image) -> bytes:
    image.info.clear()  # strip metadata, such as where and when it was taken
    image.save(file := io.BytesIO(), "JPEG", quality=95, subsampling=0)
    return file.getvalue()


def _kept_size(width: int, height: int, max_megapixels: float) -> tuple[int, int]:
    if width * height > max_megapixels * 1e6:
        raise BadInput(
            f"This picture has {width * height / 1e6:.0f} megapixels, and the limit is {max_megapixels:g}. "
            "Scale it down and try again.",
            code="picture_too_large",
        )
    if min(width, height) < _MIN_EDGE:
        raise BadInput(
            f"This picture is {width} by {height} pixels, too small to show anything. Choose a larger one.",
            code="bad_picture",
        )
    scale = min(1, (_KEPT_PIXELS / (width * height)) ** 0.5, _MAX_EDGE / max(width, height))
    return max(_MIN_EDGE, round(width * scale)), max(_MIN_EDGE, round(height * scale))


def _scaled(source: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Resize to 8-bit RGB or RGBA. It works strip by strip, because Pillow would make two copies of the whole."""
    is_high_depth, scale = source.mode.startswith(("I", "F")), source.height / size[1]
    image = Image.new("RGBA" if source.has_transparency_data and not is_high_depth else "RGB", size)
    rows = max(1, int(_PIXELS_PER_STRIP / source.width / scale))
    boxes = [(top, min(top + rows, size[1])) for top in range(0, size[1], rows)]

    def cut(top: float, bottom: float) -> Image.Image:
        return source.crop((0, max(0, int(top)), source.width, min(source.height, math.ceil(bottom))))

    brightest = max(np.asarray(cut(top * scale, bottom * scale)).max() for top, bottom in boxes) if is_high_depth else 0
    for top, bottom in boxes:
        strip, start = cut((top - 3) * scale, (bottom + 3) * scale), max(0, int((top - 3) * scale))
        if is_high_depth:  # Pillow's own conversion clips these at 255
            strip = Image.fromarray((np.asarray(strip) / np.float32((brightest or 1) / 255)).clip(0, 255).astype("u1"))
        box = (0, top * scale - start, strip.width, min(strip.height, bottom * scale - start))
        strip = strip if strip.mode == image.mode else strip.convert(image.mode)
        image.paste(strip.resize((size[0], bottom - top), Image.Resampling.LANCZOS, box, reducing_gap=2), (0, top))
    return image


def _opaque(image: Image.Image) -> Image.Image:
    """Lay anything transparent on a background that contrasts with it."""
    if image.mode != "RGBA":
        return image
    alpha = image.getchannel("A")
    is_light = alpha.getbbox() is not None and ImageStat.Stat(image.convert("L"), alpha).mean[0] > 170
    return Image.composite(image.convert("RGB"), Image.new("RGB", image.size, "black" if is_light else "white"), alpha)
