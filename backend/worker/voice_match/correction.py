"""Learns the spectral difference, frame by frame, between a recording and Kokoro saying the same words."""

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

    twin_shape: Samples  # the mean and scale of Kokoro's cepstra; saved fits use these fields' names
    log_pitch: Samples
    examples: Samples
    weights: Samples
    average: Samples
    centre: Samples  # of the corrected cepstra
    widening: Samples  # scales their spread around that centre to match the reference's

    def changes(self, frames: Frames) -> Samples:
        corrected = frames.cepstra + self.average + self.residuals(frames)
        residuals = self.centre + self.widening * (corrected - self.centre) - frames.cepstra - self.average
        residuals[:, 0] *= _LOUDNESS_SHARE
        # Nothing was learned about pauses, so they get only the average change.
        presence = np.interp(gaussian_filter1d(frames.decibels, 1), [-50, -35], [0, 1])
        changes: Samples = self.average + presence[:, None] * residuals
        changes[:, 0] -= self.average[0]  # the overall level is set later
        return changes

    def residuals(self, frames: Frames) -> Samples:
        similarity = _kernel(_features(frames, self.twin_shape, self.log_pitch), self.examples)
        return np.asarray(gaussian_filter1d(similarity @ self.weights, 0.7, axis=0))


def learn_correction(reference: Frames, synthetic: Frames, log_pitch: float) -> Correction:
    rough = _regress(reference, synthetic, synthetic, log_pitch, _ROUGH_RIDGE)
    # After a rough correction, the synthetic speech aligns better with the reference.
    closer = replace(synthetic, cepstra=synthetic.cepstra + rough.average + rough.residuals(synthetic))
    fine = _regress(reference, synthetic, closer, log_pitch, _RIDGE)
    corrected = (synthetic.cepstra + fine.average + fine.residuals(synthetic))[synthetic.speaking]
    widening = np.clip(reference.cepstra[reference.speaking].std(axis=0) / corrected.std(axis=0), 0.8, 1.5)
    widening[0] = 1
    return replace(fine, centre=corrected.mean(axis=0), widening=widening)


def _regress(reference: Frames, synthetic: Frames, aligned_by: Frames, log_pitch: float, ridge: float) -> Correction:
    theirs, ours = (
        _phonetic_features(frames, _mean_and_scale(frames))[frames.speaking] for frames in (reference, aligned_by)
    )
    distances = 1 - theirs @ ours.T
    rows, columns = warp(distances)
    trusted = distances[rows, columns] <= np.percentile(distances[rows, columns], 90)
    in_reference, in_synthetic = (
        np.flatnonzero(reference.speaking)[rows[trusted]],
        np.flatnonzero(synthetic.speaking)[columns[trusted]],
    )

    stats, pitch = _mean_and_scale(synthetic), np.array(log_pitch, np.float32)
    examples = _features(synthetic, stats, pitch)[in_synthetic]
    wanted = reference.cepstra[in_reference] - synthetic.cepstra[in_synthetic]
    average = wanted.mean(axis=0)
    gram = _kernel(examples, examples) + ridge * np.eye(len(examples), dtype=np.float32)
    weights = solve(gram, wanted - average, assume_a="pos")
    return Correction(stats, pitch, examples, weights, average, average, np.ones(CEPSTRA, np.float32))


def _mean_and_scale(frames: Frames) -> Samples:
    spoken = frames.cepstra[frames.speaking, :_SHAPE_CEPSTRA]
    return np.stack([spoken.mean(axis=0), spoken.std(axis=0) ** 0.6 + 1e-6])


def _phonetic_features(frames: Frames, stats: Samples) -> Samples:
    """Speaker-normalised cepstra, stacked with those of neighbouring frames, as unit vectors."""
    mean, scale = stats
    plain = (frames.cepstra[:, :_SHAPE_CEPSTRA] - mean) / scale
    at = np.arange(len(plain))
    return _unit(np.hstack([weight * plain.take(at + away, 0, mode="clip") for away, weight in _NEIGHBOURS.items()]))


def _features(frames: Frames, stats: Samples, log_pitch: Samples) -> Samples:
    voiced = frames.pitch > 0
    melody = voiced * (np.log(frames.pitch.clip(1)) - log_pitch)
    manner = np.column_stack([np.ones(len(voiced)), voiced - 0.5, 3 * melody, frames.decibels / 20 + 0.7])
    return _unit(np.hstack([_phonetic_features(frames, stats), 0.5 * _unit(manner)]))


def _kernel(features: Samples, examples: Samples) -> Samples:
    cosines = features @ examples.T
    return np.asarray(np.exp(2 * (cosines - 1)) + 0.5 * cosines)


def _unit(rows: Samples) -> Samples:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9), np.float32)
