"""Turn detection on a live audio stream: reports when speech starts, pauses, resumes and stops."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import soxr
from numpy.typing import NDArray

from backend.errors import BadInput
from backend.media.audio import LISTEN_RATE, SPEAK_RATE, Samples
from backend.media.output import PCM_BYTES_PER_SECOND, from_pcm
from backend.media.vad import FRAME, FRAME_SECONDS, VoiceDetector

_FRAME_MS = round(1000 * FRAME_SECONDS)
_FRAMES_TO_START = 3  # fewer would let a click interrupt the reply
_FRAMES_TO_PAUSE = 4
_MAX_EARLY_FRAMES = 1000  # hearing a longer question again at every pause would cost more than it saves
_FRAMES_KEPT_UNHEARD = 320  # for a client that commits what the detector took for silence
_MAX_GAIN = 10  # more would make the talk at the next stand a turn
_PEAK_DECAY = 0.99
_SILENCE = 0.0005  # a peak of -66 dBFS, which is not worth running the VAD on


@dataclass(frozen=True)
class Detection:
    threshold: float
    prefix_padding_ms: int
    silence_duration_ms: int
    barges_in: bool = True  # whether speech stops a reply


@dataclass(frozen=True, eq=False)
class VadEvent:
    kind: Literal["started", "paused", "resumed", "stopped"]
    at_ms: int
    samples: Samples | None = None  # all that was said, at an early pause and at the end


class TurnDetector:
    def __init__(self, max_seconds: float) -> None:
        self._max_frames = int(max_seconds / FRAME_SECONDS)
        self._resampler = soxr.ResampleStream(SPEAK_RATE, LISTEN_RATE, 1, quality="LQ")  # the one with least delay
        self._detector = VoiceDetector()
        self._leftover: Samples = np.zeros(0, np.float32)
        self._frames: list[NDArray[np.float16]] = []  # half the memory, and far finer than any microphone
        self._count = self._voiced = self._quiet = 0
        self._peak, self._half_a_sample = 0.0, b""
        self.speaking = False

    @property
    def seconds(self) -> float:
        return len(self._frames) * FRAME_SECONDS

    def feed(self, pcm: bytes, detection: Detection | None) -> list[VadEvent]:
        """Buffers 24 kHz 16-bit sound and returns the events in it. With no `detection`, it only buffers."""
        if not detection and self.seconds + len(pcm) / PCM_BYTES_PER_SECOND > self._max_frames * FRAME_SECONDS:
            raise BadInput("The audio buffer is full. Commit it or clear it first.", code="clip_too_long")
        pcm = self._half_a_sample + pcm
        whole = len(pcm) // 2 * 2
        self._half_a_sample, events = pcm[whole:], list[VadEvent]()
        for at in range(0, whole, PCM_BYTES_PER_SECOND):
            for event in self._feed(from_pcm(pcm[at : min(at + PCM_BYTES_PER_SECOND, whole)]), detection):
                if event.kind == "resumed" and events and events[-1].kind == "paused":
                    events.pop()  # that pause is over already, and it holds a copy of the sound
                events.append(event)
        return events

    def _feed(self, samples: Samples, detection: Detection | None) -> list[VadEvent]:
        sound = np.concatenate([self._leftover, self._resampler.resample_chunk(samples)])
        whole = len(sound) // FRAME * FRAME
        frames, self._leftover = sound[:whole].reshape(-1, FRAME), sound[whole:]
        if not detection or not whole:
            self._frames += list(frames.astype(np.float16))
            self._count += len(frames)
            return []
        is_silence = not self.speaking and np.abs(frames).max() < _SILENCE
        chances = np.zeros(len(frames)) if is_silence else self._detector.chances(self._levelled(frames))
        events = (self._advance(frame, chance, detection) for frame, chance in zip(frames, chances, strict=True))
        return [event for event in events if event]

    def take(self) -> Samples:
        """Everything collected so far. The buffer is then empty."""
        tail = self._resampler.resample_chunk(np.zeros(0, np.float32), last=True)
        self._resampler.clear()
        samples = np.concatenate([*self._frames, self._leftover, tail], dtype=np.float32)
        self._frames, self._leftover, self.speaking, self._voiced = [], self._leftover[:0], False, 0
        return samples

    def _levelled(self, frames: Samples) -> Samples:
        """Raises quiet sound to the level that the VAD expects, by a peak that decays."""
        gains = []
        for peak in np.abs(frames).max(axis=1).tolist():
            self._peak = max(peak, self._peak * _PEAK_DECAY)
            gains.append([0.5 / max(self._peak, 0.5 / _MAX_GAIN)])
        return frames * np.array(gains, np.float32)

    def _advance(self, frame: Samples, chance: float, detection: Detection) -> VadEvent | None:
        self._frames.append(frame.astype(np.float16))
        self._count += 1
        now = self._count * _FRAME_MS
        if not self.speaking:
            self._voiced = self._voiced + 1 if chance > detection.threshold else 0
            self.speaking, self._quiet = self._voiced >= _FRAMES_TO_START, 0
            kept = _FRAMES_TO_START + detection.prefix_padding_ms // _FRAME_MS
            del self._frames[: -(kept if self.speaking else _FRAMES_KEPT_UNHEARD)]
            return VadEvent("started", now - len(self._frames) * _FRAME_MS) if self.speaking else None

        was_paused = self._quiet >= _FRAMES_TO_PAUSE
        # It takes less to go on speaking than to start, or soft endings would be cut.
        self._quiet = 0 if chance > detection.threshold * (1 if was_paused else 0.7) else self._quiet + 1
        if self._quiet * _FRAME_MS >= detection.silence_duration_ms or len(self._frames) >= self._max_frames:
            samples, self._frames, self.speaking, self._voiced = (
                np.concatenate(self._frames, dtype=np.float32),
                [],
                False,
                0,
            )
            return VadEvent("stopped", now, samples)
        if self._quiet == _FRAMES_TO_PAUSE:
            is_short = len(self._frames) < _MAX_EARLY_FRAMES
            return VadEvent("paused", now, np.concatenate(self._frames, dtype=np.float32) if is_short else None)
        return VadEvent("resumed", now) if was_paused and not self._quiet else None
