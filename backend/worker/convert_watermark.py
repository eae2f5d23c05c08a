"""Writes Perth's two networks as ONNX: python -m backend.worker.convert_watermark FOLDER.

It has a process of its own, because only torch reads the checkpoint.
"""

import sys
from importlib.metadata import distribution
from pathlib import Path

import onnx
import torch

_CHECKPOINT = "perth/perth_net/pretrained/implicit/perth_net_250000.pth.tar"
_NETWORKS = ("encoder.layers", "decoder.slow_layers", "decoder.normal_layers", "decoder.fast_layers")
_LAYERS = 7


def main(folder: Path) -> None:
    weights = torch.load(str(distribution("resemble-perth").locate_file(_CHECKPOINT)), "cpu", weights_only=True)[
        "model"
    ]
    for network in _NETWORKS:
        nodes, constants, values = [], [], "input"
        for layer in range(_LAYERS):
            names = [f"{network}.{layer}.conv.{part}" for part in ("weight", "bias")]
            constants += [onnx.numpy_helper.from_array(weights[name].numpy(), name) for name in names]
            padding = weights[names[0]].shape[-1] // 2
            nodes.append(
                onnx.helper.make_node("Conv", [values, *names], [values := f"conv{layer}"], pads=[padding] * 2)
            )
            if layer < _LAYERS - 1:
                nodes.append(onnx.helper.make_node("LeakyRelu", [values], [values := f"relu{layer}"]))
        ends = [[onnx.helper.make_tensor_value_info(name, 1, [1, None, None])] for name in ("input", values)]
        graph = onnx.helper.make_graph(nodes, network, ends[0], ends[1], constants)
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 20)], ir_version=10)
        onnx.save(model, folder / f"{network}.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
