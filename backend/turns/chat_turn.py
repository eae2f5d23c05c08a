"""What the steps of a chat turn share."""

from dataclasses import dataclass

from backend.engines.engine import Engine
from backend.engines.fleet import Fleet
from backend.events import Written
from backend.gate.requests import ChatRequest
from backend.scheduling.scheduler import Scheduler
from backend.showcase.loader import ShowcaseLoader
from backend.showcase.pictures.answers import ReadPictures
from backend.showcase.plan import Plan
from backend.showcase.policy import Policy
from backend.turns.picture_reader import PictureReader
from backend.turns.prepared_speech import PreparedSpeech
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
    reader: PictureReader
    voices: VoiceResolver
    prepared: PreparedSpeech


class ChatTurn(Turn):
    def __init__(self, services: Services, visitor: str, request: ChatRequest) -> None:
        super().__init__(
            services.scheduler, visitor, "first_sound" if request.voice else "first_word", request.language
        )
        self.services, self.request = services, request
        self.guardrail = services.loader.speech_guardrail() if request.voice else None
        self.has_listened = False  # to the question, even if no transcript came of it
        self.pictures: ReadPictures | None = None  # only for a model that needs their text
        self.policy: Policy | None = None  # a bare model has none
        self.plan = Plan()  # who answers. Its request, if it has one, is for a model
        self.engine: Engine | None = None  # that model's
        self.written = Written("showcase", "stop")  # who wrote the reply, and why they stopped
