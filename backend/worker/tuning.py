"""Rewrites a voice's ONNX graph into one that computes the same, and that ONNX Runtime runs faster on a processor."""

from collections import Counter

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, numpy_helper
from onnx.helper import make_node


def tuned(model: onnx.ModelProto) -> onnx.ModelProto:
    graph, nodes = model.graph, []
    constants = {constant.name: constant for constant in graph.initializer}
    uses = Counter(name for node in graph.node for name in node.input)
    graph.initializer.append(numpy_helper.from_array(np.array([2]), "height"))
    for node in graph.node:
        second = constants.get(node.input[1]) if len(node.input) > 1 else None
        if second and uses[second.name] == 1 and _is_dense_convolution(node, second):
            second.dims.insert(2, 1)
            nodes += _in_two_dimensions(node)
        elif node.op_type == "Pow" and second and numpy_helper.to_array(second).tolist() == 2:
            nodes.append(make_node("Mul", [node.input[0]] * 2, node.output))
        else:
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)
    return model


def _is_dense_convolution(node: NodeProto, weight: TensorProto) -> bool:
    """Whether a node is an ungrouped 1-D convolution with a kernel wider than one sample."""
    is_grouped = any(attribute.name == "group" and attribute.i > 1 for attribute in node.attribute)
    return node.op_type == "Conv" and len(weight.dims) == 3 and weight.dims[2] > 1 and not is_grouped


def _in_two_dimensions(convolution: NodeProto) -> list[NodeProto]:
    """Rewrite a 1-D convolution as 2-D with height 1. Only 2-D has direct kernels, which are up to twice as fast."""
    source, result = convolution.input[0], convolution.output[0]
    convolution.input[0], convolution.output[0] = f"{result} before", f"{result} after"
    for attribute in convolution.attribute:
        if attribute.name in ("kernel_shape", "strides", "dilations"):
            attribute.ints.insert(0, 1)
        elif attribute.name == "pads":
            attribute.ints[:] = [0, attribute.ints[0], 0, attribute.ints[1]]
    return [
        make_node("Unsqueeze", [source, "height"], [convolution.input[0]]),
        convolution,
        make_node("Squeeze", [convolution.output[0], "height"], [result]),
    ]
