"""Step: the output guardrail. It is the only way from a model's words to the visitor's eyes and ears."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from backend.events import Text, Verdict
from backend.showcase.claims import ClaimCheck
from backend.showcase.guardrail import OutputGuardrail
from backend.text.speakable import is_punctuated
from backend.text.stop_strings import StopStrings
from backend.turns.chat_turn import ChatTurn
from backend.turns.picture_check import checked_against_the_picture

Words = AsyncGenerator[str, None]


async def screen(turn: ChatTurn, words: Words) -> Words:
    """Shows and yields the text that may be seen, up to the request's first stop string."""
    stops, said = StopStrings(turn.request.sampling.stop), []
    if turn.pictures and turn.plan.request:
        words = checked_against_the_picture(turn, turn.pictures, words)
    async with aclosing(words), aclosing(_allowed(turn, words)) as allowed:
        async for delta in allowed:
            if text := stops.feed(delta):
                turn.emit(Text(text))
                said.append(text)
                yield text
            if stops.hit:
                turn.written = replace(turn.written, finish_reason="stop")
                break
    if text := stops.finish():
        turn.emit(Text(text))
        yield text
    if turn.pictures and not (turn.plan.verdict.declined or turn.plan.verdict.sources):
        for marks in await asyncio.to_thread(turn.pictures.marks, "".join(said)):
            turn.emit(marks)
    if turn.policy or turn.plan.verdict.declined:
        turn.emit(turn.plan.verdict)
    turn.emit(turn.written)


async def _allowed(turn: ChatTurn, words: Words) -> Words:
    plan = turn.plan
    yield f"{plan.says} " if plan.says and plan.request else plan.says
    if plan.accepts:  # such an answer is held back whole, and gives way to a quote if it strays
        answer = "".join([delta async for delta in words]).strip()
        is_cut_short = plan.verdict.sources and turn.written.finish_reason != "stop"
        if is_cut_short or not plan.accepts(answer):
            turn.written = replace(turn.written, finish_reason="stop")
            turn.plan = plan if plan.verdict.sources else replace(plan, verdict=Verdict("booth"))
            yield plan.quote
            return
        words = _at_once(answer)
    loader, claims, last = turn.services.loader, None, plan.says
    if plan.watched is not None and turn.policy and turn.policy.has_classifier:
        claims = ClaimCheck(loader.loaded.showcase.assistant, plan.watched)
    guard = await _guard(turn)
    async with aclosing(claims.screen(words) if claims else words) as checked:
        async for delta in checked:
            yield (text := guard.feed(delta) if guard else delta)
            last = text or last
            if guard and guard.hit:
                break
    yield (text := guard.finish() if guard else "")
    last = (text or last).strip()
    if ending := "decline" if guard and guard.hit else claims and claims.hit:
        turn.written = replace(turn.written, finish_reason="stop")
        said_by = Verdict("model" if last else "booth")
        turn.plan = replace(plan, verdict=Verdict("declined", declined=True) if ending == "decline" else said_by)
        yield ("… " if last and not is_punctuated(last) else "") + loader.identity().say(ending, turn.language)


async def _guard(turn: ChatTurn) -> OutputGuardrail | None:
    """The policy checks all that a model writes for blocked words. Of a bare model, only the speech is checked."""
    if turn.policy:
        return OutputGuardrail(turn.policy.blocked)
    return OutputGuardrail(await asyncio.to_thread(turn.guardrail.blocked, turn.language)) if turn.guardrail else None


async def _at_once(text: str) -> Words:
    yield text
