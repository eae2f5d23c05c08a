"""Puts Resemble AI's Perth watermark into cloned speech as it streams, and looks for it in a recording.

Perth's own package needs torch, and marks only whole files. So its networks run here on ONNX Runtime. They work on
the spectrum below 2 kHz, in frames of 64 ms every 10 ms, which needs no resampling from 24 kHz.
"""

import subprocess
import threading
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from backend.engines.process import our_module
from backend.errors import BoothError, SetupError
from backend.helper.client import helper
from backend.hub.files import load_derived
from backend.media.audio import Samples
from backend.media.output import from_pcm, to_pcm

Floats = NDArray[np.float32]

_WINDOW, _HOP, _BINS = 1536, 240, 128
_HANN = np.hanning(_WINDOW + 1)[:-1].astype(np.float32)
_GAIN = 2048 / _WINDOW  # Perth's frames are at 32 kHz
_FLOOR_DB, _RANGE_DB = -180, 195
_CONTEXT, _FADE, _BLOCK = 20 * _HOP, 48, 2000 * _HOP  # samples
_LOADING = threading.Lock()


class Watermarker:
    """Marks one clause's 16-bit PCM, a piece at a time. No piece waits for the next."""

    def __init__(self) -> None:
        self._before, self._odd_byte = np.zeros(0, np.float32), b""

    def mark(self, pcm: bytes) -> bytes:
        pcm = self._odd_byte + pcm
        pcm, self._odd_byte = pcm[: len(pcm) // 2 * 2], pcm[len(pcm) // 2 * 2 :]
        samples = from_pcm(pcm)
        return b"".join(to_pcm(self._marked(samples[at : at + _BLOCK])) for at in range(0, len(samples), _BLOCK))

    async def mark_in_the_helper(self, pcm: bytes) -> bytes:
        marked, after = await helper.run(_mark, self, pcm)
        vars(self).update(vars(after))
        return marked

    def _marked(self, samples: Samples) -> Samples:
        whole = np.concatenate([self._before, samples])
        self._before, spectrum = whole[-_CONTEXT:], _spectrum(whole)
        change = 10 ** (_run("encoder.layers", _levels(spectrum)) * _RANGE_DB / 20) - 1
        frames = np.fft.irfft(spectrum * change.T, _WINDOW) * _HANN
        added = np.zeros(len(frames) * _HOP + _WINDOW, np.float32)
        for at, frame in enumerate(frames):
            added[at * _HOP : at * _HOP + _WINDOW] += frame
        added = added[_WINDOW // 2 :][len(whole) - len(samples) : len(whole)] * _HOP / (_HANN**2).sum()
        from_an_end = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1])
        return np.asarray(samples + added * np.minimum(1, from_an_end / _FADE), np.float32)  # so that no join clicks


def _mark(watermarker: Watermarker, pcm: bytes) -> tuple[bytes, Watermarker]:
    return watermarker.mark(pcm), watermarker


def watermark_score(samples: Samples) -> float:
    """Returns about 1 for 24 kHz speech that has the watermark, and about 0 for any other."""
    levels = _levels(_spectrum(samples))
    levels = levels[:, levels.mean(axis=0) > 0.05]  # without digital silence
    if levels.shape[1] < 2:
        return 0
    results = []
    for network, stretch in (("slow", 1.25), ("normal", 1), ("fast", 0.75)):
        places = np.linspace(0, levels.shape[1] - 1, int(levels.shape[1] * stretch))
        stretched = np.array([np.interp(places, np.arange(len(row)), row) for row in levels], np.float32)
        results.append(_run(f"decoder.{network}_layers", stretched).mean(axis=1))
    attention, scores = np.array(results).T
    weights = np.exp(attention - attention.max())
    return float(np.clip((weights * scores).sum() / weights.sum(), 0, 1))


def load_watermarker() -> None:
    _run("encoder.layers", np.zeros((_BINS, 1), np.float32))


def _spectrum(samples: Samples) -> NDArray[np.complex64]:
    padded = np.pad(samples, _WINDOW // 2, "reflect" if len(samples) > 1 else "constant")
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::_HOP]
    return np.asarray(np.fft.rfft(frames * _HANN)[:, :_BINS])


def _levels(spectrum: NDArray[np.complex64]) -> Floats:
    decibels = 20 * np.log10(np.maximum(np.abs(spectrum.T) * _GAIN, 10 ** (_FLOOR_DB / 20)))
    return np.asarray((decibels - _FLOOR_DB) / _RANGE_DB, np.float32)


def _run(network: str, levels: Floats) -> Floats:
    with _LOADING:
        session = _session(network)
    return np.asarray(session.run(None, {"input": levels[None]})[0][0])


@cache
def _session(network: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    try:
        return load_derived(
            "perth-250000", _convert, lambda folder: onnxruntime.InferenceSession(folder / f"{network}.onnx", options)
        )
    except SetupError as error:
        raise BoothError("The watermark cannot be loaded, so no cloned voice can speak.", advice=str(error)) from error


def _convert(folder: Path) -> None:
    command = our_module("backend.worker.convert_watermark", str(folder))
    run = subprocess.run(command.arguments, env=command.variables(), capture_output=True, text=True, check=False)
    if run.returncode:
        raise SetupError(f"Perth's model could not be converted: {run.stderr.strip().rpartition(chr(10))[2]}")
