"""Measures each frame of a live stream: how likely it is to be speech, and how loud it is."""

import numpy as np

from backend.media.audio import LISTEN_RATE, Samples
from backend.media.room import SILENT
from backend.media.vad import FRAME, VoiceDetector

_BAND = slice(100 * FRAME // LISTEN_RATE, 4000 * FRAME // LISTEN_RATE)
_MAX_GAIN = 10  # more would make the talk at the next stand a turn
_PEAK_DECAY = 0.99

Measured = tuple[list[float], list[float]]  # each frame's speech probability, and its level in dBFS


class Meter:
    def __init__(self) -> None:
        self._detector, self._powers, self._peak = VoiceDetector(), [0.0, 0.0], 0.0

    def measure(self, frames: Samples) -> Measured:
        return self._detector.chances(self._levelled(frames)).tolist(), self._levels(frames)

    def _levels(self, frames: Samples) -> list[float]:
        """Returns each frame's level, averaged over the last three frames."""
        powers = np.concatenate([self._powers, _band_powers(frames)])
        self._powers = powers[-2:].tolist()
        return _decibels(np.convolve(powers, np.ones(3) / 3, "valid"))

    def _levelled(self, frames: Samples) -> Samples:
        """Raises quiet sound to the level that the VAD expects, by a peak that decays."""
        gains = []
        for peak in np.abs(frames).max(axis=1).tolist():
            self._peak = max(peak, self._peak * _PEAK_DECAY)
            gains.append([0.5 / max(self._peak, 0.5 / _MAX_GAIN)])
        return frames * np.array(gains, np.float32)


def measure_silence(frames: Samples) -> Measured:
    """Measures sound that is too faint to be speech, without running the voice detector."""
    return [0.0] * len(frames), _decibels(_band_powers(frames))


def _band_powers(frames: Samples) -> Samples:
    return np.asarray(2 * (np.abs(np.fft.rfft(frames)[:, _BAND]) ** 2).sum(axis=1) / FRAME**2)


def _decibels(powers: Samples) -> list[float]:
    return list(map(float, 10 * np.log10(powers + 10 ** (SILENT / 10))))
