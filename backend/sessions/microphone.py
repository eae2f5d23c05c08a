"""An open microphone: makes questions of live sound, and decides when one is over and whether it cuts in."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from backend.errors import BadInput, BoothError
from backend.gate.requests import ChatRequest
from backend.helper.meters import RemoteMeter
from backend.media.audio import LISTEN_RATE, Samples
from backend.media.output import PCM_BYTES_PER_SECOND
from backend.media.turn_detection import Detection, TurnDetector, VadEvent
from backend.scheduling.tasks import cancel
from backend.sessions.items import Question, Reply, new_id
from backend.sessions.media import MediaStore
from backend.sessions.turn_taker import Playback, TurnTaker
from backend.text.turn_cues import is_asked
from backend.turns.decoding import MediaDecoder
from backend.turns.end_of_turn import Meaning, meaning_of

EVICTED = "The booth is full, and this line was silent, so it made way for another visitor. Open it again."

_SHORT_SECONDS = 15  # a question this short is taken even when the microphones' memory is full
_BACKCHANNEL_SECONDS = 1.1  # speech that goes on for longer cuts in, whatever it is
_HESITATION_SECONDS = 1.5  # a voice that is back this soon had not finished
_QUESTION_SECONDS = 1.5  # a reply with no more than this left to play has put its closing question
_SHARES_OF_THE_LONGEST_PAUSE = {"unfinished": 1, "dangling": 0.45}
_LEAST_SILENCE = 0.42  # of a turn's usual pause, after a question that is plainly finished


@dataclass(frozen=True)
class Withdrawn:
    """Half a question, which is taken back because the visitor went on."""

    question_id: str


@dataclass(frozen=True)
class Listening:
    """How a stretch of sound is to be heard."""

    detection: Detection | None  # with none, it is only buffered
    language: str | None
    answer: ChatRequest | None = None  # how its question will be answered, if that follows by itself
    playback: Playback | None = None
    picture_ids: tuple[str, ...] = ()  # that its question comes with


Heard = AsyncGenerator[VadEvent | Question | Withdrawn | BoothError, None]


@dataclass
class _Utterance:
    """What the visitor is saying now."""

    held: VadEvent | None = None  # its start, while it may be a mere "mm-hm" over a reply
    first_half: Samples | None = None
    picture_ids: tuple[str, ...] = ()  # of that half
    draft: Question | None = None  # as it stood at a pause, which may be its end
    meaning: asyncio.Task[Meaning] | None = None  # of the draft
    paused_at: float = 0
    paused_ms: int = 0  # the same, in the stream's time
    samples: Samples | None = None  # of the draft
    was_awaited: bool = False

    @property
    def verdict(self) -> Meaning | None:
        return self.meaning.result() if self.meaning and self.meaning.done() else None


class Microphone:
    def __init__(self, taker: TurnTaker, media: MediaStore, decoder: MediaDecoder) -> None:
        self.taker, self._conversation, self._media, self._decoder = taker, taker.conversation, media, decoder
        self.next_id = new_id()  # of the question that is being spoken
        self._now, self._fed_at = _Utterance(), time.monotonic()
        self._last = _Utterance()  # that became a question

    @property
    def is_speaking(self) -> bool:
        return "_detector" in vars(self) and self._detector.speaking

    @property
    def has_the_floor(self) -> bool:
        """Whether the visitor speaks, and has done more than murmur over the reply."""
        return self.is_speaking and not self._now.held

    @property
    def is_in_mid_speech(self) -> bool:
        return self.has_the_floor and not self._detector.silence_ms

    def sound_so_far(self) -> Samples:
        return _joined(self._now.first_half, self._detector.said()) if self.is_speaking else np.zeros(0, np.float32)

    @property
    def is_too_loud(self) -> bool:
        return self._detector.room.is_too_loud

    @property
    def silent_since(self) -> float | None:
        return None if self.is_speaking or self._conversation.active_replies else self.taker.active_at

    def overdue_at(self, detection: Detection | None) -> float | None:
        """When a pause will have ended the turn, if no more sound comes. A client cannot know how much to send."""
        if not (detection and detection.longest_pause_ms and self.is_speaking and self._detector.silence_ms):
            return None
        left = detection.silence_duration_ms + self._detector.extra_silence_ms - self._detector.silence_ms
        return self._fed_at + left / 1000

    async def hear(self, pcm: bytes, how: Listening) -> Heard:
        """Takes live 24 kHz sound. Yields each start and stop of speech, and then its question or why there is none."""
        detector, detection = self._detector, how.detection
        if detector.seconds + len(pcm) / PCM_BYTES_PER_SECOND > _SHORT_SECONDS:
            self._decoder.memory.microphones.check(collect=False)
        detector.is_answering = bool(self.taker.sounding(how.playback))
        events = await detector.feed(pcm, detection)
        self._fed_at = time.monotonic() if pcm else self._fed_at
        if events or not detection:  # with no detection any sound may be speech, and the buffer's size bounds it
            self.taker.active_at = time.monotonic()
        for event in events:
            async for each in self._on(event, how):
                yield each
        if self._now.held and (detector.seconds_spoken > _BACKCHANNEL_SECONDS or self._now.verdict == "unfinished"):
            async for each in self._take_the_floor(self._now.held, how):
                yield each
        if detection and await self._is_over(detection, bool(pcm)):
            async for each in self._on(detector.stop(), how):
                yield each

    async def commit(self, language: str | None) -> Question:
        """Ends the question here, with all the sound so far."""
        first_half = self._now.first_half
        await self._start_afresh()
        if not len(samples := _joined(first_half, self._detector.take())):
            raise BadInput("The audio buffer is empty. Append some first.", code="input_audio_buffer_commit_empty")
        return await self._add(await self._question(samples, language))

    async def clear(self) -> None:
        self._detector.take()
        await self._start_afresh()

    @cached_property
    def _detector(self) -> TurnDetector:
        detector = TurnDetector(self._decoder.max_clip_seconds, RemoteMeter().measure)
        self._decoder.memory.microphones.members.add(detector)
        return detector

    async def _on(self, event: VadEvent, how: Listening) -> Heard:
        assert how.detection
        try:
            if event.kind == "started":
                steps = self._started(event, how, how.detection)
            elif event.kind == "stopped":
                steps = self._stopped(event, how)
            else:
                await self._drop_the_draft()
                with suppress(BadInput):  # too little so far; the whole is judged at its end
                    await self._draft(event, how)
                return
            async for each in steps:
                yield each
        except BoothError as error:
            yield error

    async def _started(self, event: VadEvent, how: Listening, detection: Detection) -> Heard:
        self._now, replies = _Utterance(), self.taker.sounding(how.playback)
        goes_by_meaning = bool(detection.longest_pause_ms and detection.barges_in and replies)
        half = self._unfinished_question(event, detection) if goes_by_meaning else None
        if goes_by_meaning and not half:
            self._now.held = event
            return
        async for each in self._take_the_floor(event, how):
            yield each
        if half:
            self._now.first_half, self._now.picture_ids = self._last.samples, half.picture_ids
            self._conversation.remove(half)
            for reply in replies:
                reply.played_text = ""
                if reply.page:  # a Realtime client goes on naming its reply, to say how much it played
                    self._conversation.remove(reply)
            self._media.remove(self._conversation.visitor, half.clip_id)
            yield Withdrawn(half.id)

    def _unfinished_question(self, start: VadEvent, detection: Detection) -> Question | None:
        """Returns the last question, if it was taken for finished at what has turned out to be a hesitation."""
        last = self._last
        pause_ms = start.at_ms + detection.prefix_padding_ms - last.paused_ms
        is_soon = (
            time.monotonic() - last.paused_at < _HESITATION_SECONDS and pause_ms < detection.silence_duration_ms + 200
        )
        return (
            last.draft
            if is_soon and last.samples is not None and last.draft is self._conversation.last_question
            else None
        )

    async def _take_the_floor(self, start: VadEvent, how: Listening) -> Heard:
        self._now.held = None
        yield start
        if how.detection and how.detection.barges_in:
            await self.taker.barge_in(how.playback)

    async def _draft(self, event: VadEvent, how: Listening) -> None:
        """Transcribes what has been said so far, and judges and answers it in case that is all."""
        if (samples := event.samples) is None:
            return
        now, language = self._now, how.language or (self._last_language() if self._now.held else None)
        whole = _joined(now.first_half, samples)
        now.draft = draft = await self._question(whole, language)
        draft.picture_ids, now.was_awaited = self._pictures(now, how), False
        now.paused_at, now.paused_ms = time.monotonic(), event.at_ms
        now.samples = whole if len(whole) < _SHORT_SECONDS * LISTEN_RATE else None

        async def judge() -> Meaning:
            longest = how.detection and how.detection.longest_pause_ms
            meaning = await meaning_of(draft.transcribing, whole if longest and not now.held else None)
            if how.detection and longest and meaning in _SHARES_OF_THE_LONGEST_PAUSE:
                extra = longest - how.detection.silence_duration_ms
                self._detector.extra_silence_ms = round(extra * _SHARES_OF_THE_LONGEST_PAUSE[meaning])
            if how.answer and meaning != "noise" and not self._conversation.active_replies:
                self.taker.respond_early(how.answer, draft)
            return meaning

        now.meaning = asyncio.create_task(judge())

    async def _is_over(self, detection: Detection, is_fed: bool) -> bool:
        """Whether a pause ends the turn already, by what was said before it."""
        now, overdue_at = self._now, self.overdue_at(detection)
        if overdue_at is None or self._detector.silence_ms < _LEAST_SILENCE * detection.silence_duration_ms:
            return not is_fed and overdue_at is not None and time.monotonic() >= overdue_at
        if now.meaning and not now.was_awaited:
            now.was_awaited = True
            await asyncio.wait([now.meaning], timeout=max(0, overdue_at - time.monotonic()))
        if now.verdict in ("finished", "noise") or (now.held and now.verdict not in (None, "unfinished")):
            return True
        return not is_fed and time.monotonic() >= (self.overdue_at(detection) or 0)

    async def _stopped(self, event: VadEvent, how: Listening) -> Heard:
        now = self._now
        if event.samples is None and now.first_half is not None:  # what seemed the rest of a question was the room
            await self._drop_the_draft()
            event = replace(event, samples=now.first_half[:0])
        try:
            if not now.draft or event.samples is None:
                await self._drop_the_draft()
                await self._draft(event, replace(how, answer=None))
        except BadInput:
            if not now.held:
                yield event
                raise
        if now.held and (not now.meaning or self._lets_the_reply_go_on(await now.meaning, how)):
            await self._start_afresh()
            return
        if now.held:
            async for each in self._take_the_floor(now.held, how):
                yield each
        yield event
        await cancel(now.meaning)
        self._now = _Utterance()
        if now.draft:
            now.draft.picture_ids = self._pictures(now, how)
            await self._add(now.draft)
            self._last = now
            yield now.draft

    def _lets_the_reply_go_on(self, meaning: Meaning, how: Listening) -> bool:
        """Whether speech over a reply is only a backchannel. A "yes" over the end of "Shall I go on?" is an answer."""
        last = next((item for item in reversed(self._conversation.items) if isinstance(item, Reply)), None)
        has_just_asked = False
        if last and last.outcome != "running" and is_asked(last.text):
            played = how.playback.seconds if how.playback else last.seconds_played
            has_just_asked = not self.taker.sounding(how.playback) or last.seconds_made - played < _QUESTION_SECONDS
        return meaning == "noise" or (meaning == "backchannel" and not has_just_asked)

    def _pictures(self, now: _Utterance, how: Listening) -> tuple[str, ...]:
        taken = self._conversation.media_ids() if how.picture_ids else set()
        return tuple(dict.fromkeys([*now.picture_ids, *(each for each in how.picture_ids if each not in taken)]))

    def _last_language(self) -> str | None:
        """Returns the last question's language, because a listener cannot tell that of one word."""
        heard = self._last.draft and self._last.draft.transcribing
        is_known = heard and heard.done() and not heard.cancelled() and not heard.exception()
        return heard.result().language if heard and is_known else None

    async def _question(self, samples: Samples, language: str | None) -> Question:
        clip_id = self._media.put(self._conversation.visitor, await self._decoder.clip_of(samples))
        self.taker.start_transcript(question := Question(clip_id=clip_id, id=self.next_id), language)
        return question

    async def _add(self, question: Question) -> Question:
        self.next_id = new_id()
        await self.taker.add(question)
        return question

    async def _drop_the_draft(self) -> None:
        now = self._now
        draft, meaning, now.draft, now.meaning = now.draft, now.meaning, None, None
        if draft:
            await cancel(meaning, draft.transcribing)
            self._media.remove(self._conversation.visitor, draft.clip_id)
            self.taker.drop_early_turn()

    async def _start_afresh(self) -> None:
        await self._drop_the_draft()
        self.taker.drop_early_turn()
        self._now = _Utterance()


def _joined(first_half: Samples | None, rest: Samples) -> Samples:
    return rest if first_half is None else np.concatenate([first_half, rest])
