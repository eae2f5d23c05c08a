"""Step: the owner's policy decides who answers."""

import asyncio

from backend.showcase.plan import Plan
from backend.text.phrasebook import phrasebook
from backend.turns.chat_turn import ChatTurn


async def apply_policy(turn: ChatTurn) -> None:
    request, pictures = turn.request, turn.pictures
    if request.as_showcase:
        turn.policy = await turn.services.loader.policy(request, turn.language, pictures, turn.emit)
        turn.plan = await turn.policy.plan()
    elif pictures and not (request.response_format or request.tools.functions or request.messages[-1].steps):
        own = await asyncio.to_thread(pictures.own_answer, phrasebook(turn.language).sentences)
        turn.plan = own or Plan(request=request)
    else:
        turn.plan = Plan(request=request)
    if turn.plan.request and not turn.is_early:  # a second opinion is wanted only from a model
        turn.keep()
