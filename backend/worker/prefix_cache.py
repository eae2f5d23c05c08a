"""The prefix cache: KV caches of recent sequences, so that a follow-up prefills only its new tokens."""

import numpy as np
from cachetools import TTLCache

from backend.worker.llama import Floats
from backend.worker.scheduler import BLOCK

TTL_SECONDS = 600


class PrefixCache:
    """Keyed by token ids, in whole blocks. An image token's id is derived from its picture's hash."""

    def __init__(self, max_bytes: int) -> None:
        self._entries: TTLCache[bytes, Floats] = TTLCache(
            max_bytes, TTL_SECONDS, getsizeof=lambda stored: stored.nbytes
        )

    def restore(self, token_ids: list[int], kv_cache: Floats, num_computed: int) -> int:
        """Copy the longest cached prefix into `kv_cache`, and return how many tokens that now holds."""
        wanted = np.array(token_ids[:-1], np.int64)  # the last token must be computed, for its logits
        shared, entry = max(((_shared_length(wanted, entry), entry) for entry in self._entries), default=(0, b""))
        stored = self._entries.get(entry)
        if shared <= num_computed or stored is None:
            return num_computed
        kv_cache[..., num_computed:shared, :] = stored[..., num_computed:shared, :]
        return shared

    def store(self, token_ids: list[int], kv_cache: Floats) -> None:
        length = len(token_ids) // BLOCK * BLOCK
        entry, stored = np.array(token_ids[:length], np.int64).tobytes(), kv_cache[..., :length, :]
        if not length or stored.nbytes > self._entries.maxsize or any(old.startswith(entry) for old in self._entries):
            return
        for shorter in [old for old in self._entries if entry.startswith(old)]:
            self._entries.pop(shorter, None)
        self._entries[entry] = stored.copy()

    def expire(self) -> None:
        self._entries.expire()


def _shared_length(wanted: np.ndarray, entry: bytes) -> int:
    token_ids = np.frombuffer(entry, np.int64)
    length = min(len(wanted), len(token_ids))
    differences = np.flatnonzero(wanted[:length] != token_ids[:length])
    return int(differences[0] if len(differences) else length) // BLOCK * BLOCK
