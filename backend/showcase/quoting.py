"""Words an answer from the documents: as they have it, or as a model's sentence that keeps to them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from backend.events import Source, Verdict
from backend.gate.requests import ChatRequest, Message
from backend.showcase.documents.answer import Match, worded
from backend.showcase.documents.passages import Passage
from backend.showcase.grounding import is_grounded
from backend.showcase.guardrail import BlockedWords
from backend.showcase.plan import Plan

_COMPOSED_TOKENS = 160
_COMPOSE = "Facts: {facts}\n\nAnswer briefly, using only those facts.\nQuestion: {question}"


def quote(passages: Sequence[Passage]) -> Plan:
    return Plan(worded(passages), Verdict("documents", tuple(map(source_of, passages))))


def source_of(passage: Passage) -> Source:
    return Source(passage.document, passage.section, passage.page, passage.text)


def with_the_search(verdict: Verdict, matches: Sequence[Match]) -> Verdict:
    """Adds what the owner is told of how the search went."""
    runner_up = next((source_of(each.runner_up) for each in matches if each.runner_up), None)
    return replace(verdict, is_close=any(each.is_close for each in matches), runner_up=runner_up)


def compose(
    request: ChatRequest,
    question: str,
    passages: Sequence[Passage],
    is_strong: bool,
    assistant: str,
    blocked: BlockedWords,
) -> tuple[ChatRequest, Callable[[str], bool]]:
    """Returns the request for a model to word the passages, and the check of its answer."""
    facts = worded(passages)
    known = " ".join([facts, assistant, *(passage.section for passage in passages)])

    def accepts(answer: str) -> bool:
        return not blocked.found_in(answer) and is_grounded(answer, known, request.messages[-1].words, is_strong)

    sampling = replace(request.sampling, max_tokens=request.sampling.max_tokens or _COMPOSED_TOKENS, temperature=0)
    message = Message("user", _COMPOSE.format(facts=facts, question=question))
    return replace(request, messages=(message,), sampling=sampling), accepts
