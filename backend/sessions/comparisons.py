"""Puts two models' replies to one input side by side, with their names hidden until the vote if that is wanted."""

import random
import re
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace

from backend.errors import BadInput, BoothError
from backend.events import Note, Progress, Written
from backend.sessions.conversation import Conversation
from backend.sessions.items import Comparison, Contender, Reply
from backend.turns.turn import Events

# It is given the new reply, and the one on its left if there is one.
Start = Callable[[Contender, Reply, Reply | None], Events]

_HIDDEN_LABELS = ("A", "B")


def compare(conversation: Conversation, comparison: Comparison, page: str, start: Start) -> None:
    def redraw(_: object) -> None:  # the vote opens on both once the last has finished
        for each in comparison.replies:
            conversation.changed(each)

    order = random.sample((0, 1), 2) if comparison.is_blind else (0, 1)
    for label, at in zip(_HIDDEN_LABELS, order, strict=True):
        contender, left = comparison.contenders[at], next(iter(comparison.replies), None)
        reply = Reply(comparison.role == "speak", page, label if comparison.is_blind else contender.title)
        reply.comparison, reply.contender = comparison, at
        events = start(contender, reply, left)
        comparison.replies.append(reply)
        conversation.record(_nameless(events, contender) if comparison.is_blind else events, reply)
        assert reply.task
        reply.task.add_done_callback(redraw)


def take_vote(conversation: Conversation, comparison: Comparison, winner: Reply | None) -> None:
    """Shows the names. With no winner it is a tie."""
    if not comparison.takes_a_vote:
        raise BadInput("This comparison cannot take a vote. Ask again for a new one.")
    comparison.has_a_vote, comparison.winner = True, winner
    for reply in comparison.replies:
        reply.label = comparison.contenders[reply.contender].title
        conversation.changed(reply)


async def _nameless(events: Events, contender: Contender) -> Events:
    """Takes a contender's names out of all that the booth says about it."""
    names = sorted({contender.name, contender.title, contender.model}, key=len, reverse=True)
    pattern = re.compile(rf"(?i)(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)")
    try:
        async with aclosing(events):
            async for event in events:
                if isinstance(event, Note):
                    event = replace(event, message=pattern.sub("this model", event.message))
                elif isinstance(event, Progress):
                    event = replace(event, label=pattern.sub("this model", event.label))
                yield replace(event, engine="") if isinstance(event, Written) else event
    except BoothError as error:
        raise BoothError(pattern.sub("this model", error.message), code=error.code) from error
