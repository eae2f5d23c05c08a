"""What the steps of a chat turn share."""

from dataclasses import dataclass

from backend.answering.history import Records
from backend.answering.reader import Reader
from backend.engines.fleet import Fleet
from backend.gate.requests import ChatRequest
from backend.scheduling.scheduler import Scheduler
from backend.showcase.loader import ShowcaseLoader
from backend.turns.ahead.prepared_speech import PreparedSpeech
from backend.turns.picture_reader import PictureReader
from backend.turns.transcriber import Transcriber
from backend.turns.turn import Turn
from backend.turns.voice_resolver import VoiceResolver


@dataclass(frozen=True)
class Services:
    """The parts of the booth that steps call."""

    scheduler: Scheduler
    fleet: Fleet
    loader: ShowcaseLoader
    transcriber: Transcriber
    ocr: PictureReader
    reader: Reader
    records: Records
    voices: VoiceResolver
    prepared: PreparedSpeech


class ChatTurn(Turn):
    def __init__(self, services: Services, visitor: str, request: ChatRequest) -> None:
        goal = "first_sound" if request.voice else "first_word"
        super().__init__(services.scheduler, visitor, goal)
        self.services = services
        self.guardrail = services.loader.speech_guardrail() if request.voice else None
