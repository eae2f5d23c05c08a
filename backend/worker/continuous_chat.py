"""Continuous batching for the architectures of hub/decoders.py, and for SmolVLM."""

import time
from dataclasses import dataclass, field

import torch

from backend.config.profile import EngineSpec
from backend.hub.checkpoints import weight_files
from backend.hub.decoders import is_served
from backend.scheduling.shares import Caller, Shares
from backend.worker.activity import Activity
from backend.worker.checkpoint import Checkpoint, can_run_on
from backend.worker.drafting import draft
from backend.worker.graph import Weights
from backend.worker.llama import Llama, Span
from backend.worker.prefix_cache import PrefixCache
from backend.worker.reply import Reply
from backend.worker.requests import ChatBody, read_prompt
from backend.worker.runner import Work, run_isolating_failures
from backend.worker.scheduler import BLOCK, Turn, plan_step
from backend.worker.tiles import Tile, Tiler
from backend.worker.vision import VisionTower, is_plain_siglip

_MAX_RUNNING = 32
_FIRST_SENTENCE_TOKENS = 48
_PREFILL_BUDGET = 4 * BLOCK
_KV_CACHE_BYTES = 2560 * 2**20  # 32,768 tokens of SmolLM2-360M, and 6,826 of SmolLM2-1.7B
_PREFIX_CACHE_BYTES, _PREFIX_CACHE_TOKENS = 512 * 2**20, 3072  # whichever is more


@dataclass(eq=False)
class Sequence:
    reply: Reply
    token_ids: list[int]  # with a tile's key in place of each image token
    reserved: int  # the KV cache's length: the prompt and max_tokens
    tiles: dict[int, tuple[Tile, int]] = field(default_factory=dict)  # position: the tile, and its row
    caller: Caller = field(default_factory=Caller)
    slot: int | None = None  # of the KV cache, once it runs
    num_computed: int = 0  # how many of the tokens are in the KV cache
    drafted: list[int] = field(default_factory=list)  # guesses at its next tokens, which the next step checks


def can_batch_continuously(spec: EngineSpec, checkpoint: Checkpoint) -> bool:
    """Whether our ONNX decoder can run this: an architecture that it knows, in safetensors, on the processor."""
    config, family = checkpoint.config, checkpoint.family.name
    return (
        (spec.device == "cpu" or (spec.device == "auto" and not can_run_on("cuda")))
        and (family == "text" or (family == "smolvlm" and is_plain_siglip(config)))
        and is_served(config.get_text_config())
        and bool(weight_files(checkpoint.folder))
        and not getattr(config, "quantization_config", None)
    )


def _without_heavy_callers(active: list[Work[Sequence]]) -> list[Work[Sequence]]:
    """Preempt heavy callers' sequences while any other sequence has not finished its first sentence."""
    shares = Shares(work.request.caller for work in active)
    light = [work for work in active if not shares.should_be_preempted(work.request.caller)]
    return light if any(len(work.request.reply.tokens) < _FIRST_SENTENCE_TOKENS for work in light) else active


