"""A clip is a recording known to hold speech. It can be split at pauses to suit any model's window."""

from dataclasses import dataclass

import numpy as np

from backend.errors import BadInput
from backend.media.audio import LISTEN_RATE, Samples, decode_audio
from backend.media.vad import FRAME, FRAME_SECONDS, SPEECH_CHANCE, speech_chances, speech_spans

NO_SPEECH = "No speech was heard. Check the microphone, or the file, and try again."

_MARGIN_FRAMES = 16  # half a second around speech keeps soft first and last sounds
_LONG_PAUSE_FRAMES = 125  # four seconds; models invent words for longer silences


@dataclass(frozen=True, eq=False)
class Clip:
    samples: Samples
    chances: Samples

    @property
    def seconds(self) -> float:
        return len(self.samples) / LISTEN_RATE

    def pieces(self, longest_seconds: float, shortest_seconds: float = 0) -> list[Samples]:
        """Split the speech at pauses into pieces within these lengths, dropping long silences."""
        longest = int(longest_seconds / FRAME_SECONDS)
        kept = np.flatnonzero(self._frames_to_keep())
        frames = np.pad(self.samples, (0, -len(self.samples) % FRAME)).reshape(-1, FRAME)
        pieces = []
        # A cut can leave only the quiet end over, and a model would invent words for it.
        while (self.chances[kept] > SPEECH_CHANCE).any():
            cut = len(kept) if len(kept) <= longest else quietest_frame(self.chances[kept], longest // 2, longest)
            piece, kept = frames[kept[:cut]].ravel(), kept[cut:]
            pieces.append(np.pad(piece, (0, max(0, int(shortest_seconds * LISTEN_RATE) - len(piece)))))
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


def make_clip(samples: Samples) -> Clip:
    chances = speech_chances(samples)
    if not speech_spans(chances):
        raise BadInput(NO_SPEECH, code="no_speech")
    return Clip(samples * np.float32(0.9 / np.abs(samples).max()), chances)


def decode_clip(data: bytes, max_seconds: float) -> Clip:
    return make_clip(decode_audio(data, max_seconds))
