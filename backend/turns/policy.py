"""Step: the owner's policy decides who answers."""

from backend.showcase.plan import Plan
from backend.turns.chat_turn import ChatTurn


async def apply_policy(turn: ChatTurn) -> None:
    if turn.request.as_showcase:
        turn.policy = await turn.services.loader.policy(turn.request, turn.language, turn.emit)
        turn.plan = await turn.policy.plan()
    else:
        turn.plan = Plan(request=turn.request)
    if turn.plan.request:  # a second opinion is wanted only from a model
        turn.keep()
