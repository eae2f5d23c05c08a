"""Speaks clauses in order, each as soon as it is written, and never more sound than its text can hold."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing

from backend.engines.engine import Engine
from backend.errors import EngineFailed
from backend.events import Note, Progress, Sound
from backend.gate.jobs import SpeechJob, Voicing
from backend.gate.speech import admit_clause
from backend.media.output import PCM_BYTES_PER_SECOND
from backend.scheduling.scheduler import WaitingRoom
from backend.text.languages import foreign_language, language_names
from backend.turns.outbox import Outbox

_HOLD_SECONDS = 0.25
_SPARE_SECONDS = 1
_FIRST_CLAUSE_DUE_IN = 1.5
_ENOUGH_TO_TELL_A_LANGUAGE = 120


class Narrator:
    def __init__(self, engine: Engine, voicing: Voicing, outbox: Outbox, room: WaitingRoom, live: bool) -> None:
        self._room = room
        self._engine, self._voicing, self._outbox, self._live = engine, voicing, outbox, live
        self._playing_until = time.time()  # when a listener who plays all of it at once will run dry
        self._seconds_a_character = 0.0  # how long this engine took last time
        self._held = b""
        self._clause = ""  # until its first sound has left

    async def say(self, clause: str) -> None:
        self._clause = clause
        for job in admit_clause(self._voicing, clause):
            await self._outbox.caught_up()
            await self._give_way(job.text)
            await self._run(job)

    async def _run(self, job: SpeechJob) -> None:
        for tries_left in (1, 0):
            began, playing_until = time.monotonic(), self._playing_until
            if await self._stays_within_its_length(job):
                self._seconds_a_character = (time.monotonic() - began) / max(len(job.text), 1)
                return
            if tries_left and self._playing_until > playing_until:  # some of it has been heard
                self._outbox.tell(Note("The voice rambled on, so one sentence is said again."))
        raise EngineFailed(
            f'The speech engine "{self._engine.name}" rambled on twice instead of saying the text. '
            "Try other words, or another voice.",
            code="runaway_speech",
        )

    async def _give_way(self, clause: str) -> None:
        """Embedded engines share the cores, so sound that is not needed soon waits for those who have had none."""
        needs = _SPARE_SECONDS + self._seconds_a_character * len(clause)
        until = self._playing_until - needs
        if not self._live:  # nobody is playing it, so all of it is waited for
            until = min(until, time.time() + _SPARE_SECONDS)
        while self._engine.kind.shares_cores and self._room.someone_has_had_nothing_yet and time.time() < until:
            await asyncio.sleep(0.05)

    async def _stays_within_its_length(self, job: SpeechJob) -> bool:
        """Sound is held back until the listener needs it, so that a runaway can usually be dropped unheard."""
        # A gap is worse than a later start, so a first clause is due a little later than it is asked for.
        due = self._playing_until if "first_sound" in self._outbox.milestones else time.time() + _FIRST_CLAUSE_DUE_IN
        priority = due if self._engine.kind.is_our_worker else None
        room = job.longest_seconds * PCM_BYTES_PER_SECOND
        timer: asyncio.TimerHandle | None = None
        loop = asyncio.get_running_loop()
        self._held = b""
        try:
            async with aclosing(
                self._room.run(self._engine, job, lambda client: client.speak(job, priority))
            ) as results:
                async for result in results:
                    if isinstance(result, Progress):
                        self._outbox.tell(result)
                        continue
                    room -= len(result)
                    if room < 0:
                        return False
                    self._held += result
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
            self._outbox.tell(Sound(pcm, self._clause))
            self._clause = ""
            self._playing_until = max(self._playing_until, time.time()) + len(pcm) / PCM_BYTES_PER_SECOND


async def in_the_voices_language(clauses: AsyncIterator[str], voicing: Voicing, outbox: Outbox) -> AsyncIterator[str]:
    """The clauses that this voice can say. A few words prove little, so a doubtful start waits for more."""
    doubtful: list[str] = []
    recent, foreign, noted = "", None, False

    def note() -> None:
        nonlocal noted
        if not noted:
            noted = True
            spoken, written = language_names(voicing.languages), language_names([str(foreign)])
            outbox.tell(Note(f"This voice speaks {spoken}, so what is in {written} is shown but not spoken."))

    async for clause in clauses:
        recent = f"{recent[-_ENOUGH_TO_TELL_A_LANGUAGE:]} {clause}"
        doubtful.append(clause)
        foreign = foreign_language(recent, voicing.languages) if voicing.languages else None
        if foreign is None:
            while doubtful:
                yield doubtful.pop(0)
        elif len(recent) >= _ENOUGH_TO_TELL_A_LANGUAGE:
            note()
            doubtful.clear()
    if doubtful:
        note()
