"""A decoder for Llama and its kin (decoders.py) on ONNX Runtime, which runs many sequences in one forward pass.

The large matrix products see all rows at once, with no padding, which is where batching pays. Attention runs on each
sequence's own slot of the KV cache, so none can see another's.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnxruntime import IOBinding, OrtValue
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

from backend.hub.decoders import DECODERS, head_width
from backend.hub.files import load_made_from
from backend.worker.cores import onnx_session
from backend.worker.graph import CONTRIB, FLOAT, FORMAT, INT32, INT64, Graph, Weights
from backend.worker.kv_cache import KVCache

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Span:
    """The tokens that one sequence adds in a step: a prefill chunk, or one decode token."""

    embeddings: Floats
    slot: int  # of the KV cache
    start: int  # the first token's position
    scored: int = 1  # how many of its last tokens get logits


class Llama:
    def __init__(self, weights: Weights, config: Any, int8: bool, slots: int, context: int) -> None:
        self._embeddings, self._session = load_made_from(
            f"llama-{'int8' if int8 else 'float32'}-{FORMAT}",
            weights.sources,
            lambda target: _write(weights, config, int8, target),
            lambda folder: (np.load(folder / "embeddings.npy", mmap_mode="r"), onnx_session(folder / "decoder.onnx")),
        )
        self.kv_cache = KVCache(
            config.num_hidden_layers, slots, config.num_key_value_heads, context, head_width(config)
        )
        self._bindings: dict[tuple[int, int], IOBinding] = {}

    def embed(self, tokens: list[int]) -> Floats:
        return np.asarray(self._embeddings[tokens])

    def forward(self, spans: list[Span]) -> Floats:
        """Append each span to its KV cache, and return the logits after each scored token, in order."""
        first, last = min(span.slot for span in spans), max(span.slot for span in spans)
        lengths = [len(span.embeddings) for span in spans]
        ends = np.cumsum(lengths)
        # Pad to at least 2: width 1 has its own kernel, which rounds differently, so results would depend on the batch.
        padded = np.zeros((last + 1 - first, max(2, *lengths)), np.int64)
        new_tokens, last_positions = np.zeros((2, len(padded)), np.int32)
        unpadded = []
        for span, length, end in zip(spans, lengths, ends, strict=True):
            entry = span.slot - first
            padded[entry, :length] = range(end - length, end)
            unpadded.append(np.arange(length) + entry * padded.shape[1])
            new_tokens[entry], last_positions[entry] = length, span.start + length - 1
        inputs = {
            "embeddings": np.concatenate([span.embeddings for span in spans]),
            "padded": padded,
            "unpadded": np.concatenate(unpadded),
            "new_tokens": new_tokens,
            "last_positions": last_positions,
            "longest": np.array(max(last_positions.max() + 1, padded.shape[1]), np.int32),
            "last_rows": np.concatenate(
                [np.arange(end - span.scored, end) for span, end in zip(spans, ends, strict=True)]
            ),
        }
        binding, logits = (
            self._binding(first, last),
            np.empty((len(inputs["last_rows"]), len(self._embeddings)), np.float32),
        )
        for name, value in inputs.items():
            binding.bind_cpu_input(name, value)
        binding.bind_ortvalue_output("logits", OrtValue.ortvalue_from_numpy(logits))
        self._session.run_with_iobinding(binding)
        return logits

    def _binding(self, first: int, last: int) -> IOBinding:
        """Bind these slots as both the past and the present of each layer, so that attention appends in place."""
        if (first, last) not in self._bindings:
            binding = self._bindings[first, last] = self._session.io_binding()
            for layer, halves in enumerate(self.kv_cache.array):
                for half, slots in zip(("key", "value"), halves, strict=True):
                    value = OrtValue.ortvalue_from_numpy(slots[first : last + 1])
                    binding.bind_ortvalue_input(f"past_{half}{layer}", value)
                    binding.bind_ortvalue_output(f"present_{half}{layer}", value)
        return self._bindings[first, last]


def _write(weights: Weights, config: Any, int8: bool, target: Path) -> None:
    decoder = "model.text_model" if "model.text_model.norm.weight" in weights else "model"
    embedding, head = f"{decoder}.embed_tokens", "lm_head"
    if config.tie_word_embeddings:  # the one matrix is stored under either name
        stored = [each for each in (embedding, head) if f"{each}.weight" in weights] or [embedding]
        embedding, head = stored[0], stored[-1]
    differences, width = DECODERS[config.model_type](config), head_width(config)
    np.save(target / "embeddings.npy", differences.embedding_factor * weights[f"{embedding}.weight"].float().numpy())
    graph = Graph(target / "decoder.onnx", weights, int8)
    angles = LlamaRotaryEmbedding(config)(torch.zeros(1), torch.arange(config.max_position_embeddings)[None])
    cos, sin = (graph.constant(each[0, :, : width // 2].numpy()) for each in angles)

    def normed(rows: str, name: str) -> str:
        return graph.op("RMSNormalization", rows, graph.weight(f"{name}.weight"), epsilon=config.rms_norm_eps)

    def with_normed_heads(heads: str, name: str) -> str:
        counts = [config.num_attention_heads, config.num_key_value_heads, config.num_key_value_heads]
        query, key, value = parts = [f"{name}.{each}" for each in "qkv"]
        graph.op("Split", graph.reshape(heads, 0, -1, width), graph.constant(counts), outputs=parts, axis=1)
        joined = graph.op("Concat", normed(query, f"{name}.q_norm"), normed(key, f"{name}.k_norm"), value, axis=1)
        return graph.reshape(joined, 0, -1)

    def attention(rows: str, name: str, layer: int) -> str:
        heads = graph.linear(rows, f"{name}.q_proj", f"{name}.k_proj", f"{name}.v_proj")
        heads = with_normed_heads(heads, name) if differences.norms_heads else heads
        is_rotated = layer not in differences.unrotated_layers
        attended = graph.op(
            "GroupQueryAttention",
            *(graph.op("Gather", heads, "padded"), "", "", f"past_key{layer}", f"past_value{layer}"),
            *("last_positions", "longest", *((cos, sin) if is_rotated else ("", "")), *[""] * 7, "new_tokens"),
            outputs=[f"attended{layer}", f"present_key{layer}", f"present_value{layer}"],
            domain=CONTRIB,
            num_heads=config.num_attention_heads,
            kv_num_heads=config.num_key_value_heads,
            do_rotary=int(is_rotated),
            scale=float(differences.attention_scale or width**-0.5),
            local_window_size=config.sliding_window if layer in differences.windowed_layers else -1,
        )
        attended = graph.reshape(attended, -1, config.num_attention_heads * width)
        return graph.linear(
            graph.op("Gather", attended, "unpadded"), f"{name}.o_proj", factor=differences.residual_factor
        )

    def mlp(rows: str, name: str) -> str:
        halves = [f"{name}.gate", f"{name}.up"]
        both = graph.linear(rows, f"{name}.gate_proj", f"{name}.up_proj")
        gate = graph.op("Split", both, outputs=halves, axis=1, num_outputs=2)
        silu = graph.op("QuickGelu", gate, domain=CONTRIB, alpha=1.0)
        return graph.linear(graph.op("Mul", silu, halves[1]), f"{name}.down_proj", factor=differences.residual_factor)

    hidden, layers = "embeddings", range(config.num_hidden_layers)
    for layer in layers:
        name = f"{decoder}.layers.{layer}"
        attended = attention(normed(hidden, f"{name}.input_layernorm"), f"{name}.self_attn", layer)
        hidden = graph.op("Add", hidden, attended)
        hidden = graph.op("Add", hidden, mlp(normed(hidden, f"{name}.post_attention_layernorm"), f"{name}.mlp"))
    last = normed(graph.op("Gather", hidden, "last_rows"), f"{decoder}.norm")
    logits = graph.linear(last, head, factor=differences.logit_factor)
    graph.op("Identity", logits, outputs=["logits"])
    caches = [f"{half}{layer}" for layer in layers for half in ("key", "value")]
    graph.save(
        dict.fromkeys(["embeddings", *(f"past_{each}" for each in caches)], FLOAT)
        | dict.fromkeys(["padded", "unpadded", "last_rows"], INT64)
        | dict.fromkeys(["new_tokens", "last_positions", "longest"], INT32),
        ["logits", *(f"present_{each}" for each in caches)],
    )
