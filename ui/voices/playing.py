"""What the Voices tab's one Player is given to play."""

from backend.gate.capabilities import Task
from backend.gate.requests import VoiceRequest
from backend.sessions.conversation import Relay
from backend.sessions.items import Reply
from backend.text.languages import language_code
from backend.turns.turn import Events
from ui.visitor import Visitor

CONVERSATION = "voices"
SAMPLE = "Hello! This is how I sound when I read something new."


async def play(visitor: Visitor, events: Events, relay: Relay | None = None, synthetic: bool = True) -> Reply:
    conversation = visitor.conversation(CONVERSATION)
    await conversation.clear()
    return conversation.record(events, Reply(spoken=True, page=visitor.page, synthetic=synthetic), relay)


def read_aloud(
    visitor: Visitor, text: str, voice: str | None, language: str, instructions: str = "", task: Task | None = None
) -> Events:
    voice = voice if instructions.strip() or task else visitor.booth.voices.as_chosen(voice)
    language = "en" if text == SAMPLE else language  # the page has it in only some of the languages
    request = VoiceRequest(
        voice, task=task, instructions=instructions.strip() or None, language=language_code(language)
    )
    return visitor.booth.turns.speak(text, request, visitor.token)
