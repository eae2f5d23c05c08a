"""Measures live microphones' sound in the helper, with one call for all that have some waiting."""

import asyncio
import pickle
from weakref import WeakKeyDictionary

import numpy as np

from backend.helper.client import helper
from backend.media.audio import Samples
from backend.media.meter import Measured, Meter
from backend.media.vad import FRAME

_SECONDS_BETWEEN_BATCHES = 0.02  # in a crowd; one microphone alone never waits

# A stream's meter stays pickled on this side, which only carries it from one call to the next.
Request = tuple[bytes, bytes]  # the meter, and the frames
Reply = tuple[bytes, Measured]

_waiting: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[asyncio.Future[Reply], Request]] = WeakKeyDictionary()
_senders: set[asyncio.Task[None]] = set()


class RemoteMeter:
    def __init__(self) -> None:
        self._meter = pickle.dumps(Meter())

    async def measure(self, frames: Samples) -> Measured:
        if (loop := asyncio.get_running_loop()) not in _waiting:
            _waiting[loop] = {}
            _senders.add(sender := loop.create_task(_send_batches(loop)))
            sender.add_done_callback(_senders.discard)
        reply: asyncio.Future[Reply] = loop.create_future()
        _waiting[loop][reply] = self._meter, frames.tobytes()
        self._meter, measured = await reply
        return measured


async def _send_batches(loop: asyncio.AbstractEventLoop) -> None:
    while batch := _waiting[loop]:
        _waiting[loop], began = {}, loop.time()
        try:
            for reply, result in zip(batch, await helper.run(_measure_all, list(batch.values())), strict=True):
                if not reply.done():
                    reply.set_result(result)
        except Exception as error:
            for reply in (each for each in batch if not each.done()):
                reply.set_exception(error)
        await asyncio.sleep(
            began + _SECONDS_BETWEEN_BATCHES - loop.time() if len(batch) + len(_waiting[loop]) > 1 else 0
        )
    del _waiting[loop]


def _measure_all(requests: list[Request]) -> list[Reply]:
    replies = []
    for pickled, frames in requests:
        meter: Meter = pickle.loads(pickled)
        measured = meter.measure(np.frombuffer(frames, np.float32).reshape(-1, FRAME))
        replies.append((pickle.dumps(meter), measured))
    return replies
