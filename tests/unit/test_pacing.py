"""When a turn in a crowd waits for a moment, and that it never does alone."""

import asyncio
from types import SimpleNamespace

import pytest

from backend.scheduling import scheduler as scheduling
from backend.scheduling.scheduler import Scheduler, Ticket

CPU, GPU = SimpleNamespace(shares_cores=True), SimpleNamespace(shares_cores=False)


@pytest.fixture(autouse=True)
def _endless_patience(monkeypatch):
    monkeypatch.setattr(scheduling, "_MAX_PACING_SECONDS", 3600)


def running(count):
    scheduler = Scheduler(32, 32, cores=2)
    scheduler.running = {Ticket("first_sound", began=0): None for _ in range(count)}
    return scheduler, list(scheduler.running)


def waits(start, *changes):
    """Whether it is still waiting at first, and after each change."""

    async def run():
        task, states = asyncio.create_task(start), []
        for change in (lambda: None, *changes):
            change()
            await asyncio.wait([task], timeout=0.1)
            states.append(not task.done())
        task.cancel()
        return states

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("engine", "count", "later_by", "expected"),
    [(CPU, 8, 0, True), (CPU, 4, 0, False), (CPU, 8, 5, False), (GPU, 8, 0, False)],
)
def test_a_turn_waits_only_for_a_crowd_that_asked_with_it(engine, count, later_by, expected):
    scheduler, (first, other, *_) = running(count)
    other.is_transcribing, other.began = True, later_by
    states = waits(scheduler.gather_burst(first, engine), lambda: scheduler.update(other, is_transcribing=False))
    assert states == [expected, False]


def test_one_long_clip_does_not_hold_its_burst_for_ever(monkeypatch):
    monkeypatch.setattr(scheduling, "_MAX_PACING_SECONDS", 0)
    scheduler, (first, other, *_) = running(8)
    other.is_transcribing = True
    assert waits(scheduler.gather_burst(first, CPU)) == [False]


@pytest.mark.parametrize(
    ("count", "slow", "expected"), [(1, True, False), (2, True, True), (4, False, False), (5, False, True)]
)
@pytest.mark.parametrize("ends", [False, True])
def test_in_a_crowd_speech_starts_when_the_text_leads_or_is_whole(count, slow, expected, ends):
    scheduler, (turn, *_) = running(count)
    states = waits(
        scheduler.buffer_clauses(turn, CPU, slow),
        lambda: scheduler.update(turn, clauses=1),
        lambda: scheduler.mark(turn, "written") if ends else scheduler.update(turn, clauses=3),
    )
    assert states == [True, expected, False]


@pytest.mark.parametrize(("slack", "expected"), [(100, True), (0.5, False)])
def test_a_clause_with_time_to_spare_waits_for_others_first_sound(slack, expected):
    scheduler, (mine, other) = running(2)
    scheduler.mark(mine, "first_sound")
    states = waits(scheduler.defer_clause(CPU, slack, is_live=True), lambda: scheduler.mark(other, "first_sound"))
    assert states == [expected, False]
