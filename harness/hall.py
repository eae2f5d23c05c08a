"""A visitor in a hall: seeded mixes of real speech, with babble and hesitations. All sound is at 16 kHz."""

import csv
from dataclasses import dataclass
from functools import cache

import numpy as np

from backend.media.audio import decode_audio
from harness.samples import EXAMPLES, RATE, shared, silence, speech

LEVEL = 0.06  # the visitor's RMS
_HOP = RATE // 100


@dataclass(frozen=True, eq=False)
class Said:
    speaker: str
    text: str
    samples: np.ndarray


@cache
def recordings():
    folder = shared("data/speech")
    with (folder / "transcripts.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [
        Said(row["speaker"], row["text"], levelled(decode_audio((folder / row["file"]).read_bytes(), 60)))
        for row in rows
    ]


def questions(for_tuning):
    """The clips of up to nine seconds, of every second speaker."""
    speakers = sorted({each.speaker for each in recordings()})[for_tuning::2]
    return [each for each in recordings() if each.speaker in speakers and len(each.samples) < 9 * RATE]


def levelled(samples):
    """Without the silence at its ends, and at the visitor's level."""
    loud = np.flatnonzero((levels := _levels(samples)) > levels.max() / 15)
    samples = samples[max(0, loud[0] - 3) * _HOP : (loud[-1] + 4) * _HOP]
    return samples * np.float32(LEVEL / samples.std())


def babble(rng, seconds, decibels_below, talkers=5, sources=None, without=None):
    """Several people who talk at once, none of whom is the speaker `without`."""
    sources = sources or [each.samples for each in recordings() if each.speaker != without]
    length, mix = round(seconds * RATE), silence(seconds)
    for _ in range(talkers):
        talk = np.concatenate([sources[at] for at in rng.permutation(len(sources))])
        mix += np.resize(np.roll(talk, -rng.integers(len(talk))), length)
    return mix * np.float32(LEVEL * 10 ** (-decibels_below / 20) / mix.std())


def crowd(seconds, decibels_below, seed=0):
    """Babble that is made of the project's own examples."""
    voices = [levelled(speech(file.name)) for file in sorted(EXAMPLES.glob("*.flac"))]
    return babble(np.random.default_rng(seed), seconds, decibels_below, sources=voices)


def hesitating(rng, samples, seconds=0.9):
    """With a pause at the quietest point near a random place, which is mostly between two words."""
    levels = np.convolve(_levels(samples), np.ones(4), "same")
    near = int(len(levels) * rng.uniform(0.35, 0.7))
    cut = (near - 20 + int(np.argmin(levels[near - 20 : near + 20]))) * _HOP
    return samples[:cut], silence(seconds), samples[cut:]


def _levels(samples):
    return samples[: len(samples) // _HOP * _HOP].reshape(-1, _HOP).std(axis=1)
