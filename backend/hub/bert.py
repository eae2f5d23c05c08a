"""Runs small BERT and DeBERTa-v3 models, as embedders or as cross-encoders, on ONNX Runtime in 8 bits.

Only the layers are loaded. The table of word pieces is up to four fifths of a checkpoint, and stays on disk.
"""

import json
import math
from typing import NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from backend.hub.bert_graph import MAX_DISTANCE, write_graph
from backend.hub.files import Report, fetch, load_derived

Vector = NDArray[np.float32]

_WEIGHTS, _PIECES, _TOKENIZER = "model.safetensors", "sentencepiece.bpe.model", "tokenizer.json"
_START, _END, _UNKNOWN = 0, 2, 3  # XLM-R's


class BertModel(NamedTuple):
    name: str
    revision: str
    is_multilingual: bool = False  # it has XLM-R's pieces, which take 250 MB as a tokenizer.json


MULTILINGUAL_ENCODER = BertModel(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42", True
)


class Bert:
    """Each text runs by itself, so that its result depends on no other."""

    def __init__(self, model: BertModel, max_pieces: int, report: Report = lambda *_: None, threads: int = 1) -> None:
        vocabulary = _PIECES if model.is_multilingual else _TOKENIZER
        folder = fetch(model.name, [_WEIGHTS, vocabulary, "config.json"], report, revision=model.revision)
        config, self._weights = json.loads((folder / "config.json").read_bytes()), folder / _WEIGHTS
        self._max_pieces = max_pieces
        self._pieces = SentencePieceProcessor(str(folder / _PIECES)) if model.is_multilingual else None
        self._tokenizer = None if self._pieces else Tokenizer.from_file(str(folder / _TOKENIZER))
        if self._tokenizer:
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(max_pieces)
        with safe_open(self._weights, "numpy") as weights:
            names = weights.keys()
            self._prefix = next(name for name in names if "word_embeddings" in name).partition("embeddings")[0]
            small = ("pooler", "classifier", "position_embeddings", "token_type_embeddings")
            self._small = {
                name.removeprefix(self._prefix): weights.get_tensor(name).astype(np.float32)
                for name in names
                if any(part in name for part in small)
            }
        self._heads, self._is_deberta = config["num_attention_heads"], bool(config.get("relative_attention"))
        assert max_pieces <= MAX_DISTANCE + 1 or not self._is_deberta
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = threads, False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._layers = load_derived(
            f"bert-{model.revision[:16]}",
            lambda target: write_graph(self._weights, self._prefix, config, target / "layers.onnx"),
            lambda built: onnxruntime.InferenceSession(built / "layers.onnx", options, ["CPUExecutionProvider"]),
        )

    def embed(self, text: str, max_pieces: int | None = None) -> Vector:
        """Returns a unit vector: the mean of its pieces."""
        ids, segments = self._encode(text, None)
        if max_pieces and len(ids) > max_pieces:
            ids, segments = [*ids[: max_pieces - 1], ids[-1]], segments[:max_pieces]
        mean: Vector = self._run(ids, segments).mean(axis=0)
        return mean / np.linalg.norm(mean)

    def score(self, question: str, text: str) -> float:
        """Returns a reranker's logit."""
        return float(self.logits(question, text)[0])

    def logits(self, question: str, text: str) -> Vector:
        pooled = self._linear("pooler.dense", self._run(*self._encode(question, text))[0])
        pooled = pooled * (1 + np.vectorize(math.erf)(pooled / 2**0.5)) / 2 if self._is_deberta else np.tanh(pooled)
        return self._linear("classifier", pooled)

    def _linear(self, name: str, values: Vector) -> Vector:
        product = np.einsum("oi,i->o", self._small[f"{name}.weight"], values)  # not BLAS, whose threads spin
        return np.asarray(product + self._small[f"{name}.bias"])

    def _run(self, ids: list[int], segments: list[int]) -> Vector:
        with safe_open(self._weights, "numpy") as weights:
            table = weights.get_slice(f"{self._prefix}embeddings.word_embeddings.weight")
            rows = np.concatenate([table[each : each + 1] for each in ids], dtype=np.float32)
        inputs, places = {"rows": rows[None]}, np.arange(len(ids))
        if self._is_deberta:
            inputs["distances"] = np.tile(places[:, None] - places + MAX_DISTANCE, (1, self._heads, 1, 1))
        else:
            rows += self._small["embeddings.position_embeddings.weight"][places]
            rows += self._small["embeddings.token_type_embeddings.weight"][segments]
        return np.asarray(self._layers.run(None, inputs)[0][0])

    def _encode(self, text: str, pair: str | None) -> tuple[list[int], list[int]]:
        if self._tokenizer:
            encoding = self._tokenizer.encode(text, pair)
            return encoding.ids, encoding.type_ids
        assert self._pieces and pair is None  # no cross-encoder here has these pieces
        pieces = self._pieces.encode(text)[: self._max_pieces - 2]
        ids = [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]  # XLM-R's ids are one higher
        return ids, [0] * len(ids)
