"""Mixes Kokoro's presets into the voice nearest to a speaker."""

import numpy as np
from scipy.optimize import nnls

from assets import ASSETS
from backend.media.audio import Samples
from backend.worker.voice_match.packs import PRESETS

_RIDGE = 0.3
# Exclude from the rhythm blend a whispering preset, a theatrical one, and those of other languages.
_LENDS_RHYTHM = np.array([name[0] in "ab" and name not in ("af_nicole", "am_santa") for name in PRESETS])


class Blender:
    """Blends style vectors. Their first half sets timbre and their second rhythm; each has its own weights."""

    def __init__(self, packs: Samples) -> None:
        self._halves = [np.ascontiguousarray(half) for half in np.split(packs, 2, axis=-1)]
        with np.load(ASSETS / "kokoro_presets.npz") as table:
            self._embeddings, self._log_pitches = table["embeddings"].astype(float), np.log(table["pitches"])

    def weights(self, embedding: Samples, log_pitch: float) -> Samples:
        return np.array([self._timbre_weights(embedding), self._rhythm_weights(embedding, log_pitch)], np.float32)

    def pack(self, weights: Samples) -> Samples:
        return np.hstack([np.tensordot(weight, half, 1) for weight, half in zip(weights, self._halves, strict=True)])

    def native(self, language: str, log_pitch: float) -> tuple[Samples, float]:
        """Return the pack of a language's preset that is nearest in pitch, and its own log pitch."""
        natives = [at for at, name in enumerate(PRESETS) if name[0] == language[0] and "santa" not in name]
        nearest = min(natives, key=lambda at: abs(self._log_pitches[at] - log_pitch))
        return np.hstack([half[nearest] for half in self._halves]), float(self._log_pitches[nearest])

    def _timbre_weights(self, embedding: Samples) -> Samples:
        """Fit by ridge regression. Weights may be negative, to reach a voice that lies outside the presets."""
        average = self._embeddings.mean(axis=0)
        centred = self._embeddings - average
        gram = centred @ centred.T + _RIDGE * np.eye(len(PRESETS))
        weights = np.linalg.solve(gram, centred @ (embedding - average))
        return np.asarray(weights - weights.mean() + 1 / len(PRESETS))

    def _rhythm_weights(self, embedding: Samples, log_pitch: float) -> Samples:
        """Fit by non-negative least squares, because an extrapolated rhythm is unreliable."""
        count = _LENDS_RHYTHM.sum()
        equations = [  # each is (what the presets give, what is wanted)
            (self._embeddings[_LENDS_RHYTHM].T, embedding),
            (self._log_pitches[_LENDS_RHYTHM] - log_pitch, 0),
            (np.full(count, 10), 10),  # the weights add up to 1
            (_RIDGE * np.eye(count), np.zeros(count)),
        ]
        given, wanted = zip(*equations, strict=True)
        weights = np.zeros(len(PRESETS), np.float32)
        weights[_LENDS_RHYTHM] = nnls(np.vstack(given), np.hstack(wanted))[0]
        return np.asarray(weights / weights.sum())
