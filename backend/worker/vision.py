"""SmolVLM's vision tower and connector on ONNX Runtime, in stages, so that decoding can go on between them."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

from backend.hub.files import load_made_from
from backend.worker.cores import onnx_session
from backend.worker.graph import CONTRIB, FLOAT, FORMAT, Graph, Weights
from backend.worker.llama import Floats

_TOWER = "model.vision_model"
_LAYERS_PER_STAGE = 3


def is_plain_siglip(config: Any) -> bool:
    return bool(config.vision_config.hidden_act == "gelu_pytorch_tanh")


class VisionTower:
    def __init__(self, weights: Weights, config: Any, int8: bool) -> None:
        firsts = range(0, config.vision_config.num_hidden_layers, _LAYERS_PER_STAGE)
        self._stages = load_made_from(
            f"vision-{'int8' if int8 else 'float32'}-{FORMAT}",
            weights.sources,
            lambda target: _write(weights, config, int8, target),
            lambda folder: [onnx_session(folder / f"{first:03}.onnx") for first in firsts],
        )

    def encode(self, pixels: Floats) -> Generator[None, None, Floats]:
        """Encode one tile (channels, height, width) into the decoder's embeddings, yielding between stages."""
        values = pixels
        for count, stage in enumerate(self._stages):
            if count:
                yield
            (values,) = stage.run(None, {"input": values})
        return values


def _write(weights: Weights, config: Any, int8: bool, target: Path) -> None:
    tower = config.vision_config
    for first in range(0, tower.num_hidden_layers, _LAYERS_PER_STAGE):
        graph = Graph(target / f"{first:03}.onnx", weights, int8)
        hidden = "input" if first else _patches(graph, tower)
        for layer in range(first, end := min(first + _LAYERS_PER_STAGE, tower.num_hidden_layers)):
            hidden = _layer(graph, hidden, f"{_TOWER}.encoder.layers.{layer}", tower)
        if end == tower.num_hidden_layers:
            hidden = _connector(graph, hidden, tower, config.scale_factor)
        graph.save({"input": FLOAT}, [hidden])


def _patches(graph: Graph, tower: Any) -> str:
    size, side = tower.patch_size, tower.image_size // tower.patch_size
    grid = graph.op("Transpose", graph.reshape("input", -1, side, size, side, size), perm=[1, 3, 0, 2, 4])
    patches = graph.linear(graph.reshape(grid, side**2, -1), f"{_TOWER}.embeddings.patch_embedding", exact=True)
    return graph.op("Add", patches, graph.weight(f"{_TOWER}.embeddings.position_embedding.weight"))


def _layer(graph: Graph, hidden: str, name: str, tower: Any) -> str:
    projections = [f"{name}.self_attn.{each}_proj" for each in "qkv"]
    heads = graph.linear(_normed(graph, hidden, f"{name}.layer_norm1", tower), *projections)
    graph.op("Split", graph.reshape(heads, 1, -1, 3 * tower.hidden_size), outputs=projections, axis=2, num_outputs=3)
    attended = graph.op("MultiHeadAttention", *projections, domain=CONTRIB, num_heads=tower.num_attention_heads)
    attended = graph.linear(graph.reshape(attended, -1, tower.hidden_size), f"{name}.self_attn.out_proj")
    hidden = graph.op("Add", hidden, attended)
    wide = graph.linear(_normed(graph, hidden, f"{name}.layer_norm2", tower), f"{name}.mlp.fc1")
    return graph.op("Add", hidden, graph.linear(graph.op("FastGelu", wide, domain=CONTRIB), f"{name}.mlp.fc2"))


def _connector(graph: Graph, hidden: str, tower: Any, factor: int) -> str:
    """Add the connector: a pixel shuffle, which merges `factor` by `factor` patches into a token, and a projection."""
    side = tower.image_size // tower.patch_size // factor
    grid = graph.reshape(_normed(graph, hidden, f"{_TOWER}.post_layernorm", tower), side, factor, side, -1)
    squares = graph.reshape(graph.op("Transpose", grid, perm=[0, 2, 1, 3]), side**2, -1)
    return graph.linear(squares, "model.connector.modality_projection.proj", exact=True)


def _normed(graph: Graph, rows: str, name: str, tower: Any) -> str:
    scale, bias = graph.weight(f"{name}.weight"), graph.weight(f"{name}.bias")
    return graph.op("LayerNormalization", rows, scale, bias, epsilon=tower.layer_norm_eps)
