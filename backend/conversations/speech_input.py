"""A live microphone: cuts its sound into questions, and starts each transcript in the pause before its end."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from backend.conversations.items import Question, new_id
from backend.errors import BadInput
from backend.media.audio import LISTEN_RATE, Samples
from backend.media.clip import Clip, make_clip
from backend.media.output import PCM_BYTES_PER_SECOND, from_pcm
from backend.media.turn_taking import Detection, Moment, TurnTaking
from backend.turns.outbox import cancel

StartTranscript = Callable[[Clip, str | None], asyncio.Task[str] | None]

_LONGEST_EARLY_CLIP = 30 * LISTEN_RATE  # hearing a longer one again at every pause would cost more than it saves


class SpeechInput:
    def __init__(self, max_seconds: float, start_transcript: StartTranscript, keep: Callable[[Clip], str]) -> None:
        """`keep` stores a clip, and gives its id."""
        self._turn_taking = TurnTaking(max_seconds)
        self._start_transcript, self._keep = start_transcript, keep
        self._half_a_sample = b""
        self._early: tuple[Clip, asyncio.Task[str] | None] | None = None  # begun in a pause that may be the end
        self.next_id = new_id()  # of the question that is being spoken

    async def feed(self, pcm: bytes, detection: Detection | None) -> list[Moment]:
        """Takes 24 kHz 16-bit sound. Each of the moments in it must then be given to `follow`."""
        pcm = self._half_a_sample + pcm
        pcm, self._half_a_sample = pcm[: len(pcm) // 2 * 2], pcm[len(pcm) // 2 * 2 :]
        if len(pcm) < PCM_BYTES_PER_SECOND:  # a live microphone's few milliseconds are not worth a thread
            return self._turn_taking.feed(from_pcm(pcm), detection)
        return await asyncio.to_thread(self._turn_taking.feed, from_pcm(pcm), detection)

    async def follow(self, moment: Moment, language: str | None) -> Question | None:
        """The question that ends at this moment, if one does."""
        if moment.samples is None:
            await self._drop_early_transcript()
        elif moment.kind == "stopped":
            return await self._question(moment.samples, language)
        elif len(moment.samples) < _LONGEST_EARLY_CLIP:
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

    async def _question(self, samples: Samples, language: str | None) -> Question:
        question_id, early = self.next_id, self._early
        self.next_id, self._early = new_id(), None
        clip, transcribing = early or await self._transcribe(samples, language)
        return Question(clip_id=self._keep(clip), transcribing=transcribing, id=question_id)

    async def _transcribe(self, samples: Samples, language: str | None) -> tuple[Clip, asyncio.Task[str] | None]:
        clip = await asyncio.to_thread(make_clip, samples)
        return clip, self._start_transcript(clip, language)

    async def _drop_early_transcript(self) -> None:
        early, self._early = self._early, None
        await cancel(early[1] if early else None)
