"""Voice activity detection, with Silero VAD."""

from functools import cache
from importlib.metadata import distribution

import numpy as np
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view

from backend.media.audio import LISTEN_RATE, Samples

FRAME = 512
FRAME_SECONDS = FRAME / LISTEN_RATE
SPEECH_CHANCE = 0.25  # a frame above this may hold speech
_CONTEXT = 64
_BLOCK_FRAMES = 512
_LEVEL_FRAMES = 48
_MOST_GAIN = 2000


@cache
def _model() -> onnxruntime.InferenceSession:
    # Importing silero_vad would import torch, so only its model file is used.
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


class VoiceDetector:
    """Gives the speech probability of each frame of one stream of 16 kHz audio."""

    def __init__(self) -> None:
        self._hidden = self._cell = np.zeros((1, 1, 128), np.float32)
        self._context = np.zeros((1, _CONTEXT), np.float32)

    def chances(self, frames: Samples) -> Samples:
        contexts = np.concatenate([self._context, frames[:-1, -_CONTEXT:]])
        self._context = frames[-1:, -_CONTEXT:].copy()
        inputs = {"input": np.hstack([contexts, frames]), "h": self._hidden, "c": self._cell}
        chances, self._hidden, self._cell = _model().run(["speech_probs", "hn", "cn"], inputs)
        return np.ravel(chances)


def speech_chances(samples: Samples) -> Samples:
    """Return the speech probability of each frame of a whole clip."""
    frames = np.pad(samples, (0, -len(samples) % FRAME)).reshape(-1, FRAME)
    # Real speech comes at any level, so each stretch is brought up to the one that the detector expects.
    peaks = np.maximum(frames.max(axis=1), -frames.min(axis=1))
    nearby_peak = sliding_window_view(np.pad(peaks, _LEVEL_FRAMES), 2 * _LEVEL_FRAMES + 1).max(axis=1)
    frames *= (0.5 / np.maximum(nearby_peak, 0.5 / _MOST_GAIN))[:, None]
    detector = VoiceDetector()
    blocks = range(0, len(frames), _BLOCK_FRAMES)
    return np.concatenate([detector.chances(frames[at : at + _BLOCK_FRAMES]) for at in blocks])


def speech_spans(chances: Samples) -> list[tuple[int, int]]:
    """Runs of frames that hold speech, as (first, past the last)."""
    edges = np.flatnonzero(np.diff(chances > SPEECH_CHANCE, prepend=False, append=False)).tolist()
    runs = zip(edges[::2], edges[1::2], strict=True)
    # A cough or a click scores high for a frame or two; a word does for longer.
    return [(start, end) for start, end in runs if (chances[start:end] > 0.5).sum() >= 3]
