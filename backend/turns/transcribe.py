"""Step: gives spoken messages their transcripts."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from backend.answering.history import TURNS_REMEMBERED
from backend.errors import BoothError
from backend.events import Heard, Note
from backend.gate.requests import ChatRequest, ListenRequest, Message
from backend.turns.chat_turn import ChatTurn


async def transcribe(turn: ChatTurn, request: ChatRequest) -> ChatRequest:
    """Transcribes what the policy reads. For a bare model that waits until it is known whether the model can hear."""
    *earlier, question = request.messages
    notes = [*(picture.notes for picture in question.pictures), *(clip.notes for clip in question.clips)]
    for note in dict.fromkeys(chain(*notes)):
        turn.emit(Note(note))
    if not request.as_showcase:
        return request
    try:
        question = await with_transcript(turn, request, question, is_question=True)
    except BoothError as error:
        can_hear = any(each.max_clips for each in turn.services.fleet.loaded("respond").values())
        if turn.services.loader.loaded.showcase.documents or not can_hear:
            raise
        _note_no_transcript(turn, error)
    question = replace(question, was_listened_to=True)
    for at in [at for at, message in enumerate(earlier) if message.role == "user"][-TURNS_REMEMBERED:]:
        with suppress(BoothError):  # if a model needs it, fit_prompt says why it cannot be had
            earlier[at] = await with_transcript(turn, request, earlier[at], is_question=False)
    return replace(request, messages=(*earlier, question))


async def with_transcript(turn: ChatTurn, request: ChatRequest, message: Message, is_question: bool) -> Message:
    if not message.clips or not turn.services.fleet.has("listen") or message.was_listened_to:
        return message
    services = turn.services
    how = ListenRequest(
        message.language or request.language,
        among=services.loader.loaded.showcase.languages if request.as_showcase else (),
    )
    hear = services.transcriber.hear if is_question else services.transcriber.recall
    turn.scheduler.update(turn.ticket, is_transcribing=True)
    try:
        if message.transcribing:
            heard = await asyncio.shield(message.transcribing)  # it is wanted even if this turn is not
        else:
            parts = [await hear(clip, how, turn.emit) for clip in message.clips]
            heard = Heard(" ".join(part.text for part in parts), parts[0].language)
    finally:
        turn.scheduler.update(turn.ticket, is_transcribing=False)
    if is_question:
        for note in heard.notes:
            turn.emit(Note(note))
        turn.emit(heard)
    return replace(message, transcript=heard.text, was_listened_to=True)


async def transcribe_for_display(turn: ChatTurn, request: ChatRequest, question: Message) -> None:
    """Transcribes a question that the model hears by itself, so a failure is only a note."""
    try:
        await with_transcript(turn, request, question, is_question=True)
    except BoothError as error:
        _note_no_transcript(turn, error)


def _note_no_transcript(turn: ChatTurn, error: BoothError) -> None:
    turn.emit(Note(f"The model heard you, but there is no transcript. {error.message}"))
