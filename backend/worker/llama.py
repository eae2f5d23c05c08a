"""A Llama decoder that runs the tokens of many sequences in one forward pass, with no padding.

The large matrix products see all rows at once, which is where batching pays. Attention runs on each
sequence's own KV cache, so none can see another's.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import rms_norm, scaled_dot_product_attention, silu

from backend.worker.int8 import fused
from backend.worker.scheduler import BLOCK


@dataclass(frozen=True)
class Span:
    """The tokens that one sequence adds in a step: a prefill chunk, or one decode token."""

    embeddings: Tensor
    kv_cache: Tensor  # layer, key or value, KV head, position, head dimension
    start: int  # the first token's position


def is_plain_llama(config: Any) -> bool:
    rope_is_fixed = (getattr(config, "rope_parameters", None) or {}).get("rope_type") in ("default", "llama3")
    return bool(config.model_type == "llama" and config.hidden_act == "silu" and rope_is_fixed)


class _Layer:
    def __init__(self, layer: Any, int8: bool, dtype: torch.dtype) -> None:
        attention, mlp = layer.to(dtype).self_attn, layer.mlp
        self.attention_norm = layer.input_layernorm.weight.detach()
        self.query_key_value = fused([attention.q_proj, attention.k_proj, attention.v_proj], int8)
        self.attention_out = fused([attention.o_proj], int8)
        self.mlp_norm = layer.post_attention_layernorm.weight.detach()
        self.gate_and_up = fused([mlp.gate_proj, mlp.up_proj], int8)
        self.down = fused([mlp.down_proj], int8)


class Llama:
    def __init__(self, decoder: Any, head: torch.nn.Linear, int8: bool, dtype: torch.dtype) -> None:
        """Takes the layers out of transformers' `decoder` one by one, so that memory never holds both."""
        config = decoder.config
        self._heads, self._kv_heads = config.num_attention_heads, config.num_key_value_heads
        self._head_dim, self._epsilon, self._dtype = config.head_dim, config.rms_norm_eps, dtype
        self._embeddings: Tensor = decoder.embed_tokens.weight.detach().clone()
        self._rotary = decoder.rotary_emb
        self._layers = [_Layer(decoder.layers.pop(0), int8, dtype) for _ in range(len(decoder.layers))]
        self._norm = decoder.norm.weight.detach().to(dtype)
        self._head = fused([head.to(dtype)], int8)
        self.device = self._embeddings.device

    def embed(self, tokens: list[int]) -> Tensor:
        return self._embeddings[tokens].to(self._dtype)

    def new_kv_cache(self, tokens: int) -> Tensor:
        shape = (len(self._layers), 2, self._kv_heads, tokens, self._head_dim)
        return torch.empty(shape, dtype=self._dtype, device=self.device)

    def forward(self, spans: list[Span]) -> Tensor:
        """Append each span to its KV cache, and return the logits after its last token, one row a span."""
        hidden = torch.cat([span.embeddings for span in spans])
        lengths = [len(span.embeddings) for span in spans]
        positions = torch.cat([torch.arange(n) + span.start for span, n in zip(spans, lengths, strict=True)])
        cos, sin = (part[0, :, None] for part in self._rotary(hidden, positions[None].to(self.device)))
        half, rotated_heads = self._head_dim // 2, self._heads + self._kv_heads
        sin = torch.cat([-sin[..., :half], sin[..., half:]], dim=-1)
        blocks = [
            block for span, row in zip(spans, _first_rows(lengths), strict=True) for block in self._blocks(span, row)
        ]

        for index, layer in enumerate(self._layers):
            heads = layer.query_key_value(self._normed(hidden, layer.attention_norm))
            heads = heads.view(len(hidden), -1, self._head_dim)
            rotated = heads[:, :rotated_heads]
            rotated.copy_(rotated * cos + rotated.roll(half, dims=-1) * sin)
            queries = heads[:, : self._heads].transpose(0, 1)
            new_kv = heads[:, self._heads :].unflatten(1, (2, -1)).permute(1, 2, 0, 3)
            attended = torch.cat([self._attend(queries, new_kv, index, *block) for block in blocks])
            hidden = hidden + layer.attention_out(attended)
            gate, up = layer.gate_and_up(self._normed(hidden, layer.mlp_norm)).chunk(2, dim=-1)
            hidden = hidden + layer.down(silu(gate) * up)

        last_rows = [row + length - 1 for row, length in zip(_first_rows(lengths), lengths, strict=True)]
        logits: Tensor = self._head(self._normed(hidden[last_rows], self._norm))
        return logits

    def _blocks(self, span: Span, row: int) -> list[tuple[Tensor, slice, slice, Tensor | None]]:
        """Split a span into attention blocks: (KV cache, rows in this pass, positions, causal mask)."""
        blocks, end = [], span.start + len(span.embeddings)
        for first in range(span.start, end, BLOCK):
            last, mask = min(first + BLOCK, end), None
            if last - first > 1:
                mask = torch.full((last - first, last), -torch.inf, dtype=self._dtype, device=self.device)
                mask = mask.triu(first + 1).repeat(self._heads // self._kv_heads, 1)
            offset = row - span.start
            blocks.append((span.kv_cache, slice(first + offset, last + offset), slice(first, last), mask))
        return blocks

    def _attend(
        self, queries: Tensor, new_kv: Tensor, layer: int, kv_cache: Tensor, rows: slice, at: slice, mask: Tensor | None
    ) -> Tensor:
        cached = kv_cache[layer, :, :, : at.stop]
        cached[:, :, at] = new_kv[:, :, rows]
        # Grouped-query attention: heads that share a KV head are stacked as extra rows, so it is not copied.
        grouped = queries[:, rows].reshape(1, self._kv_heads, -1, self._head_dim)
        attended = scaled_dot_product_attention(grouped, cached[:1], cached[1:], mask)
        return attended.reshape(self._heads, -1, self._head_dim).transpose(0, 1).flatten(1)

    def _normed(self, hidden: Tensor, weight: Tensor) -> Tensor:
        return rms_norm(hidden, weight.shape, weight, self._epsilon)


def _first_rows(lengths: list[int]) -> list[int]:
    return [sum(lengths[:index]) for index in range(len(lengths))]
