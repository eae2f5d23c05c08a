"""In a crowd on shared cores, a turn waits twice for a moment, which brings sound sooner and with fewer gaps."""

import asyncio
import time
from collections.abc import Callable

from backend.config.hardware import usable_cores
from backend.scheduling.scheduler import WaitingRoom
from backend.turns.outbox import Outbox
from backend.turns.reply_writer import ReplyWriter

_CROWD = 2 * usable_cores()  # up to so many preset voices flow with no help
_BURST_SECONDS = 1
_LONGEST_WAIT_SECONDS = 3
_CLAUSES_AHEAD = 3


async def until_its_burst_is_heard(room: WaitingRoom, turn: Outbox) -> None:
    """A step of the model costs little more for eight than for one, so questions that came together start together."""

    def is_waiting() -> bool:
        burst = [other for other in room.running if abs(other.began - turn.began) < _BURST_SECONDS]
        return len(burst) > _CROWD and any(other.is_being_heard for other in burst)

    await _while(is_waiting)


async def until_the_text_leads(room: WaitingRoom, writer: ReplyWriter, voice_is_slow: bool) -> None:
    """Once the voices have the cores, text is written hardly faster than it is spoken. So it gets a start."""
    await writer.has_a_clause.wait()

    def is_waiting() -> bool:
        speaking = sum(other.awaits == "first_sound" for other in room.running)
        is_crowded = speaking > (_CROWD // 4 if voice_is_slow else _CROWD)
        return is_crowded and writer.clauses.qsize() < _CLAUSES_AHEAD and not writer.has_finished

    await _while(is_waiting)


async def _while(condition: Callable[[], bool]) -> None:
    give_up_at = time.monotonic() + _LONGEST_WAIT_SECONDS
    while condition() and time.monotonic() < give_up_at:
        await asyncio.sleep(0.02)
