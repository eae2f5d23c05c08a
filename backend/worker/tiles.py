"""SmolVLM's vision encoder: splits a picture into tiles, and encodes each into embeddings for the decoder."""

import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial

import torch
from cachetools import TTLCache
from torch import Tensor

from backend.worker.checkpoint import Checkpoint
from backend.worker.int8 import quantise_linears
from backend.worker.prefix_cache import TTL_SECONDS
from backend.worker.requests import EncodedPicture

_LAYERS_PER_STEP = 2


@dataclass(eq=False)
class Tile:
    key: int  # negative, so that no token id equals it
    encode: Callable[[], Generator[None, None, Tensor]] | None  # it holds the pixels, until they are encoded
    embeddings: Tensor | None = None
    _encoding: Generator[None, None, Tensor] | None = None

    def advance(self) -> None:
        """Run the next few encoder layers. A whole tile at once would stall decoding for over a second.

        After a failure it starts afresh, because it stays cached for the next question.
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
    def __init__(self, checkpoint: Checkpoint, int8: bool) -> None:
        self._checkpoint = checkpoint
        self._tower = checkpoint.model.model.vision_model.to(checkpoint.dtype)
        self._connector = checkpoint.model.model.connector.to(checkpoint.dtype)
        if int8:
            quantise_linears(self._tower.encoder)
        self.image_token: int = checkpoint.model.config.image_token_id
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
                add_special_tokens=False,
                return_tensors="pt",
                **self._checkpoint.family.processor_options,
            )
            first_key = -1 - int.from_bytes(digest[:7], "big")
            tiles = [
                Tile(first_key - n, partial(self._encode, pixels)) for n, pixels in enumerate(cut["pixel_values"][0])
            ]
            found = TiledPicture(cut["input_ids"][0].tolist(), tiles)
        with self._lock:
            return self._cache.setdefault(digest, found)

    def expire(self) -> None:
        with self._lock:
            self._cache.expire()

    def _encode(self, pixels: Tensor) -> Generator[None, None, Tensor]:
        pixels = pixels[None].to(self._checkpoint.device, self._checkpoint.dtype)
        patches = pixels.shape[-1] // self._tower.patch_size
        whole = torch.ones(1, patches, patches, dtype=torch.bool, device=pixels.device)  # tiles are never padded
        hidden = self._tower.embeddings(pixel_values=pixels, patch_attention_mask=whole)
        for count, layer in enumerate(self._tower.encoder.layers):
            if count and count % _LAYERS_PER_STEP == 0:
                yield
            hidden = layer(hidden, None)
        embeddings: Tensor = self._connector(self._tower.post_layernorm(hidden))[0]
        return embeddings
