"""Runs chat checkpoints that are not Llama-shaped, such as Gemma, in padded batches through `generate`."""

import threading
import time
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

_BATCH_TOKENS = 16_384
_TOKENS_PER_SECOND_WAITED = 100


@dataclass(frozen=True, eq=False)
class ChatRequest:
    prompt: Prompt
    reply: Reply
    prompt_tokens: int
    max_tokens: int


class PaddedChat:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.capabilities, self.activity = checkpoint.capabilities, Activity()
        self._checkpoint = checkpoint
        checkpoint.model.to(checkpoint.dtype)
        checkpoint.tokenizer.padding_side = "left"
        if checkpoint.tokenizer.pad_token is None:
            checkpoint.tokenizer.pad_token = checkpoint.tokenizer.eos_token
        # The tokenizer holds its padding as state, and `prepare` runs on other threads.
        self._tokenizing = threading.Lock()

    def prepare(self, body: ChatBody) -> ChatRequest:
        checkpoint, capabilities = self._checkpoint, self.capabilities
        prompt = read_prompt(body, capabilities.max_pictures, capabilities.max_clips)
        length = self.model_inputs([prompt])["input_ids"].shape[1]
        reply = Reply(body, checkpoint.tokenizer, checkpoint.stop_tokens, length, capabilities.context_tokens)
        return ChatRequest(prompt, reply, length, body.max_tokens)

    def step(self, active: list[Work[ChatRequest]]) -> None:
        waiting = [
            Waiting(
                work.request.prompt_tokens + work.request.max_tokens,
                time.monotonic() - work.arrived,
                shape=(bool(work.request.prompt.pictures), bool(work.request.prompt.clips)),
            )
            for work in active
        ]
        if batch := [active[index] for index in pick_batch(waiting, _BATCH_TOKENS, _TOKENS_PER_SECOND_WAITED)]:
            run_isolating_failures(batch, self._generate)

    def model_inputs(self, prompts: list[Prompt]) -> Any:
        processor, tokenizer = self._checkpoint.processor, self._checkpoint.tokenizer
        texts = [
            (processor or tokenizer).apply_chat_template(
                prompt.messages if processor else prompt.as_plain_text(), add_generation_prompt=True, tokenize=False
            )
            for prompt in prompts
        ]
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
        inputs = inputs.to(self._checkpoint.device)
        return inputs.to(self._checkpoint.dtype) if processor else inputs

    @torch.inference_mode()
    def _generate(self, batch: list[Work[ChatRequest]]) -> None:
        if batch[0].request.reply.tokens:  # its batch failed midway, and starting over would repeat words
            raise EngineFailed("The model failed in the middle of this reply. Ask again.")
        pad_token = self._checkpoint.tokenizer.pad_token_id

        def choose(_: Tensor, logits: Tensor) -> Tensor:
            """Sample each row by its request's settings, and mask every other token so that `generate` picks it."""
            self.activity.heartbeat()
            chosen = torch.full_like(logits, -torch.inf)
            for row, work in enumerate(batch):
                chosen[row, pad_token if work.over else work.request.reply.advance(logits[row], work)] = 0
            return chosen

        def over(tokens: Tensor, *_: object, **__: object) -> Tensor:
            return torch.tensor([work.over for work in batch], device=tokens.device)

        lengths = [work.request.prompt_tokens for work in batch]
        with self.activity.batch(lengths, "tokens", padded_to=max(lengths)):
            self._checkpoint.model.generate(
                **self.model_inputs([work.request.prompt for work in batch]),
                max_new_tokens=max(work.request.max_tokens for work in batch),
                do_sample=False,
                num_beams=1,
                pad_token_id=pad_token,
                logits_processor=LogitsProcessorList([choose]),
                stopping_criteria=StoppingCriteriaList([over]),
            )
