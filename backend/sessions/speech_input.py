"""A live microphone: cuts its sound into questions, and starts each transcript in the pause before its end."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ClassVar
from weakref import WeakSet

from backend.errors import BadInput, Full
from backend.events import Heard
from backend.media.audio import Samples
from backend.media.clip import Clip
from backend.media.output import PCM_BYTES_PER_SECOND, from_pcm
from backend.media.turn_detection import Detection, TurnDetector, VadEvent
from backend.sessions.items import Question, new_id
from backend.turns.outbox import cancel

StartTranscript = Callable[[Clip, str | None], asyncio.Task[Heard] | None]

_SHORT_SECONDS, _FULL_BUFFERS = 15, 2  # past that many of the longest together, only short questions are taken


class SpeechInput:
    _open: ClassVar[WeakSet["SpeechInput"]] = WeakSet()

    def __init__(
        self,
        max_seconds: float,
        to_clip: Callable[[Samples], Awaitable[Clip]],
        start_transcript: StartTranscript,
        keep: Callable[[Clip], str],
    ) -> None:
        """`keep` stores a clip, and gives its id."""
        self._turn_taking, self._most_seconds = TurnDetector(max_seconds), _FULL_BUFFERS * max(max_seconds, 600)
        self._open.add(self)
        self._to_clip, self._start_transcript, self._keep = to_clip, start_transcript, keep
        self._half_a_sample = b""
        self._early: tuple[Clip, asyncio.Task[Heard] | None] | None = None  # begun in a pause that may be the end
        self.next_id = new_id()  # of the question that is being spoken

    @property
    def is_in_a_question(self) -> bool:
        return self._turn_taking.speaking

    async def feed(self, pcm: bytes, detection: Detection | None) -> list[VadEvent]:
        """Takes 24 kHz 16-bit sound. Each of the moments in it must then be given to `follow`."""
        held = self._turn_taking.seconds + len(pcm) / PCM_BYTES_PER_SECOND
        if held > _SHORT_SECONDS and sum(each._turn_taking.seconds for each in self._open) > self._most_seconds:
            raise Full("The booth is busy with other long recordings. End this question here, and ask in shorter ones.")
        pcm = self._half_a_sample + pcm
        pcm, self._half_a_sample = pcm[: len(pcm) // 2 * 2], pcm[len(pcm) // 2 * 2 :]
        if len(pcm) < PCM_BYTES_PER_SECOND:  # a live microphone's few milliseconds are not worth a thread
            return self._turn_taking.feed(from_pcm(pcm), detection)
        return await asyncio.to_thread(self._feed_by_the_second, pcm, detection)

    async def follow(self, moment: VadEvent, language: str | None) -> Question | None:
        """The question that ends at this moment, if one does."""
        if moment.samples is None:
            await self._drop_early_transcript()
        elif moment.kind == "stopped":
            return await self._question(moment.samples, language)
        else:
            with suppress(BadInput):  # too little so far; the whole is judged at its end
                self._early = await self._transcribe(moment.samples, language)
        return None

    async def commit(self, language: str | None) -> Question:
        """All the sound so far, as a question."""
        await self._drop_early_transcript()
        if not len(samples := self._turn_taking.take()):
            raise BadInput("The audio buffer is empty. Append some first.", code="input_audio_buffer_commit_empty")
        return await self._question(samples, language)

    async def clear(self) -> None:
        self._turn_taking.take()
        await self._drop_early_transcript()

    def _feed_by_the_second(self, pcm: bytes, detection: Detection | None) -> list[VadEvent]:
        self._turn_taking.check_room(len(pcm) / PCM_BYTES_PER_SECOND, detection)
        seconds = (pcm[at : at + PCM_BYTES_PER_SECOND] for at in range(0, len(pcm), PCM_BYTES_PER_SECOND))
        moments: list[VadEvent] = []
        for moment in (each for second in seconds for each in self._turn_taking.feed(from_pcm(second), detection)):
            if moment.kind == "resumed" and moments and moments[-1].kind == "paused":
                moments.pop()  # it is over already, and holds a copy of the sound
            moments.append(moment)
        return moments

    async def _question(self, samples: Samples, language: str | None) -> Question:
        question_id, early = self.next_id, self._early
        self.next_id, self._early = new_id(), None
        clip, transcribing = early or await self._transcribe(samples, language)
        return Question(clip_id=self._keep(clip), transcribing=transcribing, id=question_id)

    async def _transcribe(self, samples: Samples, language: str | None) -> tuple[Clip, asyncio.Task[Heard] | None]:
        clip = await self._to_clip(samples)
        return clip, self._start_transcript(clip, language)

    async def _drop_early_transcript(self) -> None:
        early, self._early = self._early, None
        await cancel(early[1] if early else None)
