"""A picture's tiles are cached while they are encoded."""

import pytest

from backend.worker.tiles import Tile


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
