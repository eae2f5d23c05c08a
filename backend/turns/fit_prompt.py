"""Step: chooses the model, and has the gate fit the conversation to it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from backend.engines.engine import Engine
from backend.events import Note
from backend.gate.chat import admit_chat, audio_to_send, route_chat
from backend.gate.jobs import ChatJob
from backend.gate.requests import ChatRequest
from backend.turns.chat_turn import ChatTurn
from backend.turns.transcribe import transcribe_for_display, with_transcript

# The gate counts tokens by estimate. Where the engine counts more, less of the history is offered.
_SHARES_FOR_HISTORY = (1, 0.5, 0)


@dataclass(frozen=True)
class Prompt:
    engine: Engine
    jobs: list[Callable[[], ChatJob]]  # makers of the job to try, each with less history than the last
    affinity: str


async def fit_prompt(turn: ChatTurn, request: ChatRequest | None) -> Prompt | None:
    """Returns None if no model is to answer."""
    if request is None:
        return None
    fleet = turn.services.fleet
    name = await fleet.choose("respond", request.model, lambda loaded: route_chat(loaded, request), turn.emit)
    engine, capabilities = fleet.engines[name], fleet.loaded("respond")[name]
    by_default = request.model in (None, "", "default") and not any(each.pictures for each in request.messages)
    if by_default and (awaited := fleet.awaited_before(name)):
        turn.emit(Note(f"{awaited.title} is not ready, so {engine.title} answers."))

    can_hear = capabilities.max_clips and any(each.clips for each in request.messages)
    heard_directly = await asyncio.to_thread(audio_to_send, request.messages, capabilities) if can_hear else ()
    last = len(request.messages) - 1
    messages = [
        message if at in heard_directly else await with_transcript(turn, request, message, is_question=at == last)
        for at, message in enumerate(request.messages)
    ]
    if last in heard_directly:
        turn.alongside(transcribe_for_display(turn, request, messages[-1]))
    transcribed = replace(request, messages=tuple(messages))
    jobs = [partial(admit_chat, transcribed, name, capabilities, share) for share in _SHARES_FOR_HISTORY]
    return Prompt(engine, [*jobs], request.affinity)
