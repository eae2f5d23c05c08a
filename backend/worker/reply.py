"""One reply being written: picks each token, turns it into text and knows when it is over."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from backend.errors import ContextOverflow
from backend.worker.requests import ChatBody
from backend.worker.runner import Work


@dataclass(frozen=True)
class Ending:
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
        self._prompt_tokens = prompt_tokens
        # Its own generator keeps a seeded reply the same in any batch.
        self._random = torch.Generator()
        self._random.manual_seed(self._random.seed() if body.seed is None else body.seed % 2**63)
        self.tokens: list[int] = []
        self._context_from = self._unsent_from = 0

    def advance(self, logits: Tensor, work: Work[Any]) -> int:
        """Choose the next token, send its text, and finish the work if that was the last."""
        token = self._choose(logits.float().cpu())
        self.tokens.append(token)
        stopped = token in self._stop_tokens
        last = stopped or len(self.tokens) >= self._body.max_tokens
        if not stopped and (text := self._new_text(last)):
            work.emit(text)
        if last:
            work.emit(Ending("stop" if stopped else "length", self._prompt_tokens, len(self.tokens)))
            work.finish()
        return token

    def _choose(self, logits: Tensor) -> int:
        if self._body.temperature < 1e-4:
            return int(logits.argmax())
        chances = (logits / self._body.temperature).softmax(-1)
        if self._body.top_p < 1:
            ranked, order = chances.sort(descending=True)
            chances[order[ranked.cumsum(0) - ranked >= self._body.top_p]] = 0
        return int(torch.multinomial(chances, 1, generator=self._random))

    def _new_text(self, last: bool) -> str:
        """Decodes with the tokens before as context, because a token's spacing depends on them."""
        sent = self._decode(self.tokens[self._context_from : self._unsent_from])
        text = self._decode(self.tokens[self._context_from :])
        if text == sent or (text.endswith("\ufffd") and not last):  # half of a character
            return ""
        self._context_from, self._unsent_from = self._unsent_from, len(self.tokens)
        return text[len(sent) :]

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False))
