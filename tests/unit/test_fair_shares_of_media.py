"""Past a budget, whoever holds most gives way."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.config.settings import Settings
from backend.media.clip import Clip
from backend.scheduling.fair_cache import FairCache
from backend.scheduling.memory import MemoryBudget
from backend.sessions.items import Reply
from backend.sessions.media import MediaStore
from backend.sessions.presence import Presence
from backend.sessions.store import ConversationStore


def clip_of(seconds):
    return Clip(np.broadcast_to(np.float32(0), seconds * 16_000), np.zeros(1))


def test_three_ten_minute_clips_evict_their_owners_and_not_anothers_recording():
    for seconds in (5, 600):
        media = MediaStore(MemoryBudget(Settings()), None, Presence(None))
        media.put("other", clip_of(seconds), "unsent")
        for name in "abc":
            media.put("heavy", clip_of(600), name)
        assert media.find("other", "unsent") and media.find("heavy", "c") and not media.find("heavy", "a")


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 9), st.integers(1, 25))))
def test_it_fits_its_capacity_and_nobody_within_an_equal_share_loses_anything(puts):
    cache = FairCache(100, 60)
    for visitor, key, size in puts:
        cache.put(visitor, key, size, size)
        before = dict(cache.held)
        cache.trim(visitor)
        assert cache.total == sum(sum(cache.values(each)) for each in "abcd") <= 100
        assert cache.get(visitor, key) == size
        assert all(cache.held[each] == held for each, held in before.items() if held <= 25)


def test_the_sound_of_replies_goes_from_whoever_holds_most():
    memory = MemoryBudget(Settings())
    memory.reply_sound_bytes = 1000
    conversations, replies = ConversationStore(memory, None), []
    for visitor in ("light", *["heavy"] * 4):
        replies.append(Reply(sound=[bytes(300)]))
        conversations.get(visitor, "talk").add_finished(replies[-1], "done")
    assert [all(reply.sound) for reply in replies] == [True, False, False, True, True]
