"""Continuous batching for Llama-shaped models, SmolLM2 and SmolVLM among them."""

import time
from dataclasses import dataclass, field

import torch
from torch import Tensor

from backend.worker.activity import Activity
from backend.worker.checkpoint import Checkpoint
from backend.worker.int8 import int8_available
from backend.worker.llama import Llama, Span, is_plain_llama
from backend.worker.prefix_cache import PrefixCache
from backend.worker.reply import Reply
from backend.worker.requests import ChatBody, read_prompt
from backend.worker.runner import Work, together_or_alone
from backend.worker.scheduler import BLOCK, Turn, plan_step
from backend.worker.tiles import Tile, Tiler

_MOST_RUNNING = 32
_TOKEN_ROOM = 32_768  # about 2.7 GB of keys and values for SmolLM2-360M
_PREFIX_CACHE_BYTES = 512 * 2**20


@dataclass(eq=False)
class Sequence:
    reply: Reply
    keys: list[int]  # token ids, with a tile's key in place of each picture token
    reserved: int
    tiles: dict[int, tuple[Tile, int]] = field(default_factory=dict)  # position: the tile, and its row
    memory: Tensor | None = None
    known: int = 0  # how many of the keys the memory covers


def can_batch_continuously(checkpoint: Checkpoint) -> bool:
    takes_text_or_tiles = checkpoint.family.name in ("text", "smolvlm")
    return takes_text_or_tiles and is_plain_llama(checkpoint.model.config.get_text_config())


class ContinuousChat:
    def __init__(self, checkpoint: Checkpoint, int8: bool) -> None:
        self.capabilities, self.activity = checkpoint.capabilities, Activity()
        self._checkpoint = checkpoint
        int8 = int8 and int8_available(checkpoint.device)
        self._tiler = Tiler(checkpoint, int8) if checkpoint.processor else None
        decoder = checkpoint.model.model.text_model if self._tiler else checkpoint.model.model
        self._llama = Llama(decoder, checkpoint.model.lm_head, int8, checkpoint.dtype)
        checkpoint.model.lm_head = decoder.embed_tokens = None  # the decoder has its own copies
        self._prefixes = PrefixCache(_PREFIX_CACHE_BYTES)
        self._read_budget = 4 * BLOCK if checkpoint.device.type == "cpu" else 64 * BLOCK

    def prepare(self, body: ChatBody) -> Sequence:
        """Tokenise a request. This runs beside the model's thread, not on it."""
        checkpoint, tiler = self._checkpoint, self._tiler
        prompt = read_prompt(body, self.capabilities.max_pictures, max_clips=0)
        text = (checkpoint.processor or checkpoint.tokenizer).apply_chat_template(
            prompt.messages if tiler else prompt.as_plain_text(), add_generation_prompt=True, tokenize=False
        )
        keys: list[int] = []
        tiles: dict[int, tuple[Tile, int]] = {}
        for token in checkpoint.tokenizer.encode(text, add_special_tokens=False):
            if tiler is None or token != tiler.image_token or not prompt.pictures:
                keys.append(token)
                continue
            picture = tiler.tiled(prompt.pictures.pop(0))
            rows = ((tile, row) for tile in picture.tiles for row in range(tiler.tokens_a_tile))
            for picture_token in picture.tokens:
                if picture_token == tiler.image_token:
                    tile, _ = tiles[len(keys)] = next(rows)
                    picture_token = tile.key
                keys.append(picture_token)
        reply = Reply(body, checkpoint.tokenizer, checkpoint.stop_tokens, len(keys), self.capabilities.context_tokens)
        return Sequence(reply, keys, len(keys) + body.max_tokens, tiles)

    @torch.inference_mode()
    def step(self, active: list[Work[Sequence]]) -> None:
        self._prefixes.expire()
        if self._tiler:
            self._tiler.expire()
        # One tile advances a step: that of whoever came first. Turns that wait for one sit this step out.
        wanted_tiles = [(work, self._tile_ahead(work.request)) for work in active]
        if first := next(((work, tile) for work, tile in wanted_tiles if tile), None):
            together_or_alone([first[0]], lambda _: first[1].advance())
        ready = [work for work, tile in wanted_tiles if tile is None]

        plan = plan_step([self._as_turn(work) for work in ready], self._read_budget, *self._room(active, ready))
        counts = {ready[index]: tokens for index, tokens in plan.items() if not self._skip_ahead(ready[index].request)}
        if counts:
            together_or_alone(list(counts), lambda batch: self._run(batch, counts))

    def _run(self, batch: list[Work[Sequence]], counts: dict[Work[Sequence], int]) -> None:
        with self.activity.batch([counts[work] for work in batch], "tokens"):
            logits = self._llama.forward([self._span(work.request, counts[work]) for work in batch])
        for work, row in zip(batch, logits, strict=True):
            sequence = work.request
            sequence.known += counts[work]
            if sequence.known < len(sequence.keys):
                continue
            prompt_just_read = not sequence.reply.tokens
            try:
                sequence.keys.append(sequence.reply.advance(row, work))
            except RuntimeError as error:  # logits that are not numbers
                work.fail(error)
                continue
            if (prompt_just_read or work.over) and sequence.memory is not None:
                self._prefixes.keep(sequence.keys[: sequence.known], sequence.memory)

    def _skip_ahead(self, sequence: Sequence) -> bool:
        """Take what the prefix cache has. It is asked at each step: another turn may be reading the same."""
        if sequence.memory is None:
            sequence.memory = self._llama.new_memory(sequence.reserved)
        if sequence.reply.tokens:
            return False
        before, sequence.known = sequence.known, self._prefixes.restore(sequence.keys, sequence.memory, sequence.known)
        self.activity.reused_tokens.inc(sequence.known - before)
        return sequence.known > before

    def _span(self, sequence: Sequence, count: int) -> Span:
        positions = range(sequence.known, sequence.known + count)
        embeddings = self._llama.embed([max(sequence.keys[position], 0) for position in positions])
        for position in sequence.tiles.keys() & positions:
            tile, row = sequence.tiles[position]
            assert tile.embeddings is not None
            embeddings[position - sequence.known] = tile.embeddings[row]
        assert sequence.memory is not None
        return Span(embeddings, sequence.memory, sequence.known)

    def _tile_ahead(self, sequence: Sequence) -> Tile | None:
        """A tile that must be encoded before this turn can read on."""
        if sequence.reply.tokens:
            return None
        ahead = (tile for at, (tile, _) in sequence.tiles.items() if 0 <= at - sequence.known < self._read_budget)
        return next((tile for tile in ahead if tile.embeddings is None), None)

    @staticmethod
    def _as_turn(work: Work[Sequence]) -> Turn:
        sequence = work.request
        unread = 0 if sequence.reply.tokens else len(sequence.keys) - sequence.known
        return Turn(unread, sequence.reserved, time.monotonic() - work.arrived, sequence.memory is not None)

    @staticmethod
    def _room(active: list[Work[Sequence]], ready: list[Work[Sequence]]) -> tuple[int, int]:
        """The tokens and the places that are left once those who sit out have kept theirs."""
        held = [work.request.reserved for work in active if work not in ready and work.request.memory is not None]
        return _TOKEN_ROOM - sum(held), _MOST_RUNNING - len(held)
