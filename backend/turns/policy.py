"""Step: the owner's policy decides who answers."""

from backend.showcase.policy import Plan
from backend.turns.chat_turn import ChatTurn


async def apply_policy(turn: ChatTurn) -> None:
    if turn.request.as_showcase:
        turn.policy = await turn.services.loader.policy(turn.language, turn.emit)
        turn.plan = await turn.policy.plan(turn.request)
    else:
        turn.plan = Plan(request=turn.request)
    if turn.plan.request:  # a second opinion is wanted only from a model
        turn.keep()
