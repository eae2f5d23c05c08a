"""How the queue, the cores, memory and live sessions are shared between callers. No engine is needed."""

import asyncio
from contextlib import aclosing
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.errors import Full
from backend.scheduling.scheduler import Scheduler, Ticket
from backend.scheduling.semaphore import FairSemaphore
from backend.scheduling.shares import Caller, Shares, caller, session_to_evict
from backend.scheduling.tasks import cancel

quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)
GREEDY, GUEST = Caller("greedy", "venue"), Caller("guest", "venue")
callers = st.builds(Caller, st.sampled_from("abcdef"), st.sampled_from("xy"))


async def settled():
    for _ in range(20):
        await asyncio.sleep(0)


async def arrive(who, context):
    """A task that is inside `context`, or waits to be, until it is cancelled."""

    async def stay():
        caller.set(who)
        async with context:
            await asyncio.Event().wait()

    task = asyncio.create_task(stay())
    await settled()
    return task


def place(scheduler, who):
    return scheduler.admit(Ticket("done", who), lambda position: None)


def room_after(arrivals, most_running=8, most_waiting=8):
    """Who runs, who waits and who was turned away."""

    async def play():
        room = Scheduler(most_running, most_waiting, cores=2)
        tasks = [await arrive(who, place(room, who)) for who in arrivals]
        refused = [who for who, task in zip(arrivals, tasks, strict=True) if task.done()]
        result = [each.caller for each in room.running], [each.caller for each in room.queue], refused
        await cancel(*tasks)
        assert not room.running and not room.queue
        return result

    return asyncio.run(play())


def test_a_lone_client_has_the_whole_room_and_a_guest_still_walks_in():
    assert room_after([GREEDY] * 17) == ([GREEDY] * 8, [GREEDY] * 8, [GREEDY])
    assert room_after([GREEDY] * 16 + [GUEST]) == ([GREEDY] * 8 + [GUEST], [GREEDY] * 8, [])


def test_a_venue_behind_one_address_is_served_in_turn_but_many_tokens_do_not_shut_out_another_address():
    venue = [Caller(str(number), "venue") for number in range(16)]
    assert room_after(venue) == (venue[:8], venue[8:], [])
    assert room_after([*venue, other := Caller("0", "home")])[0] == [*venue[:8], other]
    assert not Shares([*venue, other]).should_be_preempted(venue[0])


def test_a_guest_takes_the_place_in_line_of_the_one_who_has_most():
    guests = [Caller(str(number), "venue") for number in range(3)]
    assert room_after([GREEDY] * 16 + guests) == ([GREEDY] * 8 + guests[:2], [GREEDY] * 7 + guests[2:], [GREEDY])


@quick
@given(st.lists(callers, max_size=30))
def test_the_room_never_holds_more_than_its_limits_and_wastes_no_place(arrivals):
    running, line, refused = room_after(arrivals)
    assert min(8, len(arrivals)) <= len(running) <= 10 and len(line) <= 8
    assert len(running) + len(line) + len(refused) == len(arrivals) and (not refused or len(line) == 8)


def test_a_heavy_callers_job_is_taken_back_for_a_guest_and_then_done_once():
    async def play():
        room, started, may_end = Scheduler(8, 8, cores=2), [], asyncio.Event()

        async def run(*_):
            started.append("running")
            try:
                await may_end.wait()
                yield "sound"
            finally:
                started[-1] = "over"

        async def speak():
            caller.set(GREEDY)
            async with aclosing(room.run(SimpleNamespace(shares_cores=True), run)) as results:
                return [result async for result in results]

        turns = [await arrive(GREEDY, place(room, GREEDY)) for _ in range(4)]
        speaking = asyncio.create_task(speak())
        await settled()
        guest = await arrive(GUEST, place(room, GUEST))
        assert started == ["over"]
        await cancel(guest)
        may_end.set()
        assert (await speaking, len(started)) == (["sound"], 2)
        await cancel(*turns)

    asyncio.run(play())


@quick
@given(st.lists(st.tuples(callers, st.integers(1, 150)), max_size=15))
def test_a_budget_is_never_exceeded_and_everyone_is_served_in_the_end(requests):
    async def play():
        budget, held, peaks = FairSemaphore(100, spare=20), [], [0]

        async def use(who, size):
            caller.set(who)
            async with budget.hold(size):
                held.append(min(size, 80))
                peaks.append(sum(held))
                await settled()
                held.remove(min(size, 80))

        await asyncio.wait_for(asyncio.gather(*(use(*request) for request in requests)), 60)
        assert max(peaks) <= 100

    asyncio.run(play())


def test_large_requests_leave_room_for_a_small_one_and_give_up_in_time():
    async def play():
        budget = FairSemaphore(100, spare=20)
        tasks = [await arrive(GREEDY, budget.hold(40)) for _ in range(5)]
        (await budget.acquire(10, seconds=0)).release()
        with pytest.raises(Full):
            await budget.acquire(40, seconds=0.01)
        await cancel(*tasks)

    asyncio.run(play())


def test_the_line_that_makes_way_is_the_longest_silent_of_whoever_has_most():
    lines = {"guest's": (GUEST, 1), "in a turn": (GREEDY, None), "old": (GREEDY, 2), "new": (GREEDY, 3)}
    assert session_to_evict(lines, "Full.") == "old"

    async def as_the_greedy_one():
        caller.set(GREEDY)
        session_to_evict(lines, "Full.")

    with pytest.raises(Full):
        asyncio.run(as_the_greedy_one())
