from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from backend.worker.scheduler import BLOCK, Turn, Waiting, pick_batch, plan_step

quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)

waits = st.floats(0, 60)
queues = st.lists(st.builds(Waiting, st.integers(1, 60), waits, st.sampled_from("ab")), min_size=1, max_size=12)
reading = st.builds(Turn, st.integers(1, 900), st.integers(900, 2000), waits, st.booleans())
writing = st.builds(Turn, st.just(0), st.integers(10, 2000), waits, st.just(True))
read_budgets = st.integers(BLOCK, 512)


def test_a_short_question_passes_a_long_upload():
    assert pick_batch([Waiting(30, 1), Waiting(8, 0), Waiting(8, 0)], 40, 4) == [1, 2]
    assert plan_step([Turn(2000, 2100, 1, False), Turn(20, 100, 0, False)], 64, 10_000, 8) == {1: 20, 0: 32}


@quick
@given(queues, st.integers(1, 120))
def test_a_batch_is_alike_and_inside_its_budget(waiting, budget):
    batch = pick_batch(waiting, budget, 4)
    sizes = [waiting[index].size for index in batch]
    assert len(set(batch)) == len(batch) >= 1
    assert len({waiting[index].shape for index in batch}) == 1
    assert max(sizes) <= 2 * min(sizes)
    assert len(batch) == 1 or max(sizes) * len(batch) <= budget


@quick
@given(st.integers(10, 120), st.integers(1, 4), st.integers(1, 8))
def test_a_stream_of_short_clips_does_not_starve_a_long_one(long_size, short_size, rate):
    first_turn = next(
        seconds
        for seconds in range(1000)
        if 0 in pick_batch([Waiting(long_size, seconds), *[Waiting(short_size, 0)] * 5], 40, rate)
    )
    assert first_turn <= long_size / rate + 1


@quick
@given(st.lists(reading | writing, min_size=1, max_size=12), read_budgets, st.integers(1, 12_000), st.integers(1, 8))
def test_a_step_is_inside_every_budget(turns, read_budget, token_room, most_running):
    plan = plan_step(turns, read_budget, token_room, most_running)
    assert plan
    assert all(plan[index] == 1 for index, turn in enumerate(turns) if not turn.unread)
    reads = [(tokens, turns[index].unread) for index, tokens in plan.items() if turns[index].unread]
    assert sum(tokens for tokens, _ in reads) <= read_budget
    assert all(tokens == unread or (0 < tokens < unread and tokens % BLOCK == 0) for tokens, unread in reads)
    running = [turn for index, turn in enumerate(turns) if turn.started or index in plan]
    if len(running) > 1 and not all(turn.started for turn in running):  # one alone may take any room
        assert len(running) <= most_running
        assert sum(turn.reserved for turn in running) <= token_room


@settings(quick, max_examples=40)
@given(st.integers(100, 1500), read_budgets, st.integers(100, 2000), st.integers(1, 8))
def test_a_stream_of_short_prompts_does_not_starve_a_long_one(prompt, read_budget, token_room, most_running):
    """Each step takes a second, in which a short prompt arrives. A turn writes three tokens."""
    queue = [(Turn(prompt, prompt + 3, 0, False), 3)]
    for _ in range(600):
        queue.append((Turn(BLOCK, BLOCK + 3, 0, False), 3))
        plan = plan_step([turn for turn, _ in queue], read_budget, token_room, most_running)
        for index, (turn, unwritten) in enumerate(queue):
            unread, started = max(0, turn.unread - plan.get(index, 0)), turn.started or index in plan
            turn_after = replace(turn, unread=unread, started=started, waited=turn.waited + 1)
            queue[index] = turn_after, unwritten - (not turn.unread)
        if not queue[0][1]:
            break
        queue = [(turn, unwritten) for turn, unwritten in queue if unwritten]
    assert not queue[0][1], "the long prompt was never answered"
