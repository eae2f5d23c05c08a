"""Has a model answer from the facts: its prompt, and what is said where its reply does not pass the check."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from backend.answering import itself, quoting
from backend.answering.answer import Answer, Checked, Draft, Plan
from backend.answering.checks.support import YES_OR_NO, Finding, SupportCheck
from backend.answering.evidence import Evidence
from backend.answering.history import Exchange
from backend.answering.identity import ABOUT_YOU
from backend.answering.intents import ABOUT_ITSELF
from backend.answering.owners import nearest_answers, wants_the_pitch
from backend.answering.question import Question
from backend.answering.reader import Reader, evidence_of
from backend.config.showcase import in_language
from backend.documents.passages import Passage
from backend.documents.search import Library
from backend.engines.engine import Engine
from backend.gate.reading import NONE
from backend.gate.requests import ChatRequest, Message, ReadingHints
from backend.text.languages import LANGUAGES

_REPLY_TOKENS, _MAX_QUESTION_CHARACTERS = 100, 600
_WORDS_OF_AN_EARLIER_REPLY, _EXCHANGES_DROPPED_AT_ONCE = 30, 4


async def plan(question: Question, library: Library) -> Plan | None:
    """Returns None where the booth quotes."""
    way = question.reader.way(question.loaded, question.request.model)
    if not (way.engine and question.words):
        return None
    if not (evidence := way.whole or await _excerpt(question, library, way.engine)):
        return None
    request = request_to_read(
        question.request,
        question.reader,
        way.engine,
        evidence,
        question.words,
        question.language,
        question.history.exchanges,
    )
    check = SupportCheck(evidence, question.words, question.language, question.reader.entail)
    return Plan(request=request, check=partial(_checked, question, library, check))


def request_to_read(
    request: ChatRequest,
    reader: Reader,
    engine: Engine,
    evidence: Evidence,
    words: str,
    language: str | None,
    exchanges: Sequence[Exchange],
) -> ChatRequest:
    """Builds the prompt. The facts come first, to be cached. The language is named last, where it is obeyed."""
    name = LANGUAGES.get(language or "") if language != "en" else None

    def asked(text: str) -> Message:
        return Message("user", text[-_MAX_QUESTION_CHARACTERS:] + (f"\n(Answer in {name}.)" if name else ""))

    # A window that moved with every turn would cost the cache of all of it each time.
    start = max(0, (len(exchanges) - 1) // _EXCHANGES_DROPPED_AT_ONCE * _EXCHANGES_DROPPED_AT_ONCE - 1)
    earlier = []
    for exchange in (each for each in exchanges[start:] if each.question.words):
        reply = " ".join(exchange.reply.text.split()[:_WORDS_OF_AN_EARLIER_REPLY])
        earlier += [asked(exchange.question.words), Message("assistant", NONE if exchange.answer.declined else reply)]
    tokens = min(request.sampling.max_tokens or _REPLY_TOKENS, _REPLY_TOKENS)
    return replace(
        request,
        messages=(reader.prompt(evidence.sheet), *earlier, asked(words)),
        model=engine.name,
        sampling=replace(request.sampling, max_tokens=tokens, temperature=0, stop=()),
        language=None,
        answer_in=None,
        default_system_prompt="",
        reading=ReadingHints(copies=True, weighs_first_token=True),
    )


async def _excerpt(question: Question, library: Library, engine: Engine) -> Evidence | None:
    """Returns the passages that search chooses for a question.

    A model that failed the reading check cannot tell what is relevant, so it gets only what would be quoted.
    """
    words, facts, last_said = question.words, question.facts, question.history.last_sources
    if await asyncio.to_thread(wants_the_pitch, words, question):
        return None
    if tokens := question.reader.tokens_for_a_question(engine):
        owners = await asyncio.to_thread(nearest_answers, words, question)
        passages = [
            *await library.to_read(words, last_said, tokens),
            *(each for each, entry in facts.owners.items() if entry in owners),
        ]
    else:
        quoted = await quoting.answer(question, library)
        passages = [] if quoted.is_unfinished else list(quoted.sources)
    return (
        await asyncio.to_thread(evidence_of, list(facts.current(passages)), question.loaded, library)
        if passages
        else None
    )


async def _checked(question: Question, library: Library, check: SupportCheck, draft: Draft) -> Checked:
    sources: list[Passage] = []
    finding = Finding()
    is_about_itself = any(each.suspected & {*ABOUT_ITSELF, "errand"} for each in question.sentences)
    async with aclosing(check.findings(draft)) as findings:
        async for finding in findings:
            is_off_the_point = not is_about_itself and any(each.section == ABOUT_YOU for each in finding.sources)
            if not finding.text or is_off_the_point:
                break
            if not sources and (verbatim := _owners_words(finding, question)):
                yield Answer(verbatim, "faq")
                return
            yield f" {finding.text}" if sources else finding.text
            sources += finding.sources
    if sources:
        by = (
            "documents"
            if any(each.document for each in sources)
            else "faq"
            if sources[0] in question.facts.owners
            else "booth"
        )
        yield Answer("", by, tuple(dict.fromkeys(each for each in sources if each.document)))  # type: ignore[arg-type]
        return
    await draft.words.aclose()  # the search needs the cores
    if finding.sources and all(each.document for each in finding.sources):
        yield quoting.quote(question, finding.sources)
    elif not question.reader.reading_well(question.request.model):
        yield await quoting.answer(question, library)
    else:
        yield (
            await quoting.answer(question, library, only_if_sure=True) if question.asking else itself.decline(question)
        )


def _owners_words(finding: Finding, question: Question) -> str | None:
    """Returns the owner's answer, if the model answered from that alone. Its yes or no must be the model's too."""
    entry = question.facts.owners.get(finding.sources[0]) if len(finding.sources) == 1 else None
    if entry not in question.loaded.showcase.faq or not entry:
        return None
    language = question.language or "en"
    words = (
        in_language(entry.answer, language)
        if language in (*entry.answer, question.loaded.showcase.first_language)
        else None
    )
    theirs, ours = YES_OR_NO.match(words or ""), YES_OR_NO.match(finding.text)
    return None if theirs and not (ours and ours[1].lower() == theirs[1].lower()) else words
