"""Turn detection on a live audio stream: reports when the visitor's speech starts, pauses, resumes and stops."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import soxr
from numpy.typing import NDArray

from backend.errors import BadInput
from backend.media.audio import LISTEN_RATE, SPEAK_RATE, Samples
from backend.media.meter import Measured, measure_silence
from backend.media.output import PCM_BYTES_PER_SECOND, from_pcm
from backend.media.room import Room, is_a_crowd, is_far_below, loudness
from backend.media.vad import FRAME, FRAME_SECONDS, SPEECH_CHANCE

_FRAME_MS = round(1000 * FRAME_SECONDS)
_FRAMES_TO_START = 3  # fewer would let a click interrupt the reply
_FRAMES_TO_PAUSE, _FRAMES_TO_PAUSE_IN_NOISE = 4, 8
_MAX_EARLY_FRAMES = 1000  # hearing a longer question again at every pause would cost more than it saves
_FRAMES_KEPT_UNHEARD = 320  # for a client that commits what the detector took for silence
_FRAMES_OF_AN_ONSET = 12  # before a start, which may be its soft first word and not the room
_FRAMES_TO_END, _FRAMES_TO_FADE, _FRAMES_TO_TELL_A_CROWD = 15, 40, 160
_DIP_OF_ONE_VOICE, _DIPS_OF_A_CROWD, _DIPS_OF_A_NEAR_CROWD = 25, 12, 9  # decibels
_SECONDS_OF_A_MURMUR = 1  # so short a turn says little of how loud its speaker is
_BYTES_AT_A_TIME = 3 * 2 * FRAME * SPEAK_RATE // LISTEN_RATE  # until a turn starts, which takes three frames anyway
_SILENCE = 0.0005  # a peak of -66 dBFS, which is not worth running the VAD on


@dataclass(frozen=True)
class Detection:
    threshold: float = 0.5
    prefix_padding_ms: int = 300
    silence_duration_ms: int = 500
    barges_in: bool = True  # whether speech stops a reply
    longest_pause_ms: int | None = None  # after an unfinished sentence. With it, turns go by their meaning too


BY_MEANING = {  # by eagerness
    "low": Detection(silence_duration_ms=2000, longest_pause_ms=5000),
    **dict.fromkeys(("medium", "auto"), Detection(silence_duration_ms=1050, longest_pause_ms=2500)),
    "high": Detection(silence_duration_ms=700, longest_pause_ms=1500),
}


@dataclass(frozen=True, eq=False)
class VadEvent:
    kind: Literal["started", "paused", "resumed", "stopped"]
    at_ms: int
    samples: Samples | None = None  # all that was said, at an early pause and at the end, unless it was the room


class TurnDetector:
    def __init__(self, max_seconds: float, measure: Callable[[Samples], Awaitable[Measured]]) -> None:
        self._max_frames = int(max_seconds / FRAME_SECONDS)
        self._resampler = soxr.ResampleStream(SPEAK_RATE, LISTEN_RATE, 1, quality="LQ")  # the one with least delay
        self._measure, self.room = measure, Room()
        self._leftover: Samples = np.zeros(0, np.float32)
        self._frames: list[NDArray[np.float16]] = []  # half the memory, and far finer than any microphone
        self._levels: list[float] = []  # of the voice that is being heard, or of the last frames before one
        self._were_voiced: deque[bool] = deque(maxlen=_FRAMES_TO_FADE)
        self._count = self._voiced = self._quiet = 0
        self._unheard = b""
        self._has_a_voice = self._is_paused = False
        self.speaking = False  # the voice is known to be a visitor's
        self.is_answering = False  # the booth is, so a voice far fainter than the visitor's is left to talk
        self.extra_silence_ms = 0  # that this pause is allowed

    @property
    def seconds(self) -> float:
        return len(self._frames) * FRAME_SECONDS

    @property
    def seconds_spoken(self) -> float:
        return (len(self._levels) - self._quiet) * FRAME_SECONDS

    @property
    def silence_ms(self) -> int:
        """How long the visitor has paused for."""
        return self._quiet * _FRAME_MS if self.speaking and self._is_paused else 0

    async def feed(self, pcm: bytes, detection: Detection | None) -> list[VadEvent]:
        """Buffers 24 kHz 16-bit sound and returns the events in it. With no `detection`, it only buffers."""
        if not detection and self.seconds + len(pcm) / PCM_BYTES_PER_SECOND > self._max_frames * FRAME_SECONDS:
            raise BadInput("The audio buffer is full. Commit it or clear it first.", code="clip_too_long")
        pcm = self._unheard + pcm
        whole = 0 if detection and not self.speaking and len(pcm) < _BYTES_AT_A_TIME else len(pcm) // 2 * 2
        self._unheard, events = pcm[whole:], list[VadEvent]()
        for at in range(0, whole, PCM_BYTES_PER_SECOND):
            if at:
                await asyncio.sleep(0)  # minutes of sound at once must not hold up others
            for event in await self._feed(from_pcm(pcm[at : min(at + PCM_BYTES_PER_SECOND, whole)]), detection):
                if event.kind == "resumed" and events and events[-1].kind == "paused":
                    events.pop()  # that pause is over already, and it holds a copy of the sound
                events.append(event)
        return events

    def stop(self) -> VadEvent:
        """Ends the turn now."""
        samples, spoken = self.said(), len(self._levels) - self._quiet
        if self.room.visitor is None or self.seconds_spoken > _SECONDS_OF_A_MURMUR:
            self.room.visitor = loudness(self._levels)
        self.room.learn(self._levels[spoken + _FRAMES_TO_PAUSE_IN_NOISE :])
        self._reset()
        return VadEvent("stopped", self._count * _FRAME_MS, samples)

    def take(self) -> Samples:
        """Everything collected so far. The buffer is then empty."""
        whole = len(self._unheard) // 2 * 2
        tail = self._resampler.resample_chunk(from_pcm(self._unheard[:whole]), last=True)
        self._unheard = self._unheard[whole:]
        self._resampler.clear()
        samples = np.concatenate([*self._frames, self._leftover, tail], dtype=np.float32)
        self._leftover = self._leftover[:0]
        self._reset()
        return samples

    async def _feed(self, samples: Samples, detection: Detection | None) -> list[VadEvent]:
        sound = np.concatenate([self._leftover, self._resampler.resample_chunk(samples)])
        whole = len(sound) // FRAME * FRAME
        frames, self._leftover = sound[:whole].reshape(-1, FRAME), sound[whole:]
        if not detection or not whole:
            self._frames += list(frames.astype(np.float16))
            self._count += len(frames)
            return []
        is_silence = not self._has_a_voice and np.abs(frames).max() < _SILENCE
        chances, levels = measure_silence(frames) if is_silence else await self._measure(frames)
        events = []
        for frame, chance, level in zip(frames.astype(np.float16), chances, levels, strict=True):
            self._frames.append(frame)
            self._levels.append(level)
            self._count += 1
            events.append((self._follow if self._has_a_voice else self._wait)(chance, level, detection))
        return [event for event in events if event]

    def _wait(self, chance: float, level: float, detection: Detection) -> VadEvent | None:
        """Waits for a voice that is louder than the room."""
        self._voiced = self._voiced + 1 if chance > detection.threshold and level > self.room.threshold(True) else 0
        if chance < SPEECH_CHANCE:
            self._levels[-1] = self.room.without_a_bang(level)
        if len(self._levels) > _FRAMES_OF_AN_ONSET + _FRAMES_TO_START:
            self.room.learn([self._levels.pop(0)])
        if self._voiced < _FRAMES_TO_START:
            del self._frames[:-_FRAMES_KEPT_UNHEARD]
            return None
        is_in_noise = self.room.masks(level) and self.room.is_near(level)
        padding = detection.prefix_padding_ms // _FRAME_MS + _FRAMES_OF_AN_ONSET * is_in_noise
        del self._frames[: -_FRAMES_TO_START - padding], self._levels[:-_FRAMES_TO_START]
        self._has_a_voice = True
        return self._start() if self._is_one_voice() else None

    def _is_one_voice(self) -> bool:
        """Whether the sound is one person's voice: it is near, dips as a crowd does not, or has ended."""
        level, loud = self._levels[-1], loudness(self._levels)
        if self.is_answering and self.room.is_a_neighbour(loud):
            return False
        has_ended = self._quiet >= _FRAMES_TO_END and is_far_below(max(self._levels[-_FRAMES_OF_AN_ONSET:]), loud)
        return self.room.is_near(level) or loud - level > _DIP_OF_ONE_VOICE or has_ended

    def _start(self) -> VadEvent:
        self.speaking = True
        return VadEvent("started", (self._count - len(self._frames)) * _FRAME_MS)

    def _follow(self, chance: float, level: float, detection: Detection) -> VadEvent | None:
        # It takes less to go on speaking than to start, or soft endings would be cut.
        is_loud = level > self.room.threshold(to_start=self._is_paused)
        is_voiced = is_loud and chance > detection.threshold * (1 if self._is_paused else 0.7)
        self._quiet = 0 if is_voiced else self._quiet + 1
        self._were_voiced.append(is_voiced)
        is_over = self._quiet * _FRAME_MS >= detection.silence_duration_ms + self.extra_silence_ms
        is_over &= self.speaking or self._quiet > _FRAMES_TO_END
        if is_voiced and self._has_risen():  # the visitor has begun, and what came before was somebody else
            self.room.relearn(self._levels[:-_FRAMES_OF_AN_ONSET])
            del self._frames[: -2 * _FRAMES_OF_AN_ONSET], self._levels[:-_FRAMES_TO_START]
            if not self.speaking:
                return self._start()
        if not self.speaking and self._is_one_voice():
            return self._start()
        if self._is_the_room() or (is_over and not self.speaking):
            event = VadEvent("stopped", self._count * _FRAME_MS) if self.speaking else None
            self.room.relearn(self._levels)
            self._reset()
            return event
        if not self.speaking:
            return None
        if is_voiced and self._has_faded():  # the visitor has finished, and the room had become louder meanwhile
            self.room.relearn(self._levels[-_FRAMES_TO_FADE:])
            self._quiet, is_over = _FRAMES_TO_FADE, True
        if is_over or len(self._frames) >= self._max_frames:
            return self.stop()
        if is_voiced and self._is_paused:
            self._is_paused, self.extra_silence_ms = False, 0
            return VadEvent("resumed", self._count * _FRAME_MS)
        if self._is_paused or self._quiet < _FRAMES_TO_PAUSE:
            return None
        if self._quiet < _FRAMES_TO_PAUSE_IN_NOISE and self.room.masks(loudness(self._levels)):
            return None
        self._is_paused, is_short = True, len(self._frames) < _MAX_EARLY_FRAMES
        return VadEvent("paused", self._count * _FRAME_MS, self.said() if is_short else None)

    def _is_the_room(self) -> bool:
        """Whether what seemed a voice was a crowd, which has just come or become louder."""
        if len(levels := self._levels) % _FRAMES_TO_TELL_A_CROWD:
            return False
        dips = _DIPS_OF_A_NEAR_CROWD if self.room.is_near(loudness(levels)) else _DIPS_OF_A_CROWD
        return is_a_crowd(levels, dips)

    def _has_risen(self) -> bool:
        before, last = self._levels[-8 * _FRAMES_TO_FADE : -_FRAMES_OF_AN_ONSET], self._levels[-_FRAMES_TO_START:]
        if len(before) < _FRAMES_TO_FADE // 2 or self.room.is_near(level := loudness(before)):
            return False
        is_unlike_it = not self.speaking and self.room.is_near(last[-1]) and is_a_crowd(before, _DIPS_OF_A_CROWD)
        return is_unlike_it or is_far_below(level, min(last))

    def _has_faded(self) -> bool:
        before, last = self._levels[-8 * _FRAMES_TO_FADE : -_FRAMES_TO_FADE], self._levels[-_FRAMES_TO_FADE:]
        is_talk = 2 * sum(self._were_voiced) > _FRAMES_TO_FADE  # and not a pause
        return bool(before) and is_talk and is_far_below(max(last), loudness(before))

    def said(self) -> Samples:
        """Returns the turn's sound without a long pause at its end, whose background talk must not be transcribed."""
        extra = max(0, self._quiet - 2 * _FRAMES_TO_PAUSE_IN_NOISE)
        return np.concatenate(self._frames[: max(1, len(self._frames) - extra)], dtype=np.float32)

    def _reset(self) -> None:
        self._frames, self._levels, self._voiced, self._quiet, self.extra_silence_ms = [], [], 0, 0, 0
        self._has_a_voice = self._is_paused = self.speaking = False
