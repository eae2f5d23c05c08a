"""The policy's decision on one question."""

from collections.abc import Callable
from dataclasses import dataclass

from backend.events import Verdict
from backend.gate.requests import ChatRequest


@dataclass(frozen=True)
class Plan:
    says: str = ""  # before the model's words, or instead of them
    verdict: Verdict = Verdict()  # noqa: RUF009 (it is frozen)
    request: ChatRequest | None = None  # for the model, if one is to answer
    is_silent: bool = False  # shown and not spoken
    watched: frozenset[str] | None = None  # the false claims that the question invites; None turns that check off
    accepts: Callable[[str], bool] | None = None  # checks the model's whole answer; if it fails, `quote` is used
    quote: str = ""
