"""Sampling, incremental detokenisation and stopping, for one chat reply."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from backend.errors import ContextOverflow
from backend.text.stop_strings import StopStrings
from backend.worker.requests import ChatBody
from backend.worker.runner import Work


@dataclass(frozen=True)
class Finish:
    reason: str
    prompt_tokens: int
    completion_tokens: int


class Reply:
    def __init__(self, body: ChatBody, tokenizer: Any, stop_tokens: set[int], prompt_tokens: int, context: int) -> None:
        if prompt_tokens + body.max_tokens > context:
            raise ContextOverflow(
                f"This model's context is {context} tokens, but the prompt has {prompt_tokens} "
                f"and {body.max_tokens} more were asked for.",
                param="input_tokens",
            )
        self._body, self._tokenizer, self._stop_tokens = body, tokenizer, stop_tokens
        self._prompt_tokens, self._stops = prompt_tokens, StopStrings(body.stop)
        # Its own generator keeps a seeded reply the same in any batch.
        self._generator = torch.Generator()
        self._generator.manual_seed(self._generator.seed() if body.seed is None else body.seed % 2**63)
        self.tokens: list[int] = []
        self._context_from = self._unsent_from = 0

    def advance(self, logits: Tensor, work: Work[Any]) -> int:
        """Choose the next token, send its text, and finish the work if that was the last."""
        token = self._sample(logits.float().cpu())
        self.tokens.append(token)
        stopped = token in self._stop_tokens
        last = stopped or len(self.tokens) >= self._body.max_tokens
        text = "" if stopped else self._stops.feed(self._detokenize(last))
        stopped |= self._stops.hit
        if text := text + (self._stops.finish() if last else ""):
            work.emit(text)
        if last or stopped:
            work.emit(Finish("stop" if stopped else "length", self._prompt_tokens, len(self.tokens)))
            work.finish()
        return token

    def _sample(self, logits: Tensor) -> int:
        if self._body.temperature < 1e-4:
            return int(logits.argmax())
        probabilities = (logits / self._body.temperature).softmax(-1)
        if self._body.top_p < 1:
            ranked, order = probabilities.sort(descending=True)
            probabilities[order[ranked.cumsum(0) - ranked >= self._body.top_p]] = 0
        return int(torch.multinomial(probabilities, 1, generator=self._generator))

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
