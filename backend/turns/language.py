"""Step: settles the turn's language, which the policy, the model and the voice all follow."""

import asyncio
from dataclasses import replace

from backend.gate.requests import ChatRequest
from backend.text.languages import LANGUAGES, likeliest_language
from backend.turns.chat_turn import ChatTurn

_EARLIER_QUESTIONS = 4


async def detect_language(turn: ChatTurn, request: ChatRequest) -> tuple[str | None, ChatRequest]:
    """Returns the turn's language. A few words keep the one that was heard, or that the conversation was in."""
    showcase = turn.services.loader.loaded.showcase
    listed = showcase.languages
    if request.language or not request.as_showcase:
        return request.language, request
    *earlier, question = [message.words for message in request.messages if message.role == "user"]
    heard = turn.heard and turn.heard.language

    def detect() -> tuple[str, str]:
        before = showcase.first_language
        for words in earlier[-_EARLIER_QUESTIONS:]:
            before = likeliest_language(words, before, listed, is_a_question=True)
        if heard and heard in (listed or LANGUAGES):
            return before, likeliest_language(question, heard, listed)
        return before, likeliest_language(question, before, listed, is_a_question=True)

    before, language = await asyncio.to_thread(detect)
    if not (question or listed):  # only a model that hears can tell
        return None, request
    is_all_english = {before, language} == {"en"}  # in which models answer unasked
    return language, request if is_all_english else replace(request, answer_in=language)
