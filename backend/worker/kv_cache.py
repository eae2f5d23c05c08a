"""The KV cache: a slot as long as the context for each running sequence."""

import math
import mmap
import sys
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0  # mmap names it only from Python 3.13


class KVCache:
    """A memory-mapped KV cache. It reserves tens of gigabytes of addresses, but only written pages take memory."""

    def __init__(self, layers: int, slots: int, heads: int, context: int, head_dim: int) -> None:
        shape = (layers, 2, slots, heads, context + -context % 256, head_dim)  # so that a slot is whole pages
        self._memory = mmap.mmap(-1, 4 * math.prod(shape), mmap.MAP_PRIVATE | _MAP_NORESERVE)
        if hasattr(mmap, "MADV_NOHUGEPAGE"):  # or each head's first token would take 2 MB
            with suppress(OSError):  # a kernel without huge pages
                self._memory.madvise(mmap.MADV_NOHUGEPAGE)
        self.array: NDArray[np.float32] = np.frombuffer(self._memory, np.float32).reshape(shape)
        self.bytes_a_token = 4 * layers * 2 * heads * head_dim
        self.free = set(range(slots))

    def __getitem__(self, slot: int) -> NDArray[np.float32]:
        """Return a slot's view, indexed by layer, key or value, KV head, position and head dimension."""
        return self.array[:, :, slot]

    def take(self) -> int:
        """Allocate the lowest free slot. Attention also runs over the gaps between slots in use, so keep them close."""
        self.free.remove(slot := min(self.free))
        return slot

    def keep_only(self, slots: set[int]) -> None:
        """Frees every other slot, and gives its memory back."""
        _, half_bytes, slot_bytes, *_ = self.array.strides
        for slot in set(range(self.array.shape[2])) - self.free - slots:
            for start in range(slot * slot_bytes, len(self._memory), half_bytes):
                self._memory.madvise(mmap.MADV_DONTNEED, start, slot_bytes)
            self.free.add(slot)
