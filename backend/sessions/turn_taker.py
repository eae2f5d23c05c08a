"""Turn-taking, for the page and Realtime alike: it adds questions, starts replies, and handles barge-in."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from backend.errors import BadInput, BoothError, Full
from backend.events import Heard
from backend.gate.requests import ChatRequest
from backend.media.audio import Samples
from backend.media.clip import Clip
from backend.media.output import PCM_BYTES_PER_SECOND
from backend.media.turn_detection import Detection, TurnDetector, VadEvent
from backend.scheduling.shares import caller
from backend.scheduling.tasks import cancel
from backend.sessions.conversation import Conversation, Relay
from backend.sessions.items import Question, Reply, new_id
from backend.sessions.media import MediaStore
from backend.turns.decoding import MediaDecoder
from backend.turns.runner import Turns

EVICTED = "The booth is full, and this line was silent, so it made way for another visitor. Open it again."

_MAX_BEING_TRANSCRIBED = 4
_SHORT_SECONDS = 15  # a question this short is taken even when the microphones' memory is full
_PAUSE_SECONDS = 1.5  # speech that starts this soon into a reply is the rest of the question, after a pause


@dataclass(frozen=True)
class Playback:
    """What a page says that it is playing. Realtime clients do not say, so there the server's estimate is used."""

    reply_id: str = ""
    seconds: float = 0


class TurnTaker:
    def __init__(self, conversation: Conversation, turns: Turns, media: MediaStore, decoder: MediaDecoder) -> None:
        self.conversation, self._turns, self._media, self._decoder = conversation, turns, media, decoder
        self.caller, self.active_at = caller.get(), time.monotonic()
        self.as_showcase = True  # so it listens for the showcase's languages
        self.next_id = new_id()  # of the question that is being spoken
        self._early: tuple[Clip, asyncio.Task[Heard] | None] | None = None  # begun in a pause that may be the end
        self._transcribing: set[asyncio.Future[Heard]] = set()

    @property
    def is_speaking(self) -> bool:
        return "_detector" in vars(self) and self._detector.speaking

    @property
    def silent_since(self) -> float | None:
        return None if self.is_speaking or self.conversation.active_replies else self.active_at

    def start_transcript(self, question: Question, language: str | None) -> None:
        """Transcribes a question's recording now, and not as a step of the turn that answers it."""
        if question.clip_id:
            clip = self._media.clip(self.conversation.visitor, question.clip_id)
            question.transcribing = self._turns.transcribe_early(clip, language, self.as_showcase)

    async def add(self, question: Question, at: int | None = None) -> None:
        """Adds a question. If that is refused, its transcript is cancelled."""
        try:
            if question.transcribing and len(self._transcribing) >= _MAX_BEING_TRANSCRIBED:
                raise Full("Speech is arriving faster than it can be heard. Wait for the transcripts.")
            self.conversation.add(question, at)
        except BoothError:
            await cancel(question.transcribing)
            raise
        if question.transcribing:
            self._transcribing.add(question.transcribing)
            question.transcribing.add_done_callback(self._transcribing.discard)

    def respond(
        self, options: ChatRequest, reply: Reply, relay: Relay | None = None, second_opinion: bool = False
    ) -> Reply:
        """Starts the answer to the history, after the messages of `options`. A refusal raises, and adds nothing."""
        conversation, reply.spoken = self.conversation, options.voice is not None
        reply.can_be_marked = options.as_showcase and self._turns.are_reviewed
        conversation.make_room(reply.size)
        messages = (*options.messages, *conversation.history())
        request = replace(options, messages=messages, affinity=conversation.id, reply_id=reply.id)
        return conversation.record(self._turns.chat(request, conversation.visitor, second_opinion), reply, relay)

    async def barge_in(self, playback: Playback | None = None) -> None:
        """Stops the replies that the visitor has spoken over, and cuts them to the words that were played."""
        conversation, replies = self.conversation, self.conversation.active_replies
        if playback is None:
            return await conversation.stop(replies, cut=True, reason="turn_detected")
        playing = conversation.find(playback.reply_id)
        if isinstance(playing, Reply) and not playing.is_interrupted:
            is_left_to_play = playing.outcome == "running" or playback.seconds < playing.seconds_made - 0.1
            replies = [reply for reply in replies if reply is not playing] + [playing] * is_left_to_play
            if is_left_to_play:
                playing.cut(playback.seconds)
        await conversation.stop(replies)
        question = conversation.last_question
        for reply in replies if question and question.transcribing else ():
            is_unheard = not reply.sound if reply.spoken else not reply.text
            if is_unheard or (reply is playing and playback.seconds < _PAUSE_SECONDS):
                conversation.remove(reply)

    async def hear(
        self, pcm: bytes, detection: Detection | None, language: str | None, playback: Playback | None = None
    ) -> AsyncGenerator[VadEvent | Question | BoothError, None]:
        """Takes live 24 kHz sound. Yields each start and stop of speech, and then its question or why there is none."""
        if self._detector.seconds + len(pcm) / PCM_BYTES_PER_SECOND > _SHORT_SECONDS:
            self._decoder.memory.microphones.check(collect=False)
        is_short = len(pcm) <= 3 * PCM_BYTES_PER_SECOND  # a live microphone's sound is not worth a thread
        feed = self._detector.feed
        events = feed(pcm, detection) if is_short else await asyncio.to_thread(feed, pcm, detection)
        if events or not detection:  # with no detection any sound may be speech, and the buffer's size bounds it
            self.active_at = time.monotonic()
        for event in events:
            if event.kind in ("started", "stopped"):
                yield event
            if event.kind == "started" and detection and detection.barges_in:
                await self.barge_in(playback)
            try:
                if event.samples is None:
                    await self._drop_early_transcript()
                elif event.kind == "stopped":
                    yield await self._add_spoken(event.samples, language)
                else:
                    with suppress(BadInput):  # too little so far; the whole is judged at its end
                        self._early = await self._transcribe(event.samples, language)
            except BoothError as error:
                yield error

    async def commit(self, language: str | None) -> Question:
        """Ends the question here, with all the sound so far."""
        await self._drop_early_transcript()
        if not len(samples := self._detector.take()):
            raise BadInput("The audio buffer is empty. Append some first.", code="input_audio_buffer_commit_empty")
        return await self._add_spoken(samples, language)

    async def clear_sound(self) -> None:
        self._detector.take()
        await self._drop_early_transcript()

    @cached_property
    def _detector(self) -> TurnDetector:
        self._decoder.memory.microphones.members.add(detector := TurnDetector(self._decoder.max_clip_seconds))
        return detector

    async def _add_spoken(self, samples: Samples, language: str | None) -> Question:
        question_id, early = self.next_id, self._early
        self.next_id, self._early = new_id(), None
        clip, transcribing = early or await self._transcribe(samples, language)
        clip_id = self._media.put(self.conversation.visitor, clip)
        await self.add(question := Question(clip_id=clip_id, transcribing=transcribing, id=question_id))
        return question

    async def _transcribe(self, samples: Samples, language: str | None) -> tuple[Clip, asyncio.Task[Heard] | None]:
        clip = await self._decoder.clip_of(samples)
        return clip, self._turns.transcribe_early(clip, language, self.as_showcase)

    async def _drop_early_transcript(self) -> None:
        early, self._early = self._early, None
        await cancel(early[1] if early else None)
