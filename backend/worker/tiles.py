"""Splits a picture into SmolVLM's tiles, and keeps their embeddings for the next question."""

import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial

from cachetools import TTLCache

from backend.worker.checkpoint import Checkpoint
from backend.worker.llama import Floats
from backend.worker.prefix_cache import TTL_SECONDS
from backend.worker.requests import EncodedPicture
from backend.worker.vision import VisionTower


@dataclass(eq=False)
class Tile:
    key: int  # negative, so that no token id equals it
    encode: Callable[[], Generator[None, None, Floats]] | None  # it holds the pixels, until they are encoded
    embeddings: Floats | None = None
    _encoding: Generator[None, None, Floats] | None = None

    def advance(self) -> None:
        """Run the next few encoder layers. A whole tile at once would stall decoding for over a second.

        After a failure it restarts from the first layer, because the tile stays cached for the next question.
        """
        assert self.encode
        encoding, self._encoding = self._encoding or self.encode(), None
        try:
            next(encoding)
            self._encoding = encoding
        except StopIteration as end:
            self.embeddings, self.encode = end.value, None


@dataclass(frozen=True)
class TiledPicture:
    tokens: list[int]  # the picture's placeholder tokens in a prompt
    tiles: list[Tile]


class Tiler:
    def __init__(self, checkpoint: Checkpoint, tower: VisionTower) -> None:
        self._checkpoint, self._tower = checkpoint, tower
        self.image_token: int = checkpoint.config.image_token_id
        self.tokens_per_tile: int = checkpoint.processor.image_seq_len
        self._cache: TTLCache[bytes, TiledPicture] = TTLCache(32, TTL_SECONDS)
        self._lock = threading.Lock()

    def tiled(self, picture: EncodedPicture) -> TiledPicture:
        digest = picture.digest
        with self._lock:
            found = self._cache.get(digest)
        if found is None:
            cut = self._checkpoint.processor(
                text="<image>",
                images=[picture.open()],
                do_image_splitting=not picture.is_low_detail,
                add_special_tokens=False,
                return_tensors="np",
                **self._checkpoint.family.processor_options,
            )
            first_key = -1 - int.from_bytes(digest[:7], "big")
            tiles = [
                Tile(first_key - n, partial(self._tower.encode, pixels))
                for n, pixels in enumerate(cut["pixel_values"][0])
            ]
            found = TiledPicture(cut["input_ids"][0].tolist(), tiles)
        with self._lock:
            return self._cache.setdefault(digest, found)

    def expire(self) -> None:
        with self._lock:
            self._cache.expire()
