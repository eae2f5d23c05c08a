"""A few-shot text classifier: kernel ridge regression over a sentence's embedding and its words."""

import hashlib
import re
import zlib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from backend.helper.encoder import embed_sentence
from backend.hub.bert import MULTILINGUAL_ENCODER, Vector
from backend.hub.files import load_derived

# An embedding hardly tells "my name" from "your name", or "I am" from "I am not". The words do.
_SHARE_OF_WORDS, _WORD_BUCKETS = 0.3, 1024
_SHARPNESS, _RIDGE = 2.0, 0.05


class Classifier:
    def __init__(self, examples: Sequence[tuple[str, str]], optional: str = "") -> None:
        """Learns from (label, sentence) pairs. The `optional` label can be ruled out for a sentence."""
        self._labels = list(dict.fromkeys(label for label, _ in examples))
        labels = np.array([label for label, _ in examples])

        def fit(folder: Path) -> None:
            features = np.array([self._features(sentence) for _, sentence in examples])
            gram = _kernel(features @ features.T) + _RIDGE * np.eye(len(features))
            weights = np.zeros((2, len(features), len(self._labels)), np.float32)
            for at, used in enumerate([np.flatnonzero(labels != optional), np.arange(len(labels))]):
                weights[at, used] = np.linalg.solve(gram[np.ix_(used, used)], labels[used, None] == self._labels)
            np.savez(folder / "fit.npz", features=features, weights=weights)

        recipe = (MULTILINGUAL_ENCODER.revision, _SHARE_OF_WORDS, _WORD_BUCKETS, _SHARPNESS, _RIDGE, examples, optional)
        name = f"classifier-{hashlib.sha256(ascii(recipe).encode()).hexdigest()[:16]}"
        embed_sentence("")  # loads the encoder now, which a cached fit would leave to the first question
        self._fit = load_derived(name, fit, lambda folder: dict(np.load(folder / "fit.npz")))

    def scores(self, sentence: str, with_optional: bool = False) -> dict[str, float]:
        """Returns each label's score, from about 0 to 1. Together they come to about 1."""
        cosines = np.einsum("ed,d->e", self._fit["features"], self._features(sentence))  # not BLAS, whose threads spin
        scores = np.einsum("e,en->n", _kernel(cosines), self._fit["weights"][int(with_optional)])
        return dict(zip(self._labels, scores.tolist(), strict=True))

    def _features(self, sentence: str) -> Vector:
        words, hashed = re.findall(r"\w+", sentence.lower()), np.zeros(_WORD_BUCKETS, np.float32)
        for gram in {*words, *map(" ".join, pairwise(["^", *words, "$"]))}:
            sign, bucket = divmod(zlib.crc32(gram.encode()) % (2 * _WORD_BUCKETS), _WORD_BUCKETS)
            hashed[bucket] += 2 * sign - 1
        hashed *= _SHARE_OF_WORDS**0.5 / max(float(np.linalg.norm(hashed)), 1)
        return np.concatenate([embed_sentence(sentence) * (1 - _SHARE_OF_WORDS) ** 0.5, hashed])


def _kernel(cosines: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.exp(_SHARPNESS * (cosines - 1)))
