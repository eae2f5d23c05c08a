"""Mixes the talk of a hall into a clip. benchmarks/make_examples.py makes that talk from the preset voices."""

from functools import cache

import numpy as np

from assets import ASSETS
from backend.media.audio import Samples, decode_audio
from backend.media.clip import Clip
from backend.media.vad import FRAME, SPEECH_CHANCE


def with_babble(clip: Clip, decibels_down: float) -> Samples:
    """Returns a clip with babble so many decibels below its speech. A clip always gets the same stretch of babble."""
    is_speech = np.repeat(clip.chances > SPEECH_CHANCE, FRAME)[: len(clip.samples)]
    babble = np.resize(np.roll(_babble(), -7 * len(clip.samples)), len(clip.samples))
    gain = _level(clip.samples[: len(is_speech)][is_speech]) / _level(babble) * 10 ** (-decibels_down / 20)
    return clip.samples + np.float32(gain) * babble


def _level(samples: Samples) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))


@cache
def _babble() -> Samples:
    return decode_audio((ASSETS / "examples" / "babble.opus").read_bytes(), 60)
