"""The chat architectures that our decoder serves, by how each differs from Llama."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Differences:
    """How an architecture differs from Llama. Biases are not listed, as the graph adds any that it finds."""

    embedding_factor: float = 1
    attention_scale: float | None = None  # None for the inverse root of a head's width
    residual_factor: float = 1
    logit_factor: float = 1
    norms_heads: bool = False  # its queries and keys, before they are rotated
    unrotated_layers: tuple[int, ...] = ()
    windowed_layers: tuple[int, ...] = ()  # which attend to the last `sliding_window` tokens only


def _granite(config: Any) -> Differences:
    return Differences(
        embedding_factor=config.embedding_multiplier,
        attention_scale=config.attention_multiplier,
        residual_factor=config.residual_multiplier,
        logit_factor=1 / config.logits_scaling,
    )


def _smollm3(config: Any) -> Differences:
    unrotated = tuple(layer for layer, is_rotated in enumerate(config.no_rope_layers) if not is_rotated)
    return Differences(unrotated_layers=unrotated, windowed_layers=_windowed(config))


def _windowed(config: Any) -> tuple[int, ...]:
    kinds = getattr(config, "layer_types", None) or ["sliding_attention"] * config.num_hidden_layers
    return tuple(layer for layer, kind in enumerate(kinds) if kind == "sliding_attention" and config.sliding_window)


# By config.json's "model_type".
DECODERS: dict[str, Callable[[Any], Differences]] = {
    "llama": lambda _: Differences(),
    "granite": _granite,
    "smollm3": _smollm3,
    "mistral": lambda config: Differences(windowed_layers=_windowed(config)),
    "ministral": lambda config: Differences(windowed_layers=_windowed(config)),
    "qwen2": lambda config: Differences(windowed_layers=_windowed(config)),
    "qwen3": lambda config: Differences(norms_heads=True, windowed_layers=_windowed(config)),
}


def head_width(config: Any) -> int:
    return int(getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads)


def is_served(config: Any) -> bool:
    """Whether our decoder can run a model. It needs a fixed RoPE, and a head size that is a multiple of 16."""
    rope = getattr(config, "rope_parameters", None) or {}
    is_fixed = (
        rope.get("rope_type") in ("default", "linear", "llama3", "yarn") and rope.get("partial_rotary_factor", 1) == 1
    )
    return config.model_type in DECODERS and config.hidden_act == "silu" and is_fixed and head_width(config) % 16 == 0
