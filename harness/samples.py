"""Media for tests: the project's own examples, things made from them, and the data beside the checkout."""

import io
from functools import cache
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from PIL import Image

from assets import ASSETS
from backend.media.audio import decode_audio

EXAMPLES = ASSETS / "examples"
SHARED = Path(__file__).resolve().parents[2] / "shared"
RATE = 16_000


def example(name):
    return EXAMPLES / name


def shared(name):
    """A file or folder of ../shared. The test is skipped where there is none."""
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"needs ../shared/{name}, which is not part of the project")
    return path


@cache
def speech(name="capital.flac"):
    """The 16 kHz samples of a spoken example."""
    samples, _ = soundfile.read(example(name), dtype="float32")
    samples.flags.writeable = False  # every test gets the same array
    return samples


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def noise(seconds, level=0.1):
    return np.random.default_rng(0).normal(0, level, round(seconds * RATE)).astype(np.float32)


def wav_bytes(samples, rate=RATE, subtype="PCM_16"):
    """A WAV file. Several channels are the columns of `samples`."""
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format="WAV")
    return file.getvalue()


def encoded(samples, container, codec, rate=48_000, **options):
    """16 kHz mono samples in any of FFmpeg's formats, with no ffmpeg program needed."""
    file = io.BytesIO()
    with av.open(file, "w", container, options=options) as output:
        stream = output.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.array(samples[None], np.float32), "fltp", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return file.getvalue()


def picture(name="house.png"):
    with Image.open(example(name)) as opened:
        return opened.convert("RGB")


def picture_bytes(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def sound_likeness(heard, original):
    """1 when `heard` holds the original, at any level and place; under 0.5 for other speech."""
    size = len(heard) + len(original)
    overlaps = np.fft.irfft(np.fft.rfft(heard, size) * np.fft.rfft(original, size).conj(), size)
    return float(np.abs(overlaps).max() / (np.linalg.norm(heard) * np.linalg.norm(original)))


def picture_difference(seen, original):
    """The mean difference in brightness, from 0 to 255, with both at one small size."""
    first, second = (np.asarray(image.convert("L").resize((64, 64)), float) for image in (seen, original))
    return float(np.abs(first - second).mean())


def as_seen(decoded):
    """A decoded Picture, as an engine opens it."""
    return Image.open(io.BytesIO(decoded.jpeg))


def median_pitch(audio_file):
    """In hertz, by autocorrelation over the loudest frames."""
    samples = decode_audio(audio_file, 600)
    frames = samples[: len(samples) // 800 * 800].reshape(-1, 800)
    frames = frames[np.argsort(frames.std(axis=1))[-len(frames) // 3 :]]
    echoes = np.fft.irfft(np.abs(np.fft.rfft(frames, 1600)) ** 2)
    return float(np.median(RATE / (45 + echoes[:, 45:260].argmax(axis=1))))


def music(seed, seconds=8):
    """A tune over chords. Some have a vibrato and a voice's formants, which is what fools a voice detector."""
    dice, notes = np.random.default_rng(seed), []
    beat, root, formants = dice.uniform(0.2, 0.7), dice.uniform(100, 300), dice.uniform([400, 1000], [900, 2400])
    vibrato, decay, chord = dice.choice([0, 0.02]), dice.choice([0.5, 5]), dice.choice([0, 0.4])
    time = np.arange(int(beat * RATE)) / RATE
    for _ in range(int(seconds / beat)):
        pitch = root * 2 ** (dice.choice([0, 2, 4, 7, 9, 12]) / 12)
        phase = 2 * np.pi * np.cumsum(pitch * (1 + vibrato * np.sin(2 * np.pi * 5.5 * time))) / RATE
        weights = [1 / n + seed % 2 * np.exp(-(((n * pitch - formants) / 150) ** 2)).sum() for n in range(1, 13)]
        note = sum(weight * np.sin(n * phase) for n, weight in enumerate(weights, 1))
        note += chord * sum(np.sin(2 * np.pi * root * ratio * time) for ratio in (0.5, 0.75, 1.25))
        notes.append(note * np.exp(-decay * time) * np.minimum(1, np.minimum(time, beat - time) / 0.03))
    return (0.5 * (samples := np.concatenate(notes)) / np.abs(samples).max()).astype(np.float32)
