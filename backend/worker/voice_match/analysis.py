"""Extracts mel cepstra of the spectral envelope, pitch and level, for each 10 ms frame of speech."""

from dataclasses import dataclass

import librosa
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import dct, irfft, rfft

from backend.media.audio import LISTEN_RATE, Samples
from backend.worker.voice_match.pitch import HIGHEST_HZ, HOP, LOWEST_HZ

CEPSTRA = 40
_FFT, _BANDS = 1024, 80
_VOICELESS_HZ = 300  # sets the window where there is no pitch to set it
_BAND_HERTZ = librosa.mel_frequencies(_BANDS, fmax=LISTEN_RATE / 2, htk=True)
_BANDS_OF_CEPSTRA = dct(np.eye(_BANDS), norm="ortho").T[:CEPSTRA]


@dataclass(frozen=True)
class Frames:
    cepstra: Samples
    pitch: Samples
    decibels: Samples  # 0 for loud speech

    @property
    def speaking(self) -> NDArray[np.bool_]:
        above_noise = np.percentile(self.decibels, 5) + 8
        return np.asarray(self.decibels > np.clip(above_noise, -35, -18))


def analyse(samples: Samples, pitch: Samples) -> Frames:
    """Analyse 16 kHz audio of normalised loudness, given the pitch of each frame."""
    envelope = _log_envelope(samples, np.where(pitch > 0, pitch.clip(LOWEST_HZ, HIGHEST_HZ), _VOICELESS_HZ))
    weights = _band_weights(np.fft.rfftfreq(_FFT, 1 / LISTEN_RATE))
    cepstra = envelope @ (weights.T / weights.sum(axis=1)) @ _BANDS_OF_CEPSTRA.T
    decibels = 10 * np.log10(np.exp(envelope).sum(axis=1))
    return Frames(cepstra.astype(np.float32), pitch, decibels - np.percentile(decibels, 95))


def log_power_at(hertz: Samples, cepstra: Samples) -> Samples:
    return np.asarray(cepstra @ _BANDS_OF_CEPSTRA @ _band_weights(hertz), np.float32)


def _band_weights(hertz: NDArray[np.floating]) -> Samples:
    """Weights that interpolate the mel bands at any frequencies. librosa's filters cover only an FFT's bins."""
    return np.array([np.interp(hertz, _BAND_HERTZ, band) for band in np.eye(_BANDS)], np.float32)


def _log_envelope(samples: Samples, pitch: Samples) -> Samples:
    """Morise's CheapTrick: a window of three periods, then smoothing that cancels the harmonics."""
    frames = sliding_window_view(np.pad(samples, _FFT // 2), _FFT)[::HOP]
    offsets = np.arange(_FFT, dtype=np.float32) - _FFT // 2
    periods = offsets * (pitch[:, None] / LISTEN_RATE).astype(np.float32)
    window = np.where(np.abs(periods) < 1.5, np.cos(np.pi * periods / 3) ** 2, 0)
    window /= np.linalg.norm(window, axis=1, keepdims=True)
    offset = (frames * window).sum(axis=1, keepdims=True) / window.sum(axis=1, keepdims=True)
    power = np.abs(rfft((frames - offset) * window)).astype(np.float64) ** 2

    # Nothing sounds below the first harmonic. Mirroring fills that hole, so that the pitch leaves no mark there.
    mirrored = np.rint(pitch[:, None] * _FFT / LISTEN_RATE).astype(int) - np.arange(power.shape[1])
    power += np.where(mirrored >= 0, np.take_along_axis(power, mirrored.clip(0), axis=1), 0)

    lags = np.fft.ifftshift(periods, axes=1).astype(np.float64)
    smooth = rfft(irfft(power) * np.sinc(2 * lags / 3)).real.clip(0) + 1e-8
    lifter = np.sinc(lags) * (1.3 - 0.3 * np.cos(2 * np.pi * lags))
    return np.asarray(rfft(irfft(np.log(smooth)) * lifter).real, np.float32)
