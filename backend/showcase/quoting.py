"""Words an answer from the documents: as a quote, or as a model's sentence that keeps to it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from backend.events import Source, Verdict
from backend.gate.requests import ChatRequest, Message
from backend.showcase.documents.library import Match
from backend.showcase.documents.passages import Passage
from backend.showcase.grounding import is_grounded
from backend.showcase.guardrail import BlockedWords
from backend.showcase.plan import Plan

_COMPOSED_TOKENS = 120
_COMPOSE = "Facts: {facts}\n\nAnswer in one short sentence, using only those facts.\nQuestion: {question}"


def quote(passages: Sequence[Passage], opening: str) -> Plan:
    sources = tuple(Source(each.document, each.section, each.page, each.text) for each in passages)
    return Plan(f"{opening} “{' '.join(each.quoted for each in passages)}”".strip(), Verdict("documents", sources))


def compose(
    request: ChatRequest, with_context: str, question: str, match: Match, assistant: str, blocked: BlockedWords
) -> tuple[ChatRequest, Callable[[str], bool]]:
    """Returns the request for a model to word the passages, and the check of its answer."""
    facts = " ".join(passage.text for passage in match.passages)
    known = " ".join([facts, assistant, *(passage.section for passage in match.passages)])

    def accepts(answer: str) -> bool:
        return not blocked.found_in(answer) and is_grounded(answer, known, question, match.is_strong)

    sampling = replace(request.sampling, max_tokens=request.sampling.max_tokens or _COMPOSED_TOKENS, temperature=0)
    message = Message("user", _COMPOSE.format(facts=facts, question=with_context))
    return replace(request, messages=(message,), sampling=sampling), accepts
