"""Step: streams the model's words."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from backend.engines.client import EngineClient
from backend.errors import ContextOverflow
from backend.events import Note, Progress, Text, Written
from backend.turns.chat_turn import ChatTurn
from backend.turns.fit_prompt import Prompts


async def generate(turn: ChatTurn, prompts: Prompts) -> AsyncGenerator[str, None]:
    """Yields the answer to the first prompt that fits the engine's context. Closing this stops the engine."""
    if (engine := turn.engine) is None:
        return
    await turn.scheduler.gather_burst(turn.ticket, engine)
    turn.written, has_begun = Written(engine.name, "stop"), False
    user = tuple(map(hash, turn.ticket.caller)) if engine.kind.is_our_worker else ()
    for make_job in prompts:
        job = await asyncio.to_thread(make_job)
        notes, send = list(job.notes), partial(EngineClient.chat, job=job, user=user)
        try:
            async with aclosing(engine.run(job, send, turn.request.affinity)) as events:
                async for event in events:
                    while notes and not isinstance(event, Progress):  # only those of a job that the engine took
                        turn.emit(Note(notes.pop(0), lasting=True))
                    if isinstance(event, Written):
                        turn.written = event
                    elif not isinstance(event, Text):
                        turn.emit(event)
                    elif delta := event.delta if has_begun else event.delta.lstrip():
                        has_begun = True
                        yield delta
            return
        except ContextOverflow:
            if has_begun or make_job is prompts[-1]:
                raise
