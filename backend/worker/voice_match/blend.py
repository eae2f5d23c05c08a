"""Mixes Kokoro's presets into the voice nearest to a speaker."""

import numpy as np
from scipy.optimize import nnls

from assets import ASSETS
from backend.media.audio import Samples
from backend.worker.voice_match.packs import PRESETS

_RIDGE = 0.3
# One preset whispers and one play-acts; those of other languages would bring a foreign rhythm.
_LENDS_RHYTHM = np.array([name[0] in "ab" and name not in ("af_nicole", "am_santa") for name in PRESETS])


class Blender:
    """The first half of a style vector sets the timbre and the second the rhythm. Each has its own shares."""

    def __init__(self, packs: Samples) -> None:
        self._halves = [np.ascontiguousarray(half) for half in np.split(packs, 2, axis=-1)]
        with np.load(ASSETS / "kokoro_presets.npz") as table:
            self._embeddings, self._log_pitches = table["embeddings"].astype(float), np.log(table["pitches"])

    def shares(self, embedding: Samples, log_pitch: float) -> Samples:
        return np.array([self._timbre_shares(embedding), self._rhythm_shares(embedding, log_pitch)], np.float32)

    def pack(self, shares: Samples) -> Samples:
        return np.hstack([np.tensordot(share, half, 1) for share, half in zip(shares, self._halves, strict=True)])

    def _timbre_shares(self, embedding: Samples) -> Samples:
        """Shares may be negative, to reach a voice that lies outside the presets."""
        average = self._embeddings.mean(axis=0)
        departures = self._embeddings - average
        likeness = departures @ departures.T + _RIDGE * np.eye(len(PRESETS))
        shares = np.linalg.solve(likeness, departures @ (embedding - average))
        return np.asarray(shares - shares.mean() + 1 / len(PRESETS))

    def _rhythm_shares(self, embedding: Samples, log_pitch: float) -> Samples:
        """Shares stay positive: a rhythm outside the presets' is not safe to say."""
        count = _LENDS_RHYTHM.sum()
        wishes = [  # each is (what the presets give, what is wanted)
            (self._embeddings[_LENDS_RHYTHM].T, embedding),
            (self._log_pitches[_LENDS_RHYTHM] - log_pitch, 0),
            (np.full(count, 10), 10),  # the shares add up to 1
            (_RIDGE * np.eye(count), np.zeros(count)),
        ]
        given, wanted = zip(*wishes, strict=True)
        shares = np.zeros(len(PRESETS), np.float32)
        shares[_LENDS_RHYTHM] = nnls(np.vstack(given), np.hstack(wanted))[0]
        return np.asarray(shares / shares.sum())
