"""A multilingual sentence encoder, which puts sentences of like meaning near each other in any language.

It runs in the web process, as the VAD does, so that it works on every profile. Only its twelve layers are loaded, in
8 bits. The table of 250,000 word pieces is four fifths of the checkpoint, and stays on disk.
"""

from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor

from backend.hub.files import fetch, load_derived

Vector = NDArray[np.float32]

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
_WEIGHTS, _PIECES = "model.safetensors", "sentencepiece.bpe.model"
_WIDTH, _LAYERS, _HEADS, _MAX_PIECES = 384, 12, 12, 62
_START, _END, _UNKNOWN = 0, 2, 3
_WEIGHT_STEPS = 63  # without VNNI, the processor adds pairs of products in 16 bits


class SentenceEncoder:
    def __init__(self) -> None:
        folder = fetch(MODEL, [_WEIGHTS, _PIECES], lambda *_: None, revision=REVISION)
        self._pieces, self._weights = SentencePieceProcessor(str(folder / _PIECES)), folder / _WEIGHTS
        with safe_open(self._weights, "numpy") as weights:
            self._positions = weights.get_tensor("embeddings.position_embeddings.weight")
            self._positions += weights.get_tensor("embeddings.token_type_embeddings.weight")[0]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        self._layers = load_derived(
            f"encoder-{REVISION[:16]}",
            lambda target: _write_graph(self._weights, target / "layers.onnx"),
            lambda built: onnxruntime.InferenceSession(built / "layers.onnx", options, ["CPUExecutionProvider"]),
        )

    def embed(self, sentence: str) -> Vector:
        """Returns a unit vector. Case and the marks at either end are left out, as typing and speech differ in them."""
        pieces = self._pieces.encode(sentence.replace("’", "'").lower().strip(" .,!?¿¡"))[:_MAX_PIECES]
        ids = [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]  # XLM-R's ids are one higher
        with safe_open(self._weights, "numpy") as weights:
            table = weights.get_slice("embeddings.word_embeddings.weight")
            rows = np.concatenate([table[each : each + 1] for each in ids]) + self._positions[: len(ids)]
        mean: Vector = self._layers.run(None, {"rows": rows[None]})[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)


def _write_graph(checkpoint: Path, target: Path) -> None:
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

        rows = normalised("rows", "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
            parts = [linear(rows, f"{layer}.attention.self.{part}") for part in ("query", "key", "value")]
            attended = node("com.microsoft.MultiHeadAttention", *parts, num_heads=_HEADS)
            rows = added(rows, attended, f"{layer}.attention.output")
            rows = added(rows, node("Gelu", linear(rows, f"{layer}.intermediate.dense")), f"{layer}.output")
    ends = [[onnx.helper.make_tensor_value_info(name, 1, [1, "pieces", _WIDTH])] for name in ("rows", rows)]
    graph = onnx.helper.make_graph(nodes, "encoder", ends[0], ends[1], constants)
    versions = [onnx.helper.make_opsetid("", 20), onnx.helper.make_opsetid("com.microsoft", 1)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=versions, ir_version=10), target)


@cache
def sentence_encoder() -> SentenceEncoder:
    return SentenceEncoder()
