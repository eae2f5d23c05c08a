"""The intent classifier: detects small talk, and questions about the assistant itself.

A 23 MB sentence encoder runs in this process, as the VAD does, so that it works on every profile. Kernel
ridge regression on the examples in assets/intents.toml gives each intent a score.
"""

import hashlib
import re
import tomllib
from dataclasses import dataclass
from functools import cache

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from assets import ASSETS
from backend.hub.files import fetch, load_derived

ORDINARY = ("product", "picture", "other")
_MODEL, _REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
_WEIGHTS = "onnx/model_quantized.onnx"
_SHARPNESS, _RIDGE = 1.5, 0.05
_INTENT_BIAS = 0.05  # favours the special intents over the ORDINARY ones
_SURE_LEAD = 0.3
_ENDINGS = ("##s", "##es", "##ed", "##d", "##ing", "##er", "##ly")
_MIN_SIMILARITY = 0.42  # far from every example, the scores mean nothing


@dataclass(frozen=True)
class Intent:
    name: str  # a key of assets/intents.toml
    lead: float = 0  # its margin over the runner-up, from 0 to about 1

    @property
    def is_sure(self) -> bool:
        return self.lead > _SURE_LEAD


class _Regression:
    def __init__(self, examples: NDArray[np.float32], labels: NDArray[np.str_]) -> None:
        self._examples, self._names = examples, list(dict.fromkeys(map(str, labels)))
        gram = _kernel(examples @ examples.T) + _RIDGE * np.eye(len(examples))
        self._weights = np.linalg.solve(gram, (labels[:, None] == np.array(self._names)).astype(float))

    def scores(self, vector: NDArray[np.float32]) -> tuple[dict[str, float], float]:
        """Return each label's score, and the cosine similarity of the nearest example."""
        cosines = np.einsum("ed,d->e", self._examples, vector)  # not BLAS, whose threads spin
        scores = np.einsum("e,en->n", _kernel(cosines), self._weights).tolist()
        return dict(zip(self._names, scores, strict=True)), float(cosines.max())


class IntentClassifier:
    def __init__(self) -> None:
        folder = fetch(_MODEL, [_WEIGHTS, "tokenizer.json"], lambda *_: None, revision=_REVISION)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        self._encoder = onnxruntime.InferenceSession(folder / _WEIGHTS, options, ["CPUExecutionProvider"])
        source = (ASSETS / "intents.toml").read_text("utf-8")
        groups = tomllib.loads(source)
        examples = [(name, text) for name, group in groups.items() for text in re.split(r"[|\n]", group.strip())]
        vectors = load_derived(
            f"intents-{hashlib.sha256((_REVISION + source).encode()).hexdigest()[:16]}",
            lambda target: np.save(target / "vectors.npy", [self._embed(text) for _, text in examples]),
            lambda cached: np.load(cached / "vectors.npy"),
        )
        names = np.array([name for name, _ in examples])
        is_detail = names == "picture_details"
        names[is_detail] = "picture"
        is_ordinary = np.isin(names, ORDINARY)
        self._any = _Regression(vectors[~is_detail], names[~is_detail])
        self._ordinary = _Regression(vectors[is_ordinary], names[is_ordinary])

    def classify(self, sentence: str) -> Intent:
        scores, similarity = self._any.scores(vector := self._embed(sentence))
        ordinary = sum(scores.pop(name) for name in ORDINARY)
        best = max(scores, key=scores.__getitem__)
        if (lead := scores[best] + _INTENT_BIAS - ordinary) > 0 and similarity >= _MIN_SIMILARITY:
            return Intent(best, lead)
        scores, _ = self._ordinary.scores(vector)
        second, best = sorted(scores, key=scores.__getitem__)[-2:]
        return Intent(best, scores[best] - scores[second])

    def knows(self, word: str) -> bool:
        """Whether a word is one of the encoder's 20,000 or so English words, perhaps with a suffix."""
        _, *endings = self._tokenizer.encode(word, add_special_tokens=False).tokens or [""]
        return all(piece in _ENDINGS or not piece.startswith("##") for piece in endings)

    def _embed(self, sentence: str) -> NDArray[np.float32]:
        """Embed a sentence without its final punctuation, in which typed and transcribed questions differ."""
        ids = np.array([self._tokenizer.encode(sentence.replace("’", "'").strip(" .!?")).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean: NDArray[np.float32] = self._encoder.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)


def _kernel(cosines: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.exp(_SHARPNESS * (cosines - 1)))


@cache
def intent_classifier() -> IntentClassifier:
    return IntentClassifier()
