"""Who runs next. Plain arithmetic on lengths and waiting times, with no model in it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

# Prompts are read in whole blocks from fixed places, so that company never changes a request's arithmetic.
BLOCK = 16


@dataclass(frozen=True)
class Waiting:
    """A request for a model that runs whole, padded batches."""

    size: float
    waited: float
    shape: Hashable = None  # only requests of one shape can share a batch


def pick_batch(waiting: Sequence[Waiting], budget: float, size_per_second_waited: float) -> list[int]:
    """The next padded batch, as indexes. It is never empty and never waits to fill.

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

    unread: int  # prompt tokens still to read; 0 once it is writing
    reserved: int  # the most tokens that it will ever hold
    waited: float
    started: bool


def plan_step(turns: Sequence[Turn], read_budget: int, token_room: int, most_running: int) -> dict[int, int]:
    """How many tokens each turn gets in the next step, by index.

    Every turn that is writing gets its one token. The budget for reading prompts goes to the shortest
    first, with waiting counted against length. A turn starts only if all that it may need fits, and none
    overtakes one that is waiting for room.
    """
    plan = {index: 1 for index, turn in enumerate(turns) if not turn.unread}
    running = sum(turn.started for turn in turns)
    token_room -= sum(turn.reserved for turn in turns if turn.started)
    may_start = True
    readers = (index for index, turn in enumerate(turns) if turn.unread)
    for index in sorted(readers, key=lambda i: turns[i].unread - 4 * BLOCK * turns[i].waited):
        turn = turns[index]
        tokens = turn.unread if turn.unread <= read_budget else read_budget // BLOCK * BLOCK
        if not tokens:
            break
        if not turn.started:
            may_start = may_start and (not running or (running < most_running and turn.reserved <= token_room))
            if not may_start:
                continue
            running, token_room = running + 1, token_room - turn.reserved
        plan[index] = tokens
        read_budget -= tokens
    return plan
