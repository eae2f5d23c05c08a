"""Runs chat checkpoints that our decoder does not serve, such as Gemma, in padded batches through `generate`.

Several batches take turns, a token each, so that a newcomer does not wait for the end of another's reply.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList, StoppingCriteriaList

from backend.errors import EngineFailed
from backend.worker.activity import Activity
from backend.worker.checkpoint import Checkpoint
from backend.worker.reply import Reply
from backend.worker.requests import ChatBody, Prompt, read_prompt
from backend.worker.runner import Work, run_isolating_failures
from backend.worker.scheduler import Waiting, pick_batch

_BATCH_TOKENS = 16_384  # of all batches together
_MAX_BATCHES = 4
_TOKENS_PER_SECOND_WAITED = 100


@dataclass(frozen=True, eq=False)
class ChatRequest:
    prompt: Prompt
    reply: Reply
    prompt_tokens: int
    max_tokens: int


class _Generation:
    """Runs `generate` one token at a time. It cannot be resumed, so its thread runs only while `advance` waits."""

    def __init__(self, batch: list[Work[ChatRequest]], run: Callable[["_Generation"], None]) -> None:
        self.batch, self.has_ended = batch, False
        self._resumed, self._paused = threading.Semaphore(0), threading.Semaphore(0)
        threading.Thread(target=self._run, args=[run], name="generate", daemon=True).start()

    def advance(self) -> None:
        self._resumed.release()
        self._paused.acquire()

    def pause(self) -> None:
        self._paused.release()
        self._resumed.acquire()

    def _run(self, run: Callable[["_Generation"], None]) -> None:
        self._resumed.acquire()
        try:
            run(self)
        finally:
            self.has_ended = True
            self._paused.release()


def _holds_batch_state(model: Any) -> bool:
    """Whether a model keeps state for its current batch, so that batches cannot be interleaved.

    Qwen-VL keeps its positions, RecurrentGemma its recurrent state, and dynamic RoPE its scale.
    """
    return bool(getattr(model, "_is_stateful", False)) or any(
        hasattr(part, "rope_deltas")
        or hasattr(part, "recurrent_states")
        or getattr(part, "rope_type", None) == "dynamic"
        for part in model.modules()
    )


class PaddedChat:
    def __init__(self, checkpoint: Checkpoint, model: Any) -> None:
        self.capabilities, self.activity = checkpoint.capabilities, Activity()
        self._checkpoint, self._model = checkpoint, model
        self._running: list[_Generation] = []
        self._max_batches = 1 if _holds_batch_state(model) else _MAX_BATCHES
        checkpoint.tokenizer.padding_side = "left"
        if checkpoint.tokenizer.pad_token is None:
            checkpoint.tokenizer.pad_token = checkpoint.tokenizer.eos_token
        # The tokenizer holds its padding as state, and `prepare` runs on other threads.
        self._tokenizing = threading.Lock()

    def prepare(self, body: ChatBody) -> ChatRequest:
        checkpoint, capabilities = self._checkpoint, self.capabilities
        prompt = read_prompt(body, capabilities.max_pictures, capabilities.max_clips)
        token_ids = self.model_inputs([prompt])["input_ids"][0].tolist()
        return ChatRequest(prompt, Reply(body, checkpoint, token_ids), len(token_ids), body.max_tokens)

    def step(self, active: list[Work[ChatRequest]]) -> None:
        if batch := self._next_batch(active):
            self._running.append(_Generation(batch, self._run))
        for generation in self._running:
            generation.advance()
        self._running = [generation for generation in self._running if not generation.has_ended]

    def _next_batch(self, active: list[Work[ChatRequest]]) -> list[Work[ChatRequest]]:
        started = [work for generation in self._running for work in generation.batch]
        capacity = _BATCH_TOKENS - sum(work.request.prompt_tokens + work.request.max_tokens for work in started)
        if capacity <= 0 or len(self._running) >= self._max_batches:
            return []
        new = [work for work in active if work not in started]
        waiting = [
            Waiting(
                work.request.prompt_tokens + work.request.max_tokens,
                time.monotonic() - work.arrived,
                shape=(bool(work.request.prompt.pictures), bool(work.request.prompt.clips)),
            )
            for work in new
        ]
        return [new[index] for index in pick_batch(waiting, capacity, _TOKENS_PER_SECOND_WAITED)]

    def _run(self, generation: _Generation) -> None:
        run_isolating_failures(generation.batch, lambda batch: self._generate(batch, generation.pause))

    def model_inputs(self, prompts: list[Prompt]) -> Any:
        processor, tokenizer = self._checkpoint.processor, self._checkpoint.tokenizer
        texts = [self._checkpoint.render(prompt) for prompt in prompts]
        media: dict[str, Any] = {}
        if prompts[0].pictures:
            media["images"] = [[picture.open() for picture in prompt.pictures] for prompt in prompts]
            media |= self._checkpoint.family.processor_options
        if prompts[0].clips:
            media["audio"] = [clip for prompt in prompts for clip in prompt.clips]
            media["audio_kwargs"] = dict(self._checkpoint.family.clip_options)
        options = {"padding": True, "add_special_tokens": False}
        with self._tokenizing:
            if processor:
                inputs = processor(text=texts, text_kwargs=options, return_tensors="pt", **media)
            else:
                inputs = tokenizer(texts, return_tensors="pt", **options)
        inputs = inputs.to(self._model.device)
        return inputs.to(self._model.dtype) if processor else inputs

    @torch.inference_mode()
    def _generate(self, batch: list[Work[ChatRequest]], pause: Callable[[], None]) -> None:
        if batch[0].request.reply.tokens:  # its batch failed midway, and starting over would repeat words
            raise EngineFailed("The model failed in the middle of this reply. Ask again.")
        pad_token = self._checkpoint.tokenizer.pad_token_id

        def choose(_: Tensor, logits: Tensor) -> Tensor:
            """Sample each row by its request's settings, and mask every other token so that `generate` picks it."""
            chosen = torch.full_like(logits, -torch.inf)
            for row, work in enumerate(batch):
                chosen[row, pad_token if work.over else work.request.reply.advance(logits[row], work)] = 0
            return chosen

        def over(tokens: Tensor, *_: object, **__: object) -> Tensor:
            if not all(work.over for work in batch):
                pause()
            return torch.tensor([work.over for work in batch], device=tokens.device)

        lengths = [work.request.prompt_tokens for work in batch]
        with self.activity.batch(lengths, "tokens", padded_to=max(lengths)):
            self._model.generate(
                **self.model_inputs([work.request.prompt for work in batch]),
                max_new_tokens=max(work.request.max_tokens for work in batch),
                do_sample=False,
                repetition_penalty=1.0,  # `Reply` applies the checkpoint's
                num_beams=1,
                cache_implementation="dynamic",  # a static cache belongs to the model, and batches would share it
                pad_token_id=pad_token,
                logits_processor=LogitsProcessorList([choose]),
                stopping_criteria=StoppingCriteriaList([over]),
            )
