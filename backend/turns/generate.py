"""Step: streams the model's words."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from backend.answering.answer import Draft
from backend.engines.client import EngineClient
from backend.errors import ContextOverflow
from backend.events import FirstTokens, Note, Progress, Text, Written
from backend.turns.chat_turn import ChatTurn
from backend.turns.fit_prompt import Prompt


def generate(turn: ChatTurn, prompt: Prompt | None) -> Draft:
    """Returns the answer to the first job that fits the engine's context. Closing its words stops the engine."""
    draft = Draft()
    draft.words = _words(turn, prompt, draft)
    return draft


async def _words(turn: ChatTurn, prompt: Prompt | None, draft: Draft) -> AsyncGenerator[str, None]:
    if prompt is None:
        return
    await turn.scheduler.gather_burst(turn.ticket, engine := prompt.engine)
    draft.written, has_begun = Written(engine.name, "stop"), False
    user = tuple(map(hash, turn.ticket.caller)) if engine.kind.is_our_worker else ()
    for make_job in prompt.jobs:
        job = await asyncio.to_thread(make_job)
        notes, send = list(job.notes), partial(EngineClient.chat, job=job, user=user)
        try:
            async with aclosing(engine.run(job, send, prompt.affinity)) as events:
                async for event in events:
                    while notes and not isinstance(event, Progress):  # only those of a job that the engine took
                        turn.emit(Note(notes.pop(0), lasting=True))
                    if isinstance(event, Written):
                        draft.written = event
                    elif isinstance(event, FirstTokens):
                        draft.first_tokens = event.logprobs
                    elif not isinstance(event, Text):
                        turn.emit(event)
                    elif delta := event.delta if has_begun else event.delta.lstrip():
                        has_begun = True
                        yield delta
            return
        except ContextOverflow:
            if has_begun or make_job is prompt.jobs[-1]:
                raise