class ContinuousChat:
    def __init__(self, checkpoint: Checkpoint, int8: bool) -> None:
        self.capabilities, self.activity = checkpoint.capabilities, Activity()
        self._checkpoint = checkpoint
        weights, config, slots = Weights(checkpoint.folder), checkpoint.config, _MAX_RUNNING * 5 // 4
        self._tiler = Tiler(checkpoint, VisionTower(weights, config, int8)) if checkpoint.processor else None
        context = self.capabilities.context_tokens + _PREFILL_BUDGET  # a span is padded to the longest in its step
        self._llama = Llama(weights, config.get_text_config(), int8, slots, context)
        self._kv_cache = self._llama.kv_cache
        self._kv_cache_tokens = _KV_CACHE_BYTES // self._kv_cache.bytes_a_token
        self._prefixes = PrefixCache(max(_PREFIX_CACHE_BYTES, _PREFIX_CACHE_TOKENS * self._kv_cache.bytes_a_token))

    def prepare(self, body: ChatBody) -> Sequence:
        """Tokenise a request. This runs beside the model's thread, not on it."""
        checkpoint, tiler = self._checkpoint, self._tiler
        prompt = read_prompt(body, self.capabilities.max_pictures, max_clips=0)
        text = checkpoint.render(prompt)
        token_ids: list[int] = []
        tiles: dict[int, tuple[Tile, int]] = {}
        for token in checkpoint.tokenizer.encode(text, add_special_tokens=False):
            if tiler is None or token != tiler.image_token or not prompt.pictures:
                token_ids.append(token)
                continue
            picture = tiler.tiled(prompt.pictures.pop(0))
            rows = ((tile, row) for tile in picture.tiles for row in range(tiler.tokens_per_tile))
            for picture_token in picture.tokens:
                if picture_token == tiler.image_token:
                    tile, _ = tiles[len(token_ids)] = next(rows)
                    picture_token = tile.key
                token_ids.append(picture_token)
        reply = Reply(body, checkpoint, token_ids)
        return Sequence(reply, token_ids, len(token_ids) + body.max_tokens, tiles, Caller(*map(str, body.user)))

    def step(self, active: list[Work[Sequence]]) -> None:
        self._prefixes.expire()
        if self._tiler:
            self._tiler.expire()
        self._kv_cache.keep_only({work.request.slot for work in active if work.request.slot is not None})
        served = _without_heavy_callers(active)
        # Each step encodes part of one tile, the oldest request's. Sequences that wait for a tile are not scheduled.
        wanted_tiles = [(work, self._next_unencoded_tile(work.request)) for work in served]
        if first := next(((work, tile) for work, tile in wanted_tiles if tile), None):
            run_isolating_failures([first[0]], lambda _: first[1].advance())
        ready = [work for work, tile in wanted_tiles if tile is None]

        tokens, places = self._free_capacity(active, ready)
        if len(served) < len(active):  # a heavy caller may have filled the batch
            tokens, places = tokens + self._kv_cache_tokens // 4, places + _MAX_RUNNING // 4
        plan = plan_step([self._as_turn(work) for work in ready], _PREFILL_BUDGET, tokens, places)
        counts = {
            # Attention rounds a single token differently, so a prompt's odd last token always gets a step of its own.
            ready[index]: count - (count > 1 and count % BLOCK == 1)
            for index, count in plan.items()
            if self._prepare_slot(ready[index].request)
        }
        if counts:
            run_isolating_failures(list(counts), lambda batch: self._run(batch, counts))

    def _run(self, batch: list[Work[Sequence]], counts: dict[Work[Sequence], int]) -> None:
        spans = [self._span(work.request, counts[work]) for work in batch]
        with self.activity.batch([len(span.embeddings) for span in spans], "tokens"):
            logits = torch.from_numpy(self._llama.forward(spans))
        for work, rows in zip(batch, logits.split([span.scored for span in spans]), strict=True):
            sequence = work.request
            sequence.num_computed += counts[work]
            if sequence.num_computed < len(sequence.token_ids):
                continue
            is_first = not sequence.reply.tokens
            try:
                self._advance(work, rows)
            except RuntimeError as error:  # logits that are not numbers
                work.fail(error)
                continue
            assert sequence.slot is not None
            computed = sequence.token_ids[: sequence.num_computed], self._kv_cache[sequence.slot]
            if is_first and sequence.reply.body.pin:
                self._prefixes.pin(sequence.reply.body.pin, *computed)
            elif is_first or work.over:
                self._prefixes.store(*computed)

    @staticmethod
    def _advance(work: Work[Sequence], rows: torch.Tensor) -> None:
        """Takes a token from each row for as long as the guesses were right, and then guesses again."""
        sequence, reply = work.request, work.request.reply
        for row, guess in zip(rows, [*sequence.drafted, None], strict=True):
            sequence.token_ids.append(token := reply.advance(row, work))
            if work.over or token != guess:
                break
            sequence.num_computed += 1
        if reply.body.draft and not sequence.tiles:
            sequence.drafted = draft(sequence.token_ids, max(0, sequence.reserved - len(sequence.token_ids) - 1))

    def _prepare_slot(self, sequence: Sequence) -> bool:
        """Give a sequence a KV cache slot, and fill it from the prefix cache. Return whether it can run in this step.

        It cannot if no slot is free, or if tokens were restored, because its step must then be planned again.
        The prefix cache is tried at every prefill step, because another sequence may just have stored the same prefix.
        """
        if sequence.slot is None:
            if not self._kv_cache.free:
                return False
            sequence.slot = self._kv_cache.take()
        if sequence.reply.tokens:
            return True
        before = sequence.num_computed
        sequence.num_computed = self._prefixes.restore(sequence.token_ids, self._kv_cache[sequence.slot], before)
        self.activity.reused_tokens.inc(sequence.num_computed - before)
        return sequence.num_computed == before

    def _span(self, sequence: Sequence, count: int) -> Span:
        positions = range(sequence.num_computed, sequence.num_computed + count)
        tokens = [max(sequence.token_ids[position], 0) for position in positions]
        embeddings = self._llama.embed(tokens + sequence.drafted)
        for position in sequence.tiles.keys() & positions:
            tile, row = sequence.tiles[position]
            assert tile.embeddings is not None
            embeddings[position - sequence.num_computed] = tile.embeddings[row]
        assert sequence.slot is not None
        return Span(embeddings, sequence.slot, sequence.num_computed, 1 + len(sequence.drafted))

    def _next_unencoded_tile(self, sequence: Sequence) -> Tile | None:
        """Return the first tile in the next prefill chunk that has no embeddings yet."""
        if sequence.reply.tokens:
            return None
        ahead = (tile for at, (tile, _) in sequence.tiles.items() if 0 <= at - sequence.num_computed < _PREFILL_BUDGET)
        return next((tile for tile in ahead if tile.embeddings is None), None)

    @staticmethod
    def _as_turn(work: Work[Sequence]) -> Turn:
        sequence = work.request
        unread = 0 if sequence.reply.tokens else len(sequence.token_ids) - sequence.num_computed
        return Turn(unread, sequence.reserved, time.monotonic() - work.arrived, sequence.slot is not None)

    def _free_capacity(self, active: list[Work[Sequence]], ready: list[Work[Sequence]]) -> tuple[int, int]:
        """Return the KV cache tokens and batch slots that paused or waiting sequences do not hold."""
        held = [work.request.reserved for work in active if work not in ready and work.request.slot is not None]
        return self._kv_cache_tokens - sum(held), _MAX_RUNNING - len(held)
