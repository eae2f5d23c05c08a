"""Chooses the requests of the next batch, from their lengths and waiting times. It holds no model."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

# Prefill runs in aligned blocks of this many tokens, so that a request's result does not depend on its batch.
BLOCK = 16


@dataclass(frozen=True)
class Waiting:
    """A request for a model that runs whole, padded batches."""

    size: float
    waited: float
    shape: Hashable = None  # only requests of one shape can share a batch


def pick_batch(waiting: Sequence[Waiting], budget: float, size_per_second_waited: float) -> list[int]:
    """Choose the next padded batch, as indexes. It never waits to fill a batch.

    The smallest request leads, so a short question passes a long upload. Waiting counts against size, so
    the long one gets its turn. Only requests of about the leader's size join it.
    """
    order = sorted(range(len(waiting)), key=lambda i: waiting[i].size - size_per_second_waited * waiting[i].waited)
    batch = order[:1]
    for index in order[1:]:
        sizes = [waiting[i].size for i in (*batch, index)]
        alike = waiting[index].shape == waiting[batch[0]].shape and max(sizes) <= 2 * min(sizes)
        if alike and max(sizes) * len(sizes) <= budget:
            batch.append(index)
    return batch


@dataclass(frozen=True)
class Turn:
    """A request for a model that is batched continuously."""

    unread: int  # prompt tokens still to prefill; 0 once it is decoding
    reserved: int  # the length of its KV cache
    waited: float
    started: bool


def plan_step(turns: Sequence[Turn], prefill_budget: int, kv_cache_tokens: int, max_running: int) -> dict[int, int]:
    """Plan the next step: return how many tokens each turn gets, by index.

    Every decoding turn gets one token. The prefill budget goes to the shortest prompt
    first, with waiting counted against length. A turn starts only if its whole KV cache fits, and none
    overtakes one that is waiting for capacity.
    """
    plan = {index: 1 for index, turn in enumerate(turns) if not turn.unread}
    running = sum(turn.started for turn in turns)
    kv_cache_tokens -= sum(turn.reserved for turn in turns if turn.started)
    may_start = True
    prefilling = (index for index, turn in enumerate(turns) if turn.unread)
    for index in sorted(prefilling, key=lambda i: turns[i].unread - 4 * BLOCK * turns[i].waited):
        turn = turns[index]
        tokens = turn.unread if turn.unread <= prefill_budget else prefill_budget // BLOCK * BLOCK
        if not tokens:
            break
        if not turn.started:
            may_start = may_start and (not running or (running < max_running and turn.reserved <= kv_cache_tokens))
            if not may_start:
                continue
            running, kv_cache_tokens = running + 1, kv_cache_tokens - turn.reserved
        plan[index] = tokens
        prefill_budget -= tokens
    return plan
