"""Rewrites a Piper voice's ONNX graph so that it reads a phrase the same way each time.

ONNX Runtime's own seed would not do: its generator advances with each call, so a reading depends on those before it.
"""

import numpy as np
import onnx
from onnx import NodeProto, numpy_helper
from onnx.helper import make_node

_SAMPLES = 131_071  # a longer draw wraps round; a prime keeps its channels from repeating each other


def seeded(model: onnx.ModelProto) -> onnx.ModelProto:
    """Replace each draw of noise by a stretch of fixed noise, which starts at a place that the phonemes choose."""
    graph = model.graph
    noise = np.random.default_rng(0).standard_normal(_SAMPLES, np.float32)
    constants = {"noise": noise, "noise size": np.array(_SAMPLES), "noise step": np.array(1)}
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    nodes = [
        make_node("CumSum", ["input", "noise step"], ["noise sums"]),  # so that the phonemes' order counts
        make_node("ReduceSum", ["noise sums"], ["noise start"], keepdims=0),
    ]
    start = "noise start"
    for node in graph.node:
        if node.op_type == "RandomNormalLike":
            end = f"{node.output[0]} end"
            nodes += _stretch_of_noise(node, start, end)
            start = end
        else:
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)
    return model


def _stretch_of_noise(draw: NodeProto, start: str, end: str) -> list[NodeProto]:
    like, result = draw.input[0], draw.output[0]
    shape, size, places, wrapped, flat = (f"{result} {name}" for name in ("shape", "size", "places", "wrapped", "flat"))
    return [
        make_node("Shape", [like], [shape]),
        make_node("Size", [like], [size]),
        make_node("Add", [start, size], [end]),
        make_node("Range", [start, end, "noise step"], [places]),
        make_node("Mod", [places, "noise size"], [wrapped]),
        make_node("Gather", ["noise", wrapped], [flat]),
        make_node("Reshape", [flat, shape], [result]),
    ]
