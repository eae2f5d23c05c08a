"""Step: cuts the reply into clauses as it is written, and has each spoken in order."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import aclosing, suppress

from backend.errors import EngineDown
from backend.events import Note
from backend.gate.jobs import Voicing
from backend.text.clauses import ClauseSplitter
from backend.text.languages import foreign_language, language_names
from backend.turns.chat_turn import ChatTurn
from backend.turns.narrator import Narrator

_CHARACTERS_TO_TELL_A_LANGUAGE = 120


async def resolve_voice(turn: ChatTurn) -> asyncio.Task[Voicing] | None:
    """Starts to settle who speaks. The text does not wait for a speech engine that is loading or down."""
    if not turn.request.voice:
        return None
    voice = turn.alongside(turn.services.voices.resolve(turn.request.voice, turn))
    if not turn.services.fleet.is_loading("speak"):
        with suppress(EngineDown):
            await voice
    return voice


async def speak(turn: ChatTurn, text: AsyncGenerator[str, None], voice: Awaitable[Voicing] | None) -> None:
    """Reads the text to its end, and only then raises a failure to speak."""
    splitter, clauses = ClauseSplitter(), asyncio.Queue[str | None]()

    def hand_over(ready: list[str]) -> None:
        for clause in ready:
            clauses.put_nowait(clause)
            turn.scheduler.update(turn.ticket, clauses=turn.ticket.clauses + 1)

    if voice:
        turn.alongside(_narrate(turn, voice, splitter, clauses))
        await asyncio.sleep(0)  # so that a slow voice can ask for shorter first clauses
    async with aclosing(text):
        async for delta in text:
            hand_over(splitter.feed(delta) if voice else [])
    hand_over(splitter.finish())
    clauses.put_nowait(None)


async def _narrate(
    turn: ChatTurn, voice: Awaitable[Voicing], splitter: ClauseSplitter, clauses: asyncio.Queue[str | None]
) -> None:
    voicing, before = await voice, ""
    engine = turn.services.fleet.engines[voicing.engine]
    if is_slow := bool(engine.capabilities and engine.capabilities.is_slow_to_start):
        splitter.start_quickly()
    if turn.request.live:
        await turn.scheduler.buffer_clauses(turn.ticket, engine, is_slow)
    narrator = Narrator(turn, engine, voicing, turn.request.live)
    async for clause in _in_the_voices_language(turn, clauses, voicing):
        if turn.guardrail and turn.plan.request and not turn.plan.accepts:  # marks can hide a phrase from `screen`
            await asyncio.to_thread(turn.guardrail.check, f"{before} {clause}", turn.language)
        await narrator.say(before := clause)


async def _in_the_voices_language(
    turn: ChatTurn, clauses: asyncio.Queue[str | None], voicing: Voicing
) -> AsyncIterator[str]:
    """Yields the clauses that this voice can say. A few words prove little, so a doubtful start waits for more."""
    doubtful: list[str] = []
    recent, foreign, is_noted = "", None, False

    def note() -> None:
        nonlocal is_noted
        if not is_noted:
            is_noted = True
            spoken, written = language_names(voicing.languages), language_names([str(foreign)])
            turn.emit(Note(f"This voice speaks {spoken}, so what is in {written} is shown but not spoken."))

    while (clause := await clauses.get()) is not None:
        recent = f"{recent[-_CHARACTERS_TO_TELL_A_LANGUAGE:]} {clause}"
        doubtful.append(clause)
        foreign = foreign_language(recent, voicing.languages) if voicing.languages else None
        if foreign is None:
            while doubtful:
                yield doubtful.pop(0)
        elif len(recent) >= _CHARACTERS_TO_TELL_A_LANGUAGE:
            note()
            doubtful.clear()
    if doubtful:
        note()
