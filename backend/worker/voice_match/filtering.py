"""Applies a correction as a filter that changes with time. Kokoro's phase stays, so no vocoder dulls the sound."""

import numpy as np
from scipy.signal import istft, stft

from backend.media.audio import LISTEN_RATE, SPEAK_RATE, Samples
from backend.worker.voice_match.analysis import log_power_at
from backend.worker.voice_match.pitch import HOP

_WINDOW, _STEP = 720, 120
_TRANSFORM = {"fs": SPEAK_RATE, "nperseg": _WINDOW, "noverlap": _WINDOW - _STEP, "nfft": 1024}
_LOG_POWER_RANGE = (-7, 5.5)
_HIGHEST_TRUSTED_HZ = 7300  # above it, the analysis sees mostly the resampler's roll-off


def filtered(sound: Samples, changes: Samples) -> Samples:
    hertz, seconds, spectra = stft(sound, **_TRANSFORM)
    places = seconds * LISTEN_RATE / HOP
    at_each_step = np.column_stack([np.interp(places, np.arange(len(changes)), track) for track in changes.T])
    gains = log_power_at(hertz.clip(max=_HIGHEST_TRUSTED_HZ), at_each_step).clip(*_LOG_POWER_RANGE)
    # The analysis says nothing of the treble, so that is never raised more than the voice as a whole.
    excess = (gains - np.median(gains[:, hertz < 4000], axis=1, keepdims=True)).clip(0)
    gains -= excess * np.interp(hertz, [8000, 8500], [0, 1])
    return np.asarray(istft(spectra * np.exp(gains.T / 2), **_TRANSFORM)[1][: len(sound)], np.float32)
