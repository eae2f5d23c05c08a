"""Step: cuts the reply into clauses as it is written, and has each spoken in order."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import aclosing, suppress

from backend.engines.engine import Engine
from backend.errors import EngineDown
from backend.events import Note
from backend.gate.jobs import Voicing
from backend.gate.requests import ChatRequest
from backend.scheduling.tasks import cancel
from backend.text.clauses import ClauseSplitter
from backend.text.languages import language_names, likeliest_language
from backend.text.phrasebook import phrasebook, phrasebooks
from backend.turns.chat_turn import ChatTurn
from backend.turns.narrator import Narrator

_CHARACTERS_TO_TELL_A_LANGUAGE = 120


async def resolve_voice(turn: ChatTurn, request: ChatRequest) -> asyncio.Task[Voicing] | None:
    """Starts to settle who speaks. The text does not wait for a speech engine that is loading or down."""
    if not request.voice:
        return None
    voice = turn.alongside(turn.services.voices.resolve(request.voice, turn))
    if not turn.services.fleet.is_loading("speak"):
        with suppress(EngineDown):
            await voice
    return voice


async def speak(
    turn: ChatTurn,
    request: ChatRequest,
    language: str | None,
    text: AsyncGenerator[str, None],
    voice: Awaitable[Voicing] | None,
    model: Engine | None,
) -> None:
    """Reads the text to its end, and only then raises a failure to speak."""
    splitter, clauses = ClauseSplitter(), asyncio.Queue[str | None]()

    def hand_over(ready: list[str]) -> None:
        for clause in ready:
            clauses.put_nowait(clause)
            turn.scheduler.update(turn.ticket, clauses=turn.ticket.clauses + 1)

    if voice:
        turn.alongside(_narrate(turn, request, language, voice, model, splitter, clauses))
        await asyncio.sleep(0)  # so that a slow voice can ask for shorter first clauses
    async with aclosing(text):
        async for delta in text:
            hand_over(splitter.feed(delta) if voice else [])
    hand_over(splitter.finish())
    clauses.put_nowait(None)


async def _narrate(
    turn: ChatTurn,
    chat: ChatRequest,
    spoken_to_in: str | None,
    voice: Awaitable[Voicing],
    model: Engine | None,
    splitter: ClauseSplitter,
    clauses: asyncio.Queue[str | None],
) -> None:
    asked_for, voices, request = await voice, turn.services.voices, chat.voice
    assert request
    language = spoken_to_in or next(iter(asked_for.languages), "en")
    voicings = {language: await voices.in_language(request, asked_for, language, turn)}
    engine = turn.services.fleet.engines[(voicings[language] or asked_for).engine]
    if is_slow := bool(engine.capabilities and engine.capabilities.is_slow_to_start):
        splitter.start_quickly()
    if chat.live:
        await turn.scheduler.buffer_clauses(turn.ticket, engine, is_slow)
    narrator, before, noted = Narrator(turn, turn.services.fleet, chat.live), "", set()
    async for clause, its_language in _with_languages(clauses, language):
        if its_language not in voicings:
            voicings[its_language] = await voices.in_language(request, asked_for, its_language, turn)
        if turn.guardrail and model:  # marks can hide a phrase from `screen`
            await asyncio.to_thread(turn.guardrail.check, f"{before} {clause}", spoken_to_in)
        if voicing := voicings[its_language]:
            prepared = turn.services.prepared.find(clause, voicing)
            is_held = not (before or prepared) and chat.live and engine.shares_cores
            holding = asyncio.create_task(_hold_the_model(turn, model)) if is_held and model else None
            try:
                await narrator.say(before := clause, voicing, prepared)
            finally:
                await cancel(holding)
        elif its_language not in noted:
            noted.add(its_language)
            turn.emit(_not_spoken(its_language, spoken_to_in, asked_for, voices.is_chosen(request)))


async def _hold_the_model(turn: ChatTurn, model: Engine) -> None:
    """Gives a lone visitor's first clause all the cores. The model catches up while that is played."""
    scheduler, is_writing = turn.scheduler, "written" not in turn.ticket.milestones
    if model.kind.is_our_worker and is_writing and scheduler.is_alone(turn.ticket):
        async with model.replicas[0].client.held():  # a failure is the model's, and its own stream reports it
            await scheduler.until_first_sound_or_company(turn.ticket)


async def _with_languages(clauses: asyncio.Queue[str | None], language: str) -> AsyncIterator[tuple[str, str]]:
    """Yields each clause with its language. A few words prove little, so a change of language waits for more."""
    doubtful: list[str] = []
    recent, likeliest = "", language
    while (clause := await clauses.get()) is not None:
        doubtful.append(clause)
        recent = f"{recent[-_CHARACTERS_TO_TELL_A_LANGUAGE:]} {clause}"
        likeliest = likeliest_language(recent, language)
        if likeliest == language or len(recent) >= _CHARACTERS_TO_TELL_A_LANGUAGE:
            language = likeliest
            while doubtful:
                yield doubtful.pop(0), language
    for clause in doubtful:
        yield clause, likeliest


def _not_spoken(language: str, spoken_to_in: str | None, voicing: Voicing, is_chosen: bool) -> Note:
    if language == spoken_to_in and language in phrasebooks():
        return Note(phrasebook(language).sentences["not_this_voice" if is_chosen else "no_voice"])
    spoken, written = language_names(voicing.languages), language_names([language])
    return Note(f"This voice speaks {spoken}, so what is in {written} is shown but not spoken.")
