"""Step: reads the text in the conversation's pictures, if the model that will see them needs that."""

import asyncio
from dataclasses import replace

from backend.answering.pictures.text import ShownText
from backend.errors import BoothError, Incompatible
from backend.events import Note
from backend.gate.chat import route_chat
from backend.gate.requests import ChatRequest
from backend.media.reading import SCRIPTS
from backend.turns.chat_turn import ChatTurn
from backend.turns.transcribe import with_transcript

_MAX_PICTURES = 4


async def read_pictures(turn: ChatTurn, request: ChatRequest) -> tuple[ShownText | None, ChatRequest]:
    services = turn.services
    shown = [message.pictures for message in request.messages if message.pictures]
    if request.is_compared or not (shown and await _needs_ocr(turn, request)):
        return None, request
    *earlier, question = request.messages
    question = await with_transcript(turn, request, question, is_question=True)
    request = replace(request, messages=(*earlier, question))
    pictures = [picture for each in shown for picture in each][-max(_MAX_PICTURES, len(shown[-1])) :]
    try:
        readings = {picture: await services.ocr.read(picture) for picture in pictures}
    except BoothError as error:
        turn.emit(Note(f"The picture's text could not be read, so do not rely on a figure. {error.message}"))
        return None, request
    if not all(readings[picture].is_whole for picture in question.pictures):
        turn.emit(Note("This picture has too much text, so its end was not read. Crop it to the part that matters."))
    if not all(readings[picture].is_legible for picture in question.pictures):
        turn.emit(Note(f"Some of this picture's text could not be read. The booth reads sharp print in {SCRIPTS}."))
    has_classifier = services.loader.has_classifier
    return await asyncio.to_thread(ShownText, readings, shown[-1], question.words, has_classifier), request


async def _needs_ocr(turn: ChatTurn, request: ChatRequest) -> bool:
    fleet = turn.services.fleet
    try:
        name = await fleet.choose("respond", request.model, lambda loaded: route_chat(loaded, request), turn.emit)
    except Incompatible:  # the booth may still answer by itself
        return False
    return fleet.loaded("respond")[name].needs_ocr
