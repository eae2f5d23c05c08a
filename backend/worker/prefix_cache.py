"""Keeps the keys and values of recent conversations, so that a next turn reads only what is new."""

import numpy as np
from cachetools import TTLCache
from torch import Tensor

from backend.worker.scheduler import BLOCK

KEPT_SECONDS = 600


class PrefixCache:
    """Keyed by content: token ids, in which a picture's tokens stand for that picture alone."""

    def __init__(self, most_bytes: int) -> None:
        self._entries: TTLCache[bytes, Tensor] = TTLCache(most_bytes, KEPT_SECONDS, getsizeof=lambda kept: kept.nbytes)

    def restore(self, keys: list[int], memory: Tensor, known: int) -> int:
        """Fill `memory` past its `known` tokens as far as any entry allows, and say how far that is."""
        wanted = np.array(keys[:-1], np.int64)  # the last token must be read, for its logits
        shared, entry = max(((_shared(wanted, entry), entry) for entry in self._entries), default=(0, b""))
        kept = self._entries.get(entry)
        if shared <= known or kept is None:
            return known
        memory[..., known:shared, :] = kept[..., known:shared, :]
        return shared

    def keep(self, keys: list[int], memory: Tensor) -> None:
        length = len(keys) // BLOCK * BLOCK
        entry, kept = np.array(keys[:length], np.int64).tobytes(), memory[..., :length, :]
        if not length or kept.nbytes > self._entries.maxsize or any(old.startswith(entry) for old in self._entries):
            return
        for shorter in [old for old in self._entries if entry.startswith(old)]:
            self._entries.pop(shorter, None)
        self._entries[entry] = kept.clone()

    def expire(self) -> None:
        self._entries.expire()


def _shared(wanted: np.ndarray, entry: bytes) -> int:
    keys = np.frombuffer(entry, np.int64)
    length = min(len(wanted), len(keys))
    differences = np.flatnonzero(wanted[:length] != keys[:length])
    return int(differences[0] if len(differences) else length) // BLOCK * BLOCK
