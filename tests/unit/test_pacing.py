"""When a turn in a crowd waits for a moment, and that it never does alone."""

import asyncio

import pytest

from backend.scheduling.shares import Caller
from backend.events import Written
from backend.turns import pacing
from backend.turns.outbox import Outbox
from backend.turns.reply_writer import ReplyWriter
from backend.scheduling.scheduler import WaitingRoom


@pytest.fixture(autouse=True)
def _two_cores_and_endless_patience(monkeypatch):
    monkeypatch.setattr(pacing, "_CROWD", 4)
    monkeypatch.setattr(pacing, "_LONGEST_WAIT_SECONDS", 3600)


def room_of(count):
    room = WaitingRoom(32, 32)
    room.running = {Outbox("first_sound"): Caller() for _ in range(count)}
    for turn in room.running:
        turn.began = 0
    return room, list(room.running)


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


@pytest.mark.parametrize(("count", "later_by", "expected"), [(8, 0, True), (4, 0, False), (8, 5, False)])
def test_a_turn_waits_only_for_a_crowd_that_asked_with_it(count, later_by, expected):
    room, (first, other, *_) = room_of(count)
    other.is_being_heard, other.began = True, later_by
    states = waits(pacing.until_its_burst_is_heard(room, first), lambda: setattr(other, "is_being_heard", False))
    assert states == [expected, False]


def test_one_long_clip_does_not_hold_its_burst_for_ever(monkeypatch):
    monkeypatch.setattr(pacing, "_LONGEST_WAIT_SECONDS", 0)
    room, (first, other, *_) = room_of(8)
    other.is_being_heard = True
    assert waits(pacing.until_its_burst_is_heard(room, first)) == [False]


@pytest.mark.parametrize(
    ("count", "slow", "expected"), [(1, True, False), (2, True, True), (4, False, False), (5, False, True)]
)
@pytest.mark.parametrize("ends", [False, True])
def test_in_a_crowd_speech_starts_when_the_text_leads_or_is_whole(count, slow, expected, ends):
    room, (turn, *_) = room_of(count)
    writer = ReplyWriter(turn, spoken=True)
    states = waits(
        pacing.until_the_text_leads(room, writer, slow),
        lambda: writer.write("This is the first. And"),
        lambda: writer.finish(Written("x", "stop")) if ends else writer.write(" the second. Then the third. So"),
    )
    assert states == [True, expected, False]
