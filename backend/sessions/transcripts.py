"""Has listeners transcribe clips into a conversation, one at a time, so that each one's speed is its own."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

from backend.events import Heard, Phrases, Progress, Text
from backend.gate.requests import ListenRequest
from backend.media.clip import Clip
from backend.sessions.items import Listened, Reply
from backend.showcase.guardrail import BlockedWords
from backend.text.error_rate import Mark, score
from backend.turns.runner import Turns
from backend.turns.turn import Events


async def own_words(
    turns: Turns, visitor: str, clip: Clip, request: ListenRequest, blocked: BlockedWords, listened: Listened
) -> Events:
    """Yields a listener's transcript as the text of a reply, and fills `listened` in."""
    async with aclosing(turns.transcribe(clip, visitor, replace(request, is_bare=True, is_timed=True))) as events:
        yield Progress("Listening", 0)
        async for event in events:
            if isinstance(event, Phrases):
                shown = [replace(each, text=blocked.masked(each.text)) for each in event.segments]
                listened.phrases += shown
                yield Text("".join(each.text for each in shown))
            elif isinstance(event, Heard):
                listened.words = event.text
            else:
                yield event


async def after(earlier: Reply | None, events: Events) -> Events:
    """Starts once an earlier reply has been made and played."""
    async with aclosing(events):
        if earlier:
            yield Progress("Waiting for its turn")
            await earlier.finished()
            while earlier.is_active:
                await asyncio.sleep(0.1)
        async for event in events:
            yield event


def mark_errors(listened: Listened, true_text: str, language: str | None, blocked: BlockedWords) -> None:
    if listened.words is None or not true_text.strip():
        listened.score = None
        return
    scored = score(true_text, listened.words, language)
    marks = (Mark(each.kind, blocked.masked(each.true), blocked.masked(each.heard)) for each in scored.marks)
    listened.score = replace(scored, marks=tuple(marks))
