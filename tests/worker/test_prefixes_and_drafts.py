"""A pinned prefix outlives visitors' prompts, and drafted tokens are only ever guesses."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.worker.drafting import draft
from backend.worker.prefix_cache import TTL_SECONDS, PrefixCache

FACTS = list(range(1, 65))


def kv_of(token_ids):
    return np.array([[*token_ids, *[0] * (200 - len(token_ids))]], np.float32)[..., None]


def restored(cache, token_ids):
    count = cache.restore(token_ids, kv_cache := kv_of([]), 0)
    assert kv_cache[0, :count, 0].tolist() == token_ids[:count]
    return count


def test_the_facts_stay_when_a_visitors_words_expire():
    cache, asked = PrefixCache(2**20), [*FACTS, *range(100, 133)]
    cache.pin("facts", FACTS, kv_of(FACTS))
    cache.store(asked, kv_of(asked))
    assert restored(cache, asked) == 96
    cache._entries.expire(cache._entries.timer() + TTL_SECONDS + 1)
    assert restored(cache, asked) == 64


def test_new_facts_take_the_place_of_the_old_and_reuse_their_start():
    cache, edited = PrefixCache(2**20), [*FACTS[:40], *range(200, 230)]
    cache.pin("facts", FACTS, kv_of(FACTS))
    cache.store(asked := [*FACTS, *range(100, 133)], kv_of(asked))
    assert restored(cache, edited) == 32
    cache.pin("facts", edited, kv_of(edited))
    assert (restored(cache, edited), restored(cache, asked)) == (64, 32)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 5), min_size=1, max_size=40), st.integers(0, 8))
def test_a_draft_is_what_followed_the_last_token_before(token_ids, most):
    drafted = draft(token_ids, most)
    run = [token_ids[-1], *drafted]
    assert len(drafted) <= most and bool(drafted) == (most > 0 and token_ids[-1] in token_ids[:-1])
    assert any(token_ids[at : at + len(run)] == run for at in range(len(token_ids)))
