"""Writes the layers of a BERT or a DeBERTa-v3 as an ONNX graph. An export would need torch, and take half a minute."""

from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

MAX_DISTANCE = 127  # between two pieces. Up to here, DeBERTa has an embedding for each distance
_WEIGHT_STEPS = 63  # without VNNI, the processor adds pairs of products in 16 bits
_GROUP = 64


def write_graph(checkpoint: Path, prefix: str, config: dict[str, Any], target: Path) -> None:
    import onnx  # only the first start needs it

    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []
    heads, width, is_deberta = config["num_attention_heads"], config["hidden_size"], config.get("relative_attention")
    is_a_reranker = config["architectures"][0].endswith("Classification")

    def node(operator: str, *inputs: str | NDArray[np.generic], **attributes: Any) -> str:
        names = []
        for each in inputs:
            if not isinstance(each, str):
                constants.append(onnx.numpy_helper.from_array(each, f"constant{len(constants)}"))
            names.append(each if isinstance(each, str) else constants[-1].name)
        domain, _, name = operator.rpartition(".")
        nodes.append(onnx.helper.make_node(name, names, [f"value{len(nodes)}"], None, None, domain, None, **attributes))
        return str(nodes[-1].output[0])

    def tensors(name: str) -> list[NDArray[np.float32]]:
        with safe_open(checkpoint, "numpy") as weights:
            found = [each for each in (f"{name}.weight", f"{name}.bias") if each in weights.offset_keys()]
            return [weights.get_tensor(each).astype(np.float32) for each in found]

    def linear(rows: str, name: str) -> str:
        matrix, bias = tensors(name)
        if is_a_reranker and matrix.shape != (width, width):
            rotated = node("MatMul", node("Reshape", rows, np.array([-1, _GROUP])), _rotation())
            rows = node("Reshape", rotated, np.array([1, -1, matrix.shape[1]]))
            matrix = (matrix.reshape(-1, _GROUP) @ _rotation()).reshape(matrix.shape)
        scales = np.abs(matrix).max(axis=1) / _WEIGHT_STEPS
        steps = (matrix.T / scales).round().astype(np.int8)
        return node("com.microsoft.DynamicQuantizeMatMul", rows, steps, scales, "", bias)

    def normalised(rows: str, name: str) -> str:
        return node("LayerNormalization", rows, *tensors(f"{name}.LayerNorm"), epsilon=config["layer_norm_eps"])

    def added(rows: str, update: str, name: str) -> str:
        return normalised(node("Add", rows, linear(update, f"{name}.dense")), name)

    def attention(rows: str, name: str) -> str:
        parts = [f"{name}.{part}{'_proj' if is_deberta else ''}" for part in ("query", "key", "value")]
        query, key, value = (linear(rows, part) for part in parts)
        if not is_deberta:
            return node("com.microsoft.MultiHeadAttention", query, key, value, num_heads=heads)
        # Each query also attends to the distance to its key, and each key to the distance to its query.
        scale, shape = (3 * width / heads) ** -0.5, np.array([1, -1, heads, width // heads])
        as_queries, as_keys = (
            ((distances() @ matrix.T + bias) * scale).reshape(shape).transpose(0, 2, 1, 3).astype(np.float32)
            for matrix, bias in map(tensors, parts[:2])
        )
        queries = node("Transpose", node("Reshape", query, shape), perm=[0, 2, 1, 3])
        keys = node("Transpose", node("Reshape", key, shape), perm=[0, 2, 3, 1])
        of_queries = node("GatherElements", node("MatMul", queries, as_keys.swapaxes(2, 3)), "distances", axis=3)
        of_keys = node("GatherElements", node("MatMul", as_queries, keys), "distances", axis=2)
        bias = node("Add", of_queries, of_keys)
        return node("com.microsoft.MultiHeadAttention", query, key, value, "", "", bias, num_heads=heads, scale=scale)

    def distances() -> NDArray[np.float32]:
        (table,), (scale, bias) = tensors(f"{prefix}encoder.rel_embeddings"), tensors(f"{prefix}encoder.LayerNorm")
        rows = table[len(table) // 2 - MAX_DISTANCE :][: 2 * MAX_DISTANCE + 1]
        rows = rows - rows.mean(axis=1, keepdims=True)
        return np.asarray(rows / np.sqrt(rows.var(axis=1, keepdims=True) + config["layer_norm_eps"]) * scale + bias)

    rows = normalised("rows", f"{prefix}embeddings")
    for layer in (f"{prefix}encoder.layer.{number}" for number in range(config["num_hidden_layers"])):
        rows = added(rows, attention(rows, f"{layer}.attention.self"), f"{layer}.attention.output")
        rows = added(rows, node("Gelu", linear(rows, f"{layer}.intermediate.dense")), f"{layer}.output")
    described = onnx.helper.make_tensor_value_info
    first, last = (described(name, onnx.TensorProto.FLOAT, [1, "pieces", width]) for name in ("rows", rows))
    inputs = [first, described("distances", onnx.TensorProto.INT64, None)] if is_deberta else [first]
    graph = onnx.helper.make_graph(nodes, "encoder", inputs, [last], constants)
    versions = [onnx.helper.make_opsetid("", 20), onnx.helper.make_opsetid("com.microsoft", 1)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=versions, ir_version=10), target)


def _rotation() -> NDArray[np.float32]:
    """A Hadamard matrix. It spreads a layer's few huge activations, which halves the error of a score in 8 bits."""
    signs = np.random.default_rng(0).choice([-1, 1], (_GROUP, 1))
    return np.asarray(signs * reduce(np.kron, [np.array([[1, 1], [1, -1]])] * 6) / 8, np.float32)
