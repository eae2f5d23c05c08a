import sys

import pytest

from backend.worker.kv_cache import KVCache


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take pages back when they choose")
def test_a_freed_slot_is_wiped_and_its_neighbours_are_kept():
    cache = KVCache(layers=3, slots=4, heads=2, context=100, head_dim=16)
    for slot in [cache.take() for _ in range(3)]:
        cache[slot][:] = slot + 1
    cache.keep_only({0, 2})
    assert [set(cache[slot].flat) for slot in range(3)] == [{1}, {0}, {3}]
    assert [cache.take(), cache.take()] == [1, 3]
