"""The web process's one memory budget for what visitors send and keep. docs/configuration.md lists its parts.

It is divided, so that one kind of thing cannot push out another, and a request cannot wait for memory that it holds.
"""

import gc
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any
from weakref import WeakSet

from backend.config.settings import Settings
from backend.errors import Full
from backend.scheduling.fair_cache import FairCache
from backend.scheduling.semaphore import FairSemaphore, Lease

_MB = 2**20
WAIT_SECONDS = 60  # for a lease, before the request is refused
KEPT_SECONDS = 3600  # after its last use
MAX_DECODING_BYTES = 130 * _MB  # a file that needs more is decoded in a child process
_MAX_LEASE_BYTES = 160 * _MB  # or the largest would wait for a moment at which nobody else holds any
_SOUND_BYTES_A_CHARACTER = 7000  # a fifteenth of a second, in pieces and as a file


class Pool:
    """Counts objects for as long as they are alive, and refuses more work once they pass its capacity."""

    def __init__(self, capacity: float, size_of: Callable[[Any], float], refusal: str) -> None:
        self._capacity, self._size_of, self._refusal = capacity, size_of, refusal
        self.members: WeakSet[Any] = WeakSet()

    def check(self, collect: bool = True) -> None:
        if collect and self._is_full():
            gc.collect()  # a failed turn's traceback may still hold its media
        if self._is_full():
            raise Full(self._refusal)

    def add(self, member: object) -> None:
        self.check()
        self.members.add(member)

    def _is_full(self) -> bool:
        return sum(map(self._size_of, self.members)) > self._capacity


class MemoryBudget:
    def __init__(self, settings: Settings) -> None:
        longest, busy = settings.max_clip_seconds, "The booth is busy with other {}. Try again shortly.".format
        # Work in progress waits for a lease.
        self._requests = FairSemaphore(300 * _MB, 70 * _MB, settings.max_turns + settings.max_waiting)
        self.decoding = FairSemaphore(MAX_DECODING_BYTES + 100 * _MB, 100 * _MB, 256)
        self.child_decoder = FairSemaphore(1, max_waiting=32)
        # What it has decoded is refused at once. Sound is counted in seconds.
        self.pictures = Pool(160 * _MB, lambda picture: picture.size, busy("pictures"))
        self.long_clips = Pool(5 * longest, lambda clip: clip.seconds, busy("long recordings"))
        self.clips = Pool(5 * longest + 900, lambda clip: clip.seconds, busy("recordings"))
        self.microphones = Pool(
            2 * max(longest, 600),
            lambda detector: detector.seconds,
            "The booth is busy with other long recordings. End this question here, and ask in shorter ones.",
        )
        # Of what conversations keep, whoever holds most gives way.
        self.kept_pictures: FairCache[str, Any] = FairCache(100 * _MB, KEPT_SECONDS)
        self.kept_recordings: FairCache[str, Any] = FairCache(80 * _MB, KEPT_SECONDS)
        self.kept_text: FairCache[str, Any] = FairCache(30 * _MB, KEPT_SECONDS)
        self.text_bytes_a_visitor, self.reply_sound_bytes = 5 * _MB, 90 * _MB

    async def lease_body(self, size: int) -> Lease:
        """Reserves memory for a request's body, before it is read."""
        return await self._requests.acquire(min(size, _MAX_LEASE_BYTES), WAIT_SECONDS)

    def hold_sound(self, characters: float) -> AbstractAsyncContextManager[None]:
        """Reserves memory for speech that is not streamed, and so is kept until its end."""
        size = min(int(characters * _SOUND_BYTES_A_CHARACTER), _MAX_LEASE_BYTES)
        return self._requests.hold(size) if size else nullcontext()

    def expire(self) -> None:
        for cache in (self.kept_pictures, self.kept_recordings, self.kept_text):
            cache.expire()
