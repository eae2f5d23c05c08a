"""Sampling, incremental detokenisation and stopping, for one chat reply."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor

from backend.errors import ContextOverflow
from backend.text.stop_strings import StopStrings
from backend.worker.checkpoint import Checkpoint
from backend.worker.requests import Alternatives, ChatBody
from backend.worker.runner import Work


@dataclass(frozen=True)
class Finish:
    reason: str
    prompt_tokens: int
    completion_tokens: int


class Reply:
    def __init__(self, body: ChatBody, checkpoint: Checkpoint, prompt: list[int]) -> None:
        prompt_tokens, context = len(prompt), checkpoint.capabilities.context_tokens
        if prompt_tokens + body.max_tokens > context:
            raise ContextOverflow(
                f"This model's context is {context} tokens, but the prompt has {prompt_tokens} "
                f"and {body.max_tokens} more were asked for.",
                param="input_tokens",
            )
        self.body, self._tokenizer, self._stop_tokens = body, checkpoint.tokenizer, checkpoint.stop_tokens
        self._prompt = [token for token in prompt if token >= 0]  # without pictures' keys
        self._processors, self._is_greedy = _logits_processors(body, checkpoint.generation)
        self._prompt_tokens, self._stops = prompt_tokens, StopStrings(body.stop)
        # Its own generator keeps a seeded reply the same in any batch.
        self._generator = torch.Generator()
        self._generator.manual_seed(self._generator.seed() if body.seed is None else body.seed % 2**63)
        self.tokens: list[int] = []
        self._context_from = self._unsent_from = 0

    def advance(self, logits: Tensor, work: Work[Any]) -> int:
        """Choose the next token, send its text, and finish the work if that was the last."""
        logits = logits.float().cpu()
        if self.body.top_logprobs and not self.tokens:
            logprobs, tokens = logits.log_softmax(-1).topk(self.body.top_logprobs)
            work.emit(
                Alternatives(
                    [(self._decode([int(each)]), float(at)) for each, at in zip(tokens, logprobs, strict=True)]
                )
            )
        token = self._sample(logits)
        self.tokens.append(token)
        stopped = token in self._stop_tokens
        last = stopped or len(self.tokens) >= self.body.max_tokens
        text = "" if stopped else self._stops.feed(self._detokenize(last))
        stopped |= self._stops.hit
        if text := text + (self._stops.finish() if last else ""):
            work.emit(text)
        if last or stopped:
            work.emit(Finish("stop" if stopped else "length", self._prompt_tokens, len(self.tokens)))
            work.finish()
        return token

    def _sample(self, logits: Tensor) -> int:
        if self._processors:
            logits = self._processors(torch.tensor([self._prompt + self.tokens]), logits[None])[0]  # type: ignore[arg-type]
        if self._is_greedy:
            return int(logits.argmax())
        return int(torch.multinomial(logits.softmax(-1), 1, generator=self._generator))

    def _detokenize(self, last: bool) -> str:
        """Return the text not yet sent. Earlier tokens are decoded with it, because spacing depends on them."""
        sent = self._decode(self.tokens[self._context_from : self._unsent_from])
        text = self._decode(self.tokens[self._context_from :])
        if text == sent or (text.endswith("\ufffd") and not last):  # half of a character
            return ""
        self._context_from, self._unsent_from = self._unsent_from, len(self.tokens)
        return text[len(sent) :]

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False))


def _logits_processors(body: ChatBody, settings: Mapping[str, Any]) -> tuple[transformers.LogitsProcessorList, bool]:
    """Returns what a request asks for, with the checkpoint's generation settings for the rest, and if it is greedy."""
    own_temperature = settings.get("temperature", 1) if settings.get("do_sample") else 0
    temperature = own_temperature if body.temperature is None else body.temperature
    processors = transformers.LogitsProcessorList()
    if (penalty := settings.get("repetition_penalty", 1)) != 1:
        processors.append(transformers.RepetitionPenaltyLogitsProcessor(float(penalty)))
    if size := settings.get("no_repeat_ngram_size"):
        processors.append(transformers.NoRepeatNGramLogitsProcessor(size))
    if suppressed := settings.get("suppress_tokens"):
        processors.append(transformers.SuppressTokensLogitsProcessor(suppressed))
    if temperature < 1e-4:
        return processors, True
    processors.append(transformers.TemperatureLogitsWarper(float(temperature)))
    if top_k := settings.get("top_k"):
        processors.append(transformers.TopKLogitsWarper(top_k))
    if (top_p := body.top_p or settings.get("top_p", 1)) < 1:
        processors.append(transformers.TopPLogitsWarper(top_p))
    if min_p := settings.get("min_p"):
        processors.append(transformers.MinPLogitsWarper(min_p))
    return processors, False
