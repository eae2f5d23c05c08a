"""A line's input buffer: the sound that a client appends, until it is committed as an item."""

import asyncio
from contextlib import suppress

from backend.admission.requests import Message
from backend.api.realtime.items import Items
from backend.api.realtime.protocol import Send, ServerVad, new_id
from backend.booth import Booth
from backend.errors import BadInput
from backend.media.audio import LISTEN_RATE, Samples
from backend.media.clip import Clip, make_clip
from backend.media.output import PCM_BYTES_PER_SECOND, from_pcm
from backend.media.turn_taking import Detection, Moment, TurnTaking
from backend.turns.outbox import cancel

_LONGEST_EARLY_CLIP = 30 * LISTEN_RATE  # hearing a longer one again at every pause would cost more than it saves


class InputBuffer:
    def __init__(self, booth: Booth, items: Items, send: Send) -> None:
        self._booth, self._items, self._send = booth, items, send
        self._turn_taking = TurnTaking(booth.settings.max_clip_seconds)
        self._half_a_sample = b""
        self._item_id = new_id("item")
        self._early: tuple[Clip, asyncio.Task[str] | None] | None = None  # begun in a pause that may be the end

    async def append(self, pcm: bytes, vad: ServerVad | None) -> list[Moment]:
        pcm = self._half_a_sample + pcm
        pcm, self._half_a_sample = pcm[: len(pcm) // 2 * 2], pcm[len(pcm) // 2 * 2 :]
        detection = Detection(vad.threshold, vad.prefix_padding_ms, vad.silence_duration_ms) if vad else None
        if len(pcm) < PCM_BYTES_PER_SECOND:  # a live microphone's few milliseconds are not worth a thread
            return self._turn_taking.feed(from_pcm(pcm), detection)
        return await asyncio.to_thread(self._turn_taking.feed, from_pcm(pcm), detection)

    async def follow(self, moment: Moment, language: str | None) -> None:
        if moment.kind == "started":
            await self._send("input_audio_buffer.speech_started", audio_start_ms=moment.at_ms, item_id=self._item_id)
        elif moment.samples is None:
            await self._drop_early_transcript()
        elif moment.kind == "stopped":
            await self._send("input_audio_buffer.speech_stopped", audio_end_ms=moment.at_ms, item_id=self._item_id)
            await self._commit(moment.samples, language)
        elif len(moment.samples) < _LONGEST_EARLY_CLIP:
            with suppress(BadInput):  # too little so far; the whole is judged at its end
                self._early = await self._hear(moment.samples, language)

    async def commit(self, language: str | None) -> None:
        await self._drop_early_transcript()
        if not len(samples := self._turn_taking.take()):
            raise BadInput("The audio buffer is empty. Append some first.", code="input_audio_buffer_commit_empty")
        await self._commit(samples, language)

    async def clear(self) -> None:
        self._turn_taking.take()
        await self._drop_early_transcript()

    async def _commit(self, samples: Samples, language: str | None) -> None:
        item_id, early = self._item_id, self._early
        self._item_id, self._early = new_id("item"), None
        clip, transcript = early or await self._hear(samples, language)
        await self._send("input_audio_buffer.committed", item_id=item_id, previous_item_id=self._items.last_id)
        await self._items.add_speech(Message("user", clips=(clip,), transcribing=transcript, id=item_id))

    async def _hear(self, samples: Samples, language: str | None) -> tuple[Clip, asyncio.Task[str] | None]:
        clip = await asyncio.to_thread(make_clip, samples)
        return clip, self._booth.start_transcript(clip, language)

    async def _drop_early_transcript(self) -> None:
        early, self._early = self._early, None
        await cancel(early[1] if early else None)
