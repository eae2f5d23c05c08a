"""Step: the output guardrail. It is the only way from a model's words to the visitor's eyes and ears."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from backend.answering.answer import Answer, Checked, Draft, Plan
from backend.answering.identity import Identity
from backend.events import Note, Text
from backend.gate.requests import ChatRequest
from backend.showcase.guardrail import OutputGuardrail
from backend.text.speakable import is_punctuated
from backend.text.stop_strings import StopStrings
from backend.turns.chat_turn import ChatTurn


async def screen(
    turn: ChatTurn, request: ChatRequest, language: str | None, plan: Plan, draft: Draft
) -> AsyncGenerator[str, None]:
    """Shows and yields the text that may be seen, up to the request's first stop string. Then says who answered."""
    stops, shown, answer = StopStrings(request.sampling.stop), "", plan.answer
    version = turn.services.loader.loaded.facts_version
    async with aclosing(draft.words), aclosing(_allowed(turn, request, language, plan, draft)) as allowed:
        async for part in allowed:
            if isinstance(part, Answer):
                answer = part
            elif text := stops.feed(part):
                turn.emit(Text(text))
                shown += text
                yield text
            if stops.hit:
                draft.written = replace(draft.written, finish_reason="stop")
                break
    if text := stops.finish():
        turn.emit(Text(text))
        yield text
    for note in draft.notes:
        turn.emit(Note(note))
    for marks in answer.marks:
        turn.emit(marks)
    if request.as_showcase:
        has_facts = bool(answer.sources) or answer.by == "faq"
        turn.services.records.keep(replace(answer, text=shown + text, facts_version=version if has_facts else 0))
    if request.as_showcase or answer.declined:
        turn.emit(replace(answer.verdict, in_full=plan.in_full))
    turn.emit(draft.written)


async def _allowed(turn: ChatTurn, request: ChatRequest, language: str | None, plan: Plan, draft: Draft) -> Checked:
    """Yields the plan's own text, then the model's as far as it passes, and last the whole `Answer`."""
    opening, written, ending = plan.answer, "", None
    yield f"{opening.text} " if opening.text and plan.request else opening.text
    if not plan.request:
        return
    guard = await _guard(turn, request, language)
    async with aclosing(plan.check(draft)) as checked:
        async for part in checked:
            if isinstance(part, Answer):
                ending = part
                break
            written += (text := guard.feed(part) if guard else part)
            yield text
            if guard and guard.hit:
                break
    written += (text := guard.finish() if guard else "")
    yield text
    if guard and guard.hit and request.is_compared:
        draft.notes.append("A blocked word ended this reply.")
    elif guard and (guard.hit or (ending and guard.blocked.found_in(ending.text))):
        loader = turn.services.loader
        ending = Identity(loader.loaded.showcase, loader.settings, ()).answer("decline", language)
    if ending and ending.text:
        draft.written = replace(draft.written, finish_reason="stop")
        was_cut_off = written.strip() and not is_punctuated(written.strip())
        yield (" " if written[-1:].strip() else "") + ("… " if was_cut_off else "") + ending.text
    whole = opening.then(Answer(written.strip())) if written.strip() else opening
    yield whole.then(ending) if ending else whole


async def _guard(turn: ChatTurn, request: ChatRequest, language: str | None) -> OutputGuardrail | None:
    """Returns the guardrail for a reply.

    A showcase's text is always checked, and a bare model's only if it is spoken.
    """
    is_shown = request.as_showcase or request.is_compared
    blocked = turn.services.loader.loaded.blocked if is_shown else turn.guardrail and turn.guardrail.blocked
    return OutputGuardrail(await asyncio.to_thread(blocked, language)) if blocked else None
