"""A picture's tiles are cached while they are encoded."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from backend.worker.tiles import Tile, has_fine_detail


def scene(width, height):
    """Soft shapes of every shade, as in a photo."""
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8)).resize((width, height))


def with_print(image, colour):
    for top in range(0, image.height // 3, 20):
        ImageDraw.Draw(image).text((10, top), "Total due 174.60 by Friday " * 6, colour, font_size=13)
    return image


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        pytest.param(scene(2000, 1500), False, id="a photo"),
        pytest.param(scene(300, 200), False, id="a small photo"),
        pytest.param(with_print(scene(1024, 768), "white"), True, id="print on a photo"),
        pytest.param(with_print(Image.new("RGB", (400, 300), "white"), "grey"), True, id="a small faint page"),
        pytest.param(with_print(Image.new("RGB", (1920, 1080), "#222"), "#ccc"), True, id="a dark screen"),
    ],
)
def test_only_a_picture_with_something_to_read_is_split(image, expected):
    assert has_fine_detail(image) == expected


def test_a_tile_whose_encoding_raised_is_encoded_afresh():
    failures = [MemoryError()]

    def encode():
        yield
        if failures:
            raise failures.pop()
        return "embeddings"

    (tile := Tile(-1, encode)).advance()
    with pytest.raises(MemoryError):
        tile.advance()
    tile.advance()
    tile.advance()
    assert tile.embeddings == "embeddings"
