"""A clip is a recording known to hold speech. It can be split at pauses to suit any model's window."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from backend.errors import BadInput
from backend.media.audio import LISTEN_RATE, Samples, read_recording
from backend.media.segments import Segment
from backend.media.vad import FRAME, FRAME_SECONDS, SPEECH_CHANCE, speech_chances, speech_spans

NO_SPEECH = "No speech was heard. Check the microphone, or the file, and try again."

_MAX_TRACKS = 4
_PHRASE_PAUSE_FRAMES, _MIN_PHRASE_FRAMES = 10, 30
_MARGIN_FRAMES = 16  # half a second around speech keeps soft first and last sounds
_LONG_PAUSE_FRAMES = 125  # four seconds; models invent words for longer silences


@dataclass(frozen=True, eq=False)
class Chunk:
    samples: Samples
    frames: np.ndarray  # the index in the clip of each of the chunk's frames
    is_speech: np.ndarray  # for each of the chunk's frames

    def in_the_clip(self, segment: Segment) -> Segment:
        """Convert a segment's times from the chunk's to the clip's, and trim the silence at either end."""
        first = min(max(0, round(segment.start / FRAME_SECONDS)), len(self.frames) - 1)
        frames = np.arange(first, max(first + 1, min(round(segment.end / FRAME_SECONDS), len(self.frames))))
        spoken = frames[self.is_speech[frames]] if self.is_speech[frames].any() else frames
        start, end = self.frames[spoken[0]] * FRAME_SECONDS, (self.frames[spoken[-1]] + 1) * FRAME_SECONDS
        return Segment(round(float(start), 3), round(float(end), 3), segment.text)


@dataclass(frozen=True, eq=False)
class Clip:
    samples: Samples
    chances: Samples
    notes: tuple[str, ...] = ()  # on what of its file was left out

    @property
    def seconds(self) -> float:
        return len(self.samples) / LISTEN_RATE

    def pieces(self, longest_seconds: float, shortest_seconds: float = 0) -> list[Samples]:
        return [chunk.samples for chunk in self.timed_chunks(longest_seconds, shortest_seconds)]

    def timed_chunks(self, longest_seconds: float, shortest_seconds: float) -> list[Chunk]:
        """Split the speech at pauses into chunks within these lengths, dropping long silences."""
        longest = int(longest_seconds / FRAME_SECONDS)
        kept = np.flatnonzero(self._frames_to_keep())
        frames = np.pad(self.samples, (0, -len(self.samples) % FRAME)).reshape(-1, FRAME)
        pieces = []
        # Stop when only silence is left, because a model would invent words for it.
        while (self.chances[kept] > SPEECH_CHANCE).any():
            cut = len(kept) if len(kept) <= longest else quietest_frame(self.chances[kept], longest // 2, longest)
            own, kept = kept[:cut], kept[cut:]
            samples = np.pad(frames[own].ravel(), (0, max(0, int(shortest_seconds * LISTEN_RATE) - cut * FRAME)))
            pieces.append(Chunk(samples, own, self.chances[own] > SPEECH_CHANCE))
        return pieces

    def _frames_to_keep(self) -> np.ndarray:
        """Marks every frame but those of long pauses and of the silence at either end."""
        keep = np.zeros(len(self.chances), bool)
        previous_end = None
        for start, end in speech_spans(self.chances):
            joins_previous = previous_end is not None and start - previous_end <= _LONG_PAUSE_FRAMES
            keep[previous_end if joins_previous else max(0, start - _MARGIN_FRAMES) : end + _MARGIN_FRAMES] = True
            previous_end = end
        return keep


def quietest_frame(chances: Samples, first: int, last: int) -> int:
    """Return the frame from `first` to `last` with the lowest smoothed speech probability."""
    window = np.hanning(15)
    smoothed = np.convolve(chances[: last + len(window)], window, mode="same")
    return first + int(np.argmin(smoothed[first : last + 1]))


def split_at_pauses(samples: Samples) -> list[Samples]:
    """Split audio at pauses into phrases that are long enough for language detection. Nothing is dropped."""
    spans, cuts = speech_spans(speech_chances(samples)), [0]
    for at, ((_, end), (start, _)) in enumerate(pairwise(spans), 1):
        before, after = (
            sum(last - first for first, last in part if first >= cuts[-1]) for part in (spans[:at], spans[at:])
        )
        if start - end >= _PHRASE_PAUSE_FRAMES and min(before, after) >= _MIN_PHRASE_FRAMES:
            cuts.append((end + start) // 2)
    return np.split(samples, [cut * FRAME for cut in cuts[1:]])


def make_clip(samples: Samples) -> Clip:
    chances = speech_chances(samples)
    if not speech_spans(chances):
        raise BadInput(NO_SPEECH, code="no_speech")
    return Clip(samples * np.float32(0.9 / np.abs(samples).max()), chances)


def decode_clip(data: bytes, max_seconds: float) -> Clip:
    """Decode a clip from the file's default track, or else from the first track that has speech."""
    for track in range(_MAX_TRACKS):
        recording = read_recording(data, max_seconds, track=track)
        with suppress(BadInput):
            return replace(make_clip(recording.samples), notes=recording.notes)
        if track + 1 == recording.tracks:
            break
    raise BadInput(NO_SPEECH, code="no_speech")
