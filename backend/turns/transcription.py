"""Clips to words."""

import asyncio
import hashlib
import re
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace

from cachetools import TTLCache

from backend.admission.jobs import ListenJob
from backend.admission.listening import admit_listening, route_listening
from backend.engines.fleet import Fleet
from backend.errors import BadInput
from backend.events import Progress
from backend.media.clip import NO_SPEECH, Clip
from backend.policy.vocabulary import Vocabulary
from backend.turns.outbox import all_of
from backend.turns.waiting_room import WaitingRoom

_ONLY_A_SOUND = re.compile(r"(?:[\s♪♫.]|\[[^\]]*\]|\([^)]*\)|\*[^*]*\*)*+")  # "[Music]", as a subtitle has it

Tell = Callable[[Progress], object]


class Transcriber:
    def __init__(self, fleet: Fleet, room: WaitingRoom, vocabulary: Callable[[], Vocabulary]) -> None:
        self._fleet, self._room, self._vocabulary = fleet, room, vocabulary
        self._recent: TTLCache[tuple[bytes, str | None], str] = TTLCache(1024, 600)

    async def transcribe(self, clip: Clip, language: str | None, tell: Tell, model: str | None = None) -> str:
        fleet = self._fleet
        name = await fleet.choose("listen", model, lambda loaded: route_listening(loaded, language), tell)
        engine = fleet.engines[name]
        jobs = await asyncio.to_thread(admit_listening, clip, name, fleet.loaded("listen"), language)
        # A long upload hands in a few pieces at a time, so that others' short questions get between them.
        at_a_time = asyncio.Semaphore(1 if engine.kind.shares_cores else 8)
        finished = 0

        async def listen(job: ListenJob) -> str:
            words = ""
            async with (
                at_a_time,
                aclosing(self._room.run(engine, job, lambda client: client.transcribe(job))) as results,
            ):
                async for result in results:
                    if isinstance(result, Progress):
                        tell(result)
                    else:
                        words = result
            return "" if _ONLY_A_SOUND.fullmatch(words) else words

        async def hear(job: ListenJob) -> str:
            nonlocal finished
            words = await listen(job)
            words = await self._vocabulary().correct(words, lambda prompt: listen(replace(job, prompt=prompt)))
            finished += 1
            if finished < len(jobs):
                tell(Progress("Listening", finished / len(jobs)))
            return words

        text = " ".join(filter(None, await all_of([hear(job) for job in jobs])))
        if not any(character.isalnum() for character in text):
            raise BadInput(NO_SPEECH, code="no_speech")
        return text

    async def recall(self, clip: Clip, language: str | None, tell: Tell) -> str:
        """For a clip that an API client sends again with every request: its history, or a reference."""
        key = hashlib.sha256(clip.samples.data).digest(), language
        self._recent[key] = text = self._recent.get(key) or await self.transcribe(clip, language, tell)
        return text

    def forget(self) -> None:
        self._recent.clear()

    def expire(self) -> None:
        self._recent.expire()
