"""Step: the owner's policy decides who answers. A bare model answers by itself, but for a picture's text."""

import asyncio

from backend.answering import policy
from backend.answering.answer import Plan
from backend.answering.history import History
from backend.answering.identity import Identity
from backend.answering.pictures.answers import PictureAnswerer
from backend.answering.pictures.text import ShownText
from backend.answering.question import Question
from backend.gate.requests import ChatRequest
from backend.turns.chat_turn import ChatTurn


async def choose_answerer(
    turn: ChatTurn, request: ChatRequest, language: str | None, pictures: ShownText | None
) -> Plan:
    services, newest = turn.services, request.messages[-1]
    if not request.as_showcase:
        bare = Plan(request=request)
        return await PictureAnswerer(pictures, services.reader, language).plan(bare) if pictures else bare
    loaded = await services.loader.settled(turn.emit)
    has_classifier, has_picture = services.loader.has_classifier, any(each.pictures for each in request.messages)
    question = Question(
        request,
        await asyncio.to_thread(policy.sentences_of, newest.words, bool(newest.pictures), has_picture, has_classifier),
        language,
        History(request.messages[:-1], services.records),
        pictures,
        loaded,
        Identity(loaded.showcase, services.loader.settings, list(services.fleet.engines.values())),
        services.reader,
        await asyncio.to_thread(loaded.blocked, language),
        has_classifier,
    )
    return await policy.plan(question)
