"""Step: the output guardrail. It is the only way from a model's words to the visitor's eyes and ears."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from backend.events import Text, Verdict
from backend.showcase.guardrail import OutputGuardrail
from backend.text.speakable import is_punctuated
from backend.text.stop_strings import StopStrings
from backend.turns.chat_turn import ChatTurn

Words = AsyncGenerator[str, None]


async def screen(turn: ChatTurn, words: Words) -> Words:
    """Shows and yields the text that may be seen, up to the request's first stop string."""
    stops = StopStrings(turn.request.sampling.stop)
    async with aclosing(words), aclosing(_allowed(turn, words)) as allowed:
        async for delta in allowed:
            if text := stops.feed(delta):
                turn.emit(Text(text))
                yield text
            if stops.hit:
                turn.written = replace(turn.written, finish_reason="stop")
                break
    if text := stops.finish():
        turn.emit(Text(text))
        yield text
    if turn.policy or turn.plan.verdict.declined:
        turn.emit(turn.plan.verdict)
    turn.emit(turn.written)


async def _allowed(turn: ChatTurn, words: Words) -> Words:
    plan = turn.plan
    yield f"{plan.says} " if plan.says and plan.request else plan.says
    if plan.accepts:  # an answer from documents is held back whole, and gives way to the quote if it strays
        answer = "".join([delta async for delta in words])
        is_good = turn.written.finish_reason == "stop" and plan.accepts(answer)
        turn.written = replace(turn.written, finish_reason="stop")
        yield answer.strip() if is_good else plan.quote
        return
    guard, last = await _guard(turn), plan.says
    async for delta in words:
        yield (text := guard.feed(delta) if guard else delta)
        last = text or last
        if guard and guard.hit:
            break
    if guard:
        yield (text := guard.finish())
        if guard.hit:
            turn.written = replace(turn.written, finish_reason="stop")
            turn.plan = replace(plan, verdict=Verdict(declined=guard.hit == "blocked"))
            is_cut_short = (last := (text or last).strip()) and not is_punctuated(last)
            yield ("… " if is_cut_short else "") + _ending(turn, guard.hit)


async def _guard(turn: ChatTurn) -> OutputGuardrail | None:
    """The policy checks for blocked words and false claims. A bare model's speech is checked for the words alone."""
    if turn.policy:
        return turn.policy.guardrail(turn.plan.request) if turn.plan.request else None
    return OutputGuardrail(await asyncio.to_thread(turn.guardrail.blocked, turn.language)) if turn.guardrail else None


def _ending(turn: ChatTurn, hit: str) -> str:
    return turn.policy.instead_of(hit) if turn.policy else turn.services.loader.loaded.showcase.decline
