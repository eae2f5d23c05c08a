"""Speaks clauses in order, and cuts off a voice that makes more sound than its text can hold."""

import asyncio
import time
from contextlib import aclosing
from functools import partial

from backend.engines.client import EngineClient
from backend.engines.engine import Engine
from backend.engines.fleet import Fleet
from backend.errors import EngineFailed
from backend.events import Note, Progress, Sound
from backend.gate.capabilities import Task
from backend.gate.jobs import SpeechJob, Voicing
from backend.gate.speech import admit_clause
from backend.helper.watermark import Watermarker
from backend.media.output import PCM_BYTES_PER_SECOND
from backend.turns.turn import Turn

_HOLD_SECONDS = 0.25
_FIRST_CLAUSE_DUE_IN = 1.5


class Narrator:
    def __init__(self, turn: Turn, fleet: Fleet, live: bool) -> None:
        self._turn, self._fleet, self._live = turn, fleet, live
        self._playing_until = time.time()  # when a listener who plays all of it at once will run dry
        self._seconds_a_character = 0.0  # how long this engine took last time
        self._held = b""
        self._clause = ""  # until its first sound has left

    async def say(self, clause: str, voicing: Voicing, prepared: bytes | None = None) -> None:
        self._clause, engine = clause, self._fleet.engines[voicing.engine]
        if prepared:
            self._held = prepared
            return self._release()
        for job in admit_clause(voicing, clause):
            await self._turn.caught_up()
            slack = self._playing_until - time.time() - self._seconds_a_character * len(job.text)
            await self._turn.scheduler.defer_clause(engine, slack, self._live)
            await self._run(job, engine)

    async def _run(self, job: SpeechJob, engine: Engine) -> None:
        for tries_left in (1, 0):
            began, playing_until = time.monotonic(), self._playing_until
            if await self._stays_within_its_length(job, engine):
                self._seconds_a_character = (time.monotonic() - began) / max(len(job.text), 1)
                return
            if tries_left and self._playing_until > playing_until:  # some of it has been heard
                self._turn.emit(Note("The voice rambled on, so one sentence is said again."))
        raise EngineFailed(
            f'The speech engine "{engine.name}" rambled on twice instead of saying the text. '
            "Try other words, or another voice.",
            code="runaway_speech",
        )

    async def _stays_within_its_length(self, job: SpeechJob, engine: Engine) -> bool:
        """Speaks a job, unless it runs away. Sound is held until it is needed, so a runaway is usually unheard."""
        # A gap is worse than a later start, so a first clause is due a little later than it is asked for.
        has_sounded = "first_sound" in self._turn.ticket.milestones
        due = self._playing_until if has_sounded else time.time() + _FIRST_CLAUSE_DUE_IN
        send = partial(EngineClient.speak, job=job, priority=due if engine.kind.is_our_worker else None)
        bytes_left = job.longest_seconds * PCM_BYTES_PER_SECOND
        timer: asyncio.TimerHandle | None = None
        loop = asyncio.get_running_loop()
        self._held, watermarker = b"", Watermarker() if job.voicing.task == Task.CLONE else None
        try:
            async with aclosing(self._turn.scheduler.run(engine, partial(engine.run, job, send))) as results:
                async for result in results:
                    if isinstance(result, Progress):
                        self._turn.emit(result)
                        continue
                    bytes_left -= len(result)
                    if bytes_left < 0:
                        return False
                    pcm = await watermarker.mark_in_the_helper(result) if watermarker else result
                    self._held += pcm
                    if self._live and timer is None:
                        spare = self._playing_until - time.time() - _HOLD_SECONDS
                        timer = loop.call_later(max(_HOLD_SECONDS, spare), self._release)
                    elif timer and loop.time() >= timer.when():
                        self._release()
        finally:
            if timer:
                timer.cancel()
        self._release()
        return True

    def _release(self) -> None:
        whole_samples = len(self._held) // 2 * 2
        pcm, self._held = self._held[:whole_samples], self._held[whole_samples:]
        if pcm:
            self._turn.emit(Sound(pcm, self._clause))
            self._clause = ""
            self._playing_until = max(self._playing_until, time.time()) + len(pcm) / PCM_BYTES_PER_SECOND
