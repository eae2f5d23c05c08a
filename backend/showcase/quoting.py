"""Words an answer from the documents: as they have it, or as a model's sentence that keeps to them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from backend.events import Source, Verdict
from backend.gate.requests import ChatRequest, Message
from backend.showcase.documents.answer import worded
from backend.showcase.documents.passages import Passage
from backend.showcase.grounding import is_grounded
from backend.showcase.guardrail import BlockedWords
from backend.showcase.plan import Plan

_COMPOSED_TOKENS = 160
_COMPOSE = "Facts: {facts}\n\nAnswer briefly, using only those facts.\nQuestion: {question}"


def quote(passages: Sequence[Passage]) -> Plan:
    sources = tuple(Source(each.document, each.section, each.page, each.text) for each in passages)
    return Plan(worded(passages), Verdict("documents", sources))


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
