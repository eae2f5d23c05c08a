"""The prefix cache: KV caches of recent sequences, so that a follow-up prefills only its new tokens."""

from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, TTLCache

from backend.worker.llama import Floats
from backend.worker.scheduler import BLOCK

TTL_SECONDS = 600
_MAX_PINNED = 2


class _Stored(NamedTuple):
    start: int  # the tokens before this are those of a pinned prefix, and are not stored again
    kv_cache: Floats


class PrefixCache:
    """Keyed by token ids, in whole blocks. An image token's id is derived from its picture's hash."""

    def __init__(self, max_bytes: int) -> None:
        self._entries: TTLCache[bytes, _Stored] = TTLCache(
            max_bytes, TTL_SECONDS, getsizeof=lambda stored: stored.kv_cache.nbytes
        )
        self._pinned: LRUCache[str, tuple[bytes, Floats]] = LRUCache(_MAX_PINNED)

    def restore(self, token_ids: list[int], kv_cache: Floats, num_computed: int) -> int:
        """Copy the longest cached prefix into `kv_cache`, and return how many tokens that now holds."""
        wanted = np.array(token_ids[:-1], np.int64)  # the last token must be computed, for its logits
        shared, pinned = self._longest_pinned(wanted)
        if shared > num_computed:
            kv_cache[..., num_computed:shared, :] = pinned[..., num_computed:shared, :]
            num_computed = shared
        usable = ((entry, stored) for entry, stored in list(self._entries.items()) if stored.start <= num_computed)
        found = [(_shared_length(wanted, entry), entry, stored) for entry, stored in usable]
        if not found or (best := max(found, key=lambda each: each[0]))[0] <= num_computed:
            return num_computed
        shared, entry, (start, stored) = best
        self._entries.get(entry)  # so that it counts as used
        kv_cache[..., num_computed:shared, :] = stored[..., num_computed - start : shared - start, :]
        return shared

    def store(self, token_ids: list[int], kv_cache: Floats) -> None:
        tokens = np.array(token_ids[: len(token_ids) // BLOCK * BLOCK], np.int64)
        entry, start = tokens.tobytes(), self._longest_pinned(tokens)[0]
        stored = kv_cache[..., start : len(tokens), :]
        if not 0 < stored.nbytes <= self._entries.maxsize or any(old.startswith(entry) for old in self._entries):
            return
        for shorter in [old for old in self._entries if entry.startswith(old)]:
            self._entries.pop(shorter, None)
        self._entries[entry] = _Stored(start, stored.copy())

    def pin(self, name: str, token_ids: list[int], kv_cache: Floats) -> None:
        """Keeps a prefix until another is pinned under its name. It must hold nothing of a visitor's."""
        length = len(token_ids) // BLOCK * BLOCK
        entry = np.array(token_ids[:length], np.int64).tobytes()
        if name not in self._pinned or self._pinned[name][0] != entry:
            self._pinned[name] = entry, kv_cache[..., :length, :].copy()

    def expire(self) -> None:
        self._entries.expire()

    def _longest_pinned(self, wanted: np.ndarray) -> tuple[int, Floats]:
        found = ((_shared_length(wanted, entry), stored) for entry, stored in self._pinned.values())
        return max(found, key=lambda each: each[0], default=(0, np.zeros(0, np.float32)))


def _shared_length(wanted: np.ndarray, entry: bytes) -> int:
    token_ids = np.frombuffer(entry, np.int64)
    length = min(len(wanted), len(token_ids))
    differences = np.flatnonzero(wanted[:length] != token_ids[:length])
    return int(differences[0] if len(differences) else length) // BLOCK * BLOCK
