"""Learns how a person's spectrum differs, sound by sound, from that of a twin: Kokoro saying the same words."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve
from scipy.ndimage import gaussian_filter1d

from backend.media.audio import Samples
from backend.worker.voice_match.alignment import warp
from backend.worker.voice_match.analysis import CEPSTRA, Frames

_SHAPE_CEPSTRA = 20  # enough to tell one sound from another
_NEIGHBOURS = {-4: 0.4, -2: 0.6, 0: 1.0, 2: 0.6, 4: 0.4}  # frames away, and weight
_ROUGH_RIDGE, _RIDGE = 1.5, 0.5
_LOUDNESS_SHARE = 0.75


@dataclass(frozen=True)
class Correction:
    """Kernel ridge regression from a frame of Kokoro's to the change in its cepstra."""

    twin_shape: Samples  # the mean and the scale of its cepstra
    log_pitch: Samples
    examples: Samples
    weights: Samples
    average: Samples
    centre: Samples  # of the corrected cepstra
    widening: Samples  # gives them the person's range around that centre

    def changes(self, frames: Frames) -> Samples:
        corrected = frames.cepstra + self.average + self.departures(frames)
        departures = self.centre + self.widening * (corrected - self.centre) - frames.cepstra - self.average
        departures[:, 0] *= _LOUDNESS_SHARE
        # Nothing was learned about pauses, so they get only the average change.
        presence = np.interp(gaussian_filter1d(frames.decibels, 1), [-50, -35], [0, 1])
        changes: Samples = self.average + presence[:, None] * departures
        changes[:, 0] -= self.average[0]  # the overall level is set later
        return changes

    def departures(self, frames: Frames) -> Samples:
        nearness = _kernel(_features(frames, self.twin_shape, self.log_pitch), self.examples)
        return np.asarray(gaussian_filter1d(nearness @ self.weights, 0.7, axis=0))


def learn_correction(person: Frames, twin: Frames, log_pitch: float) -> Correction:
    rough = _regress(person, twin, twin, log_pitch, _ROUGH_RIDGE)
    # Roughly corrected, the twin is more like the person, and so lines up better with them.
    closer = replace(twin, cepstra=twin.cepstra + rough.average + rough.departures(twin))
    fine = _regress(person, twin, closer, log_pitch, _RIDGE)
    corrected = (twin.cepstra + fine.average + fine.departures(twin))[twin.speaking]
    widening = np.clip(person.cepstra[person.speaking].std(axis=0) / corrected.std(axis=0), 0.8, 1.5)
    widening[0] = 1
    return replace(fine, centre=corrected.mean(axis=0), widening=widening)


def _regress(person: Frames, twin: Frames, aligned_by: Frames, log_pitch: float, ridge: float) -> Correction:
    theirs, ours = (_sounds(frames, _shape(frames))[frames.speaking] for frames in (person, aligned_by))
    distances = 1 - theirs @ ours.T
    rows, columns = warp(distances)
    trusted = distances[rows, columns] <= np.percentile(distances[rows, columns], 90)
    in_person, in_twin = np.flatnonzero(person.speaking)[rows[trusted]], np.flatnonzero(twin.speaking)[columns[trusted]]

    shape, pitch = _shape(twin), np.array(log_pitch, np.float32)
    examples = _features(twin, shape, pitch)[in_twin]
    wanted = person.cepstra[in_person] - twin.cepstra[in_twin]
    average = wanted.mean(axis=0)
    nearness = _kernel(examples, examples) + ridge * np.eye(len(examples), dtype=np.float32)
    weights = solve(nearness, wanted - average, assume_a="pos")
    return Correction(shape, pitch, examples, weights, average, average, np.ones(CEPSTRA, np.float32))


def _shape(frames: Frames) -> Samples:
    spoken = frames.cepstra[frames.speaking, :_SHAPE_CEPSTRA]
    return np.stack([spoken.mean(axis=0), spoken.std(axis=0) ** 0.6 + 1e-6])


def _sounds(frames: Frames, shape: Samples) -> Samples:
    """What is being said in each frame, with as little as possible of who says it."""
    mean, scale = shape
    plain = (frames.cepstra[:, :_SHAPE_CEPSTRA] - mean) / scale
    at = np.arange(len(plain))
    return _unit(np.hstack([weight * plain.take(at + away, 0, mode="clip") for away, weight in _NEIGHBOURS.items()]))


def _features(frames: Frames, shape: Samples, log_pitch: Samples) -> Samples:
    voiced = frames.pitch > 0
    melody = voiced * (np.log(frames.pitch.clip(1)) - log_pitch)
    manner = np.column_stack([np.ones(len(voiced)), voiced - 0.5, 3 * melody, frames.decibels / 20 + 0.7])
    return _unit(np.hstack([_sounds(frames, shape), 0.5 * _unit(manner)]))


def _kernel(features: Samples, examples: Samples) -> Samples:
    cosines = features @ examples.T
    return np.asarray(np.exp(2 * (cosines - 1)) + 0.5 * cosines)


def _unit(rows: Samples) -> Samples:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9), np.float32)
