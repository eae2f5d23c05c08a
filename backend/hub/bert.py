"""Runs small BERT-shaped models, as embedders or as cross-encoders, on ONNX Runtime in 8 bits and without torch.

Only the layers are loaded. The table of word pieces is up to four fifths of a checkpoint, and stays on disk.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from backend.hub.files import Report, fetch, load_derived

Vector = NDArray[np.float32]

_WEIGHTS, _PIECES, _TOKENIZER = "model.safetensors", "sentencepiece.bpe.model", "tokenizer.json"
_START, _END, _UNKNOWN = 0, 2, 3  # XLM-R's
_WEIGHT_STEPS = 63  # without VNNI, the processor adds pairs of products in 16 bits


class BertModel(NamedTuple):
    name: str
    revision: str
    is_multilingual: bool = False  # it has XLM-R's pieces, which take 250 MB as a tokenizer.json


MULTILINGUAL_ENCODER = BertModel(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42", True
)


class Bert:
    """Each text runs by itself on one thread, so that its result depends on no other."""

    def __init__(self, model: BertModel, max_pieces: int, report: Report = lambda *_: None) -> None:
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
            self._positions, self._segments = (
                weights.get_tensor(f"{self._prefix}embeddings.{each}_embeddings.weight")
                for each in ("position", "token_type")
            )
            self._head = {name: weights.get_tensor(name) for name in names if "pooler" in name or "classifier" in name}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        self._layers = load_derived(
            f"encoder-{model.revision[:16]}",
            lambda target: _write_graph(self._weights, self._prefix, config, target / "layers.onnx"),
            lambda built: onnxruntime.InferenceSession(built / "layers.onnx", options, ["CPUExecutionProvider"]),
        )

    def embed(self, text: str) -> Vector:
        """Returns a unit vector: the mean of its pieces."""
        mean: Vector = self._run(text).mean(axis=0)
        return mean / np.linalg.norm(mean)

    def score(self, question: str, text: str) -> float:
        """Returns a cross-encoder's logit."""
        pooled = np.tanh(self._linear("bert.pooler.dense", self._run(question, text)[0]))
        return float(self._linear("classifier", pooled)[0])

    def _linear(self, name: str, values: Vector) -> Vector:
        product = np.einsum("oi,i->o", self._head[f"{name}.weight"], values)  # not BLAS, whose threads spin
        return np.asarray(product + self._head[f"{name}.bias"])

    def _run(self, text: str, pair: str | None = None) -> Vector:
        ids, segments = self._encode(text, pair)
        with safe_open(self._weights, "numpy") as weights:
            table = weights.get_slice(f"{self._prefix}embeddings.word_embeddings.weight")
            rows = np.concatenate([table[each : each + 1] for each in ids])
        rows += self._positions[: len(ids)] + self._segments[segments]
        return np.asarray(self._layers.run(None, {"rows": rows[None]})[0][0])

    def _encode(self, text: str, pair: str | None) -> tuple[list[int], list[int]]:
        if self._tokenizer:
            encoding = self._tokenizer.encode(text, pair)
            return encoding.ids, encoding.type_ids
        assert self._pieces and pair is None  # no cross-encoder here has these pieces
        pieces = self._pieces.encode(text)[: self._max_pieces - 2]
        ids = [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]  # XLM-R's ids are one higher
        return ids, [0] * len(ids)


def _write_graph(checkpoint: Path, prefix: str, config: dict[str, int], target: Path) -> None:
    """Writes BERT's layers as an ONNX graph. An export would need torch, and take half a minute."""
    import onnx  # only the first start needs it

    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def node(operator: str, *inputs: str | NDArray[np.generic], **attributes: float) -> str:
        names = []
        for each in inputs:
            if not isinstance(each, str):
                constants.append(onnx.numpy_helper.from_array(each, f"constant{len(constants)}"))
            names.append(each if isinstance(each, str) else constants[-1].name)
        domain, _, name = operator.rpartition(".")
        nodes.append(onnx.helper.make_node(name, names, [f"value{len(nodes)}"], None, None, domain, None, **attributes))
        return str(nodes[-1].output[0])

    with safe_open(checkpoint, "numpy") as weights:

        def linear(rows: str, name: str) -> str:
            matrix, bias = weights.get_tensor(f"{name}.weight").T, weights.get_tensor(f"{name}.bias")
            scales = np.abs(matrix).max(axis=0) / _WEIGHT_STEPS
            steps = (matrix / scales).round().astype(np.int8)
            return node("com.microsoft.DynamicQuantizeMatMul", rows, steps, scales, "", bias)

        def normalised(rows: str, name: str) -> str:
            scale, bias = (weights.get_tensor(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
            return node("LayerNormalization", rows, scale, bias, epsilon=1e-12)

        def added(rows: str, update: str, name: str) -> str:
            return normalised(node("Add", rows, linear(update, f"{name}.dense")), name)

        rows = normalised("rows", f"{prefix}embeddings")
        for layer in (f"{prefix}encoder.layer.{number}" for number in range(config["num_hidden_layers"])):
            parts = [linear(rows, f"{layer}.attention.self.{part}") for part in ("query", "key", "value")]
            attended = node("com.microsoft.MultiHeadAttention", *parts, num_heads=config["num_attention_heads"])
            rows = added(rows, attended, f"{layer}.attention.output")
            rows = added(rows, node("Gelu", linear(rows, f"{layer}.intermediate.dense")), f"{layer}.output")
    ends = [
        [onnx.helper.make_tensor_value_info(name, 1, [1, "pieces", config["hidden_size"]])] for name in ("rows", rows)
    ]
    graph = onnx.helper.make_graph(nodes, "encoder", ends[0], ends[1], constants)
    versions = [onnx.helper.make_opsetid("", 20), onnx.helper.make_opsetid("com.microsoft", 1)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=versions, ir_version=10), target)
