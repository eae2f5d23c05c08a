"""The visitor's words while they speak, for the call view's captions."""

import asyncio
import time
from contextlib import suppress

from backend.errors import BoothError
from backend.media.audio import LISTEN_RATE
from backend.sessions.microphone import Microphone
from backend.turns.decoding import MediaDecoder
from backend.turns.runner import Turns

# A hearing that has begun cannot be stopped, so a finished question may have to wait for one. They are kept rare.
_SLOWEST_SECONDS, _RESTS_PER_HEARING, _LEAST_REST_SECONDS = 0.5, 3, 0.4
_FIRST_SECONDS, _LAST_SECONDS = 1, 15
_TRIES = 2  # for a listener that is too slow


class LiveWords:
    def __init__(self, microphone: Microphone, turns: Turns, decoder: MediaDecoder) -> None:
        self._microphone, self._turns, self._decoder = microphone, turns, decoder
        self._hearing: asyncio.Task[None] | None = None
        self._due_at, self._times_too_slow, self._question_id = 0.0, 0, ""
        self.text = ""

    def follow(self, language: str | None) -> None:
        """Updates the caption. It is called with each new stretch of sound."""
        microphone = self._microphone
        if microphone.has_the_floor and self._question_id != microphone.next_id:
            self.text, self._question_id = "", microphone.next_id
        if self._hearing and not self._hearing.done():
            if not microphone.is_in_mid_speech:
                self._hearing.cancel()
        elif microphone.is_in_mid_speech and self._times_too_slow < _TRIES and time.monotonic() > self._due_at:
            self._hearing = asyncio.create_task(self._hear(language))

    async def _hear(self, language: str | None) -> None:
        samples, began = self._microphone.sound_so_far(), time.monotonic()
        if not _FIRST_SECONDS < len(samples) / LISTEN_RATE < _LAST_SECONDS:
            return
        with suppress(BoothError):  # the finished question says what is wrong
            self.text = await self._turns.words_so_far(await self._decoder.clip_of(samples), language) or self.text
        spent = time.monotonic() - began
        self._times_too_slow = self._times_too_slow + 1 if spent > _SLOWEST_SECONDS else 0
        self._due_at = time.monotonic() + max(_LEAST_REST_SECONDS, _RESTS_PER_HEARING * spent)
