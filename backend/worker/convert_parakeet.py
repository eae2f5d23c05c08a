"""Writes a Parakeet TDT checkpoint as four ONNX graphs: convert_parakeet SOURCE INT8 TARGET.

The encoder takes the frames of several clips end to end. Only its attention and its convolution look across frames, and
both keep to one clip, so that a batch cannot change a clip's words.
"""

import json
import math
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from transformers.models.parakeet.modeling_parakeet import ParakeetEncoderRelPositionalEncoding

from backend.worker.graph import CONTRIB, FLOAT, INT64, Graph, Weights
from backend.worker.parakeet import MOST_FRAMES


def write_subsampler(graph: Graph, weights: Weights, config: Any) -> None:
    """From one clip's features to its frames, eight times fewer."""
    values, stride = graph.op("Unsqueeze", "features", graph.constant([0, 1])), config.subsampling_conv_stride
    for name in (f"encoder.subsampling.layers.{at}" for at in range(3 * int(math.log2(config.subsampling_factor)))):
        if f"{name}.weight" in weights:
            channels, inputs, size, _ = weights[f"{name}.weight"].shape
            is_depthwise = inputs == 1 and not name.endswith(".0")
            shape = {"strides": [stride] * 2, "pads": [(size - 1) // 2] * 4} if size > 1 else {}
            parameters = graph.weight(f"{name}.weight"), graph.weight(f"{name}.bias")
            values = graph.op("Conv", values, *parameters, group=channels if is_depthwise else 1, **shape)
            values = values if is_depthwise else graph.op("Relu", values)
    graph.save({"features": FLOAT}, [graph.op("Flatten", graph.op("Transpose", values, perm=[0, 2, 1, 3]), axis=2)])


def write_encoder(graph: Graph, weights: Weights, config: Any) -> None:
    width = config.hidden_size
    positions = ParakeetEncoderRelPositionalEncoding(config)(torch.zeros(1, MOST_FRAMES, width))[0]

    def normed(rows: str, name: str) -> str:
        return graph.op("LayerNormalization", rows, graph.weight(f"{name}.weight"), graph.weight(f"{name}.bias"))

    def silu(rows: str) -> str:
        return graph.op("QuickGelu", rows, domain=CONTRIB, alpha=1.0)

    def feed_forward(rows: str, name: str) -> str:
        return graph.linear(silu(graph.linear(rows, f"{name}.linear1")), f"{name}.linear2", factor=0.5)

    def attention(rows: str, name: str) -> str:
        heads = graph.linear(rows, *(f"{name}.{each}_proj" for each in "qkv"))
        attend = partial(_attend, graph, weights, name, positions)
        return graph.linear(graph.for_each_part(heads, "starts", "ends", width, attend), f"{name}.o_proj")

    def convolution(rows: str, name: str) -> str:
        halves = [f"{name}.value", f"{name}.gate"]
        graph.op("Split", graph.linear(rows, f"{name}.pointwise_conv1"), outputs=halves, axis=1, num_outputs=2)
        gated = graph.op("Mul", halves[0], graph.op("Sigmoid", halves[1]))
        return graph.linear(silu(_depthwise(graph, weights, name, gated)), f"{name}.pointwise_conv2")

    hidden = graph.linear("frames", "encoder.subsampling.linear", factor=width**0.5 if config.scale_input else 1)
    for layer in (f"encoder.layers.{at}" for at in range(config.num_hidden_layers)):
        for block, name, norm in (
            (feed_forward, "feed_forward1", "norm_feed_forward1"),
            (attention, "self_attn", "norm_self_att"),
            (convolution, "conv", "norm_conv"),
            (feed_forward, "feed_forward2", "norm_feed_forward2"),
        ):
            hidden = graph.op("Add", hidden, block(normed(hidden, f"{layer}.{norm}"), f"{layer}.{name}"))
        hidden = normed(hidden, f"{layer}.norm_out")
    inputs = {"frames": FLOAT, "starts": INT64, "ends": INT64, "neighbours": INT64}
    graph.save(inputs, [graph.linear(hidden, "encoder_projector")])


def _attend(graph: Graph, weights: Weights, name: str, positions: torch.Tensor, rows: str) -> str:
    """Attention with relative positions, over the packed queries, keys and values of one clip."""
    op, constant = graph.op, graph.constant
    heads, width = weights[f"{name}.bias_u"].shape
    query, key, value = parts = [f"{name}.{each}" for each in "qkv"]
    op("Split", op("Transpose", graph.reshape(rows, 0, -1, width), perm=[1, 0, 2]), outputs=parts, num_outputs=3)
    for_content, for_distance = (
        op("Add", query, constant(weights[f"{name}.bias_{each}"].float()[:, None].numpy())) for each in "uv"
    )
    # Column k of this table is for a key that is k + 1 - MOST_FRAMES frames after the query.
    table = (positions @ weights[f"{name}.relative_k_proj.weight"].float().T).T.reshape(heads, width, -1)
    length = op("Shape", rows, end=1)
    first, last = op("Sub", constant([MOST_FRAMES]), length), op("Add", constant([MOST_FRAMES - 1]), length)
    by_distance = op("MatMul", for_distance, op("Slice", constant(table.numpy()), first, last, constant([2])))
    frames = op("Range", constant(np.int64(0)), op("Squeeze", length), constant(np.int64(1)))
    step = op("Sub", op("Add", length, length), constant([2]))
    row_starts = op("Add", op("Mul", op("Unsqueeze", frames, constant([1])), step), op("Sub", length, constant([1])))
    by_distance = op("Gather", graph.reshape(by_distance, heads, -1), op("Add", row_starts, frames), axis=1)
    scores = op("Add", op("MatMul", for_content, op("Transpose", key, perm=[0, 2, 1])), by_distance)
    attended = op("MatMul", op("Softmax", op("Mul", scores, constant(np.float32(width**-0.5))), axis=-1), value)
    return graph.reshape(op("Transpose", attended, perm=[1, 0, 2]), -1, heads * width)


def _depthwise(graph: Graph, weights: Weights, name: str, rows: str) -> str:
    """The depthwise convolution with its batch norm. A neighbour beyond a clip's end is a last row, of zeros."""
    gain, shift, mean, variance = (
        weights[f"{name}.norm.{each}"].float() for each in ("weight", "bias", "running_mean", "running_var")
    )
    gain = gain / (variance + 1e-5).sqrt()
    bias = weights[f"{name}.depthwise_conv.bias"].float() if f"{name}.depthwise_conv.bias" in weights else 0
    kernel = weights[f"{name}.depthwise_conv.weight"].float()[:, 0].T * gain
    padded = graph.op("Pad", rows, graph.constant([0, 0, 1, 0]))
    taps = (
        graph.op(
            "Mul",
            graph.op("Gather", padded, graph.op("Gather", "neighbours", graph.constant(np.int64(at)))),
            graph.constant(tap.numpy()),
        )
        for at, tap in enumerate(kernel)
    )
    return graph.op("Add", graph.op("Sum", *taps), graph.constant(((bias - mean) * gain + shift).numpy()))


def write_predictor(graph: Graph, weights: Weights, config: Any) -> None:
    """One step of the LSTM over the tokens so far. Its state has a row for each layer's output and cell."""
    below, state = graph.op("Gather", graph.weight("decoder.embedding.weight"), "token"), []
    for layer in range(config.num_decoder_layers):
        output, cell = (graph.op("Gather", "state", graph.constant([2 * layer + at])) for at in (0, 1))
        sums = (
            graph.affine(
                rows, weights[f"decoder.lstm.weight_{kind}_l{layer}"], weights[f"decoder.lstm.bias_{kind}_l{layer}"]
            )
            for rows, kind in ((below, "ih"), (output, "hh"))
        )
        enter, forget, new, leave = gates = [f"{name}{layer}" for name in ("enter", "forget", "new", "leave")]
        graph.op("Split", graph.op("Add", *sums), outputs=gates, axis=1, num_outputs=4)
        kept = graph.op("Mul", graph.op("Sigmoid", forget), cell)
        cell = graph.op("Add", kept, graph.op("Mul", graph.op("Sigmoid", enter), graph.op("Tanh", new)))
        below = graph.op("Mul", graph.op("Sigmoid", leave), graph.op("Tanh", cell))
        state += [below, cell]
    results = [graph.linear(below, "decoder.decoder_projector"), graph.op("Concat", *state, axis=0)]
    graph.save({"token": INT64, "state": FLOAT}, results)


def write_joint(graph: Graph) -> None:
    graph.save({"sum": FLOAT}, [graph.linear(graph.op("Relu", "sum"), "joint.head")])


if __name__ == "__main__":
    source, int8, target = Path(sys.argv[1]), sys.argv[2] == "1", Path(sys.argv[3])
    config, weights = transformers.AutoConfig.from_pretrained(source), Weights(source)
    write_subsampler(Graph(target / "subsampler.onnx", weights, False), weights, config.encoder_config)
    write_encoder(Graph(target / "encoder.onnx", weights, int8), weights, config.encoder_config)
    write_predictor(Graph(target / "predictor.onnx", weights, int8), weights, config)
    write_joint(Graph(target / "joint.onnx", weights, int8))
    extractor: Any = transformers.AutoFeatureExtractor.from_pretrained(source)
    np.save(target / "mel_filters.npy", extractor.mel_filters.numpy())
    (target / "settings.json").write_text(json.dumps(config.to_dict() | {"features": extractor.to_dict()}, default=str))
