"""Pitch tracking, and shifting Kokoro's pitch to a speaker's range."""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter
from scipy.signal import butter, sosfiltfilt

from backend.media.audio import LISTEN_RATE, Samples

HOP = 160  # every analysis has one frame each 10 ms
LOWEST_HZ, HIGHEST_HZ = 55, 500
_WINDOW = 480
_SURELY_VOICED, _MAYBE_VOICED = 0.2, 0.5  # thresholds on YIN's normalised difference
_MIN_VOICED_FRAMES = 20


class PitchRange(NamedTuple):
    """The median and interquartile range of a voice's pitch, in log Hz."""

    middle: float
    spread: float

    @classmethod
    def of(cls, pitch: Samples) -> Self:
        logs = np.log(pitch[pitch > LOWEST_HZ])
        usual = logs[np.abs(logs - np.quantile(logs, 0.5, method="nearest")) < 0.6]  # not creak or octave errors
        low, middle, high = np.percentile(usual, [25, 50, 75])
        return cls(float(middle), max(float(high - low), 0.01))


def track_pitch(samples: Samples) -> Samples:
    """Return the pitch in Hz of each frame of 16 kHz audio, or 0 where it is unvoiced. This is YIN, run twice.

    librosa's `yin` makes no voicing decision, and its `pyin` is far slower: see docs/cloning.md.
    """
    band = sosfiltfilt(butter(2, [LOWEST_HZ, 1200], "bandpass", fs=LISTEN_RATE, output="sos"), samples)
    difference, power = _normalised_difference(band)
    audible = power > np.percentile(power, 95) / 1000
    hertz = LISTEN_RATE / np.maximum(np.arange(difference.shape[1]), 1)
    is_dip = (difference < np.roll(difference, 1, axis=1)) & (difference <= np.roll(difference, -1, axis=1))
    dips = np.where(is_dip & (hertz <= HIGHEST_HZ) & audible[:, None], difference, np.inf)

    sure = dips < _SURELY_VOICED
    first_guesses = hertz[sure.argmax(axis=1)][sure.any(axis=1)]
    if len(first_guesses) < max(_MIN_VOICED_FRAMES, 0.05 * audible.sum()):
        return np.zeros(len(dips), np.float32)
    # The sure frames tell the speaker's range, which settles the octave of the doubtful ones.
    octaves_away = np.abs(np.log2(hertz / np.median(first_guesses)))
    lags = (dips + 0.25 * octaves_away**2 - 0.03 * np.log2(hertz)).argmin(axis=1)
    voiced = dips[np.arange(len(dips)), lags] < _MAYBE_VOICED
    return np.asarray(median_filter(np.where(voiced, hertz[lags], 0), 5), np.float32)


def _normalised_difference(samples: Samples) -> tuple[Samples, Samples]:
    """Return YIN's cumulative mean normalised difference at every lag, and the power, for each frame."""
    lags = LISTEN_RATE // LOWEST_HZ
    span = _WINDOW + lags
    frames = sliding_window_view(np.pad(samples, (span // 2, span - span // 2)), span)[::HOP]
    products = np.fft.irfft(np.fft.rfft(frames, 1024) * np.fft.rfft(frames[:, :_WINDOW], 1024).conj())[:, :lags]
    running = np.cumsum(np.pad(frames**2, ((0, 0), (1, 0))), axis=1)
    powers = running[:, _WINDOW:span] - running[:, :lags]
    differences = np.maximum(powers[:, :1] + powers - 2 * products, 1e-12)
    return differences * np.arange(1, lags + 1) / np.cumsum(differences, axis=1), powers[:, 0]


def shift_pitch(pitch: Samples, source: PitchRange, target: PitchRange) -> Samples:
    relative = np.maximum(pitch, 1) / np.exp(source.middle)
    stretch = np.clip(target.spread / source.spread, 0.6, 1.4)
    # Kokoro's pitch slides down to zero around a voiceless sound. Those slides are no melody, so are not stretched.
    exponent = np.interp(relative, [0.4, 0.65], [1, stretch])
    return np.where(pitch > 10, np.exp(target.middle) * relative**exponent, pitch).astype(np.float32)
