"""The facade. Every turn of the page and of the API starts here, and they find its parts here too."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from backend.admission.chat import check_chat
from backend.admission.requests import ChatRequest, Message, Sampling, VoiceRequest
from backend.admission.speech import admit_text
from backend.admission.text import check_length
from backend.config.hardware import Card
from backend.config.profile import Profile
from backend.config.settings import Settings
from backend.config.showcase import Showcase, load_showcase
from backend.engines.fleet import Fleet
from backend.errors import BoothError
from backend.events import Event, Heard
from backend.media.clip import Clip
from backend.media.languages import identifier
from backend.media.pictures import Picture
from backend.turns.chat import ChatTurn
from backend.turns.conversations import Conversations
from backend.turns.decoding import MediaDecoder
from backend.turns.enrolment import Enrolment
from backend.turns.metrics import Metrics
from backend.turns.narration import Narrator
from backend.turns.outbox import Outbox, cancel
from backend.turns.rate_limit import RateLimit
from backend.turns.transcription import Transcriber
from backend.turns.voice_resolver import VoiceResolver
from backend.turns.waiting_room import WaitingRoom
from backend.voices.catalogue import VoiceChoice, default_reference, voice_choices
from backend.voices.store import VoiceStore

log = logging.getLogger(__name__)
Events = AsyncGenerator[Event, None]


class Booth:
    def __init__(
        self, settings: Settings, profile: Profile, card: Card | None = None, showcase: Showcase | None = None
    ) -> None:
        self.settings, self.profile, self.showcase = settings, profile, showcase or load_showcase()
        self.rate = RateLimit(settings.public_turns_a_minute if settings.public else None)
        self.fleet = Fleet(profile, settings, card, default_reference())
        self.room = WaitingRoom(settings.max_turns, settings.max_waiting)
        self.metrics = Metrics(self.fleet, self.room)
        self.conversations = Conversations(settings.max_pictures)
        self.decode = MediaDecoder(settings, self.room)
        self._transcriber = Transcriber(self.fleet)
        self.voices = VoiceStore(settings)
        self.enrolment = Enrolment(settings, self.fleet, self._transcriber, self.voices, self.decode.in_a_thread)
        self._voice_resolver = VoiceResolver(self.fleet, self.voices, self.enrolment)
        self._turns: dict[asyncio.Future[None], str] = {}  # and whose each is

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.fleet.running():
            housekeeping = asyncio.create_task(self._keep_house())
            try:
                yield
            finally:
                await cancel(housekeeping)

    def transcribe(self, clip: Clip, visitor: str, language: str | None = None, model: str | None = None) -> Events:
        async def work(outbox: Outbox) -> None:
            outbox.tell(Heard(await self._transcriber.transcribe(clip, language, outbox.tell, model)))

        return self._turn(visitor, work)

    def start_transcript(self, clip: Clip, language: str | None) -> asyncio.Task[str] | None:
        """For a live line, which begins one in each pause. Whoever keeps it counts it as a turn."""

        async def transcript() -> str:
            async with self.room.place(Outbox(awaits="heard")):
                return await self._transcriber.transcribe(clip, language, lambda _: None)

        return asyncio.create_task(transcript()) if self.fleet.has("listen") else None

    def chat(self, request: ChatRequest, visitor: str) -> Events:
        check_chat(request, self.settings)

        async def work(outbox: Outbox) -> None:
            cast = partial(self._voice_resolver.resolve, request.voice, visitor, outbox) if request.voice else None
            await ChatTurn(self.fleet, self._transcriber, self.room, request, outbox).run(cast)

        return self._turn(visitor, work, "first_sound" if request.voice else "first_word")

    def converse(self, request: ChatRequest, visitor: str, conversation: str, continues: bool) -> Events:
        """A turn of a conversation that the booth remembers. The request holds only the new question."""
        key, (question,) = (visitor, conversation), request.messages
        messages = (*self.conversations.history(key, continues), question)
        events = self.chat(replace(request, messages=messages, affinity=conversation), visitor)
        return self.conversations.recording(key, question, events)

    def look_ahead(self, picture: Picture, visitor: str, conversation: str) -> Events:
        """Has a picture encoded and cached now, so that the question about it is answered sooner."""
        request = ChatRequest((Message("user", pictures=(picture,)),), sampling=Sampling(1), affinity=conversation)
        return self.chat(request, visitor)

    def speak(self, text: str, voice: VoiceRequest, visitor: str, live: bool = True) -> Events:
        check_length(text, self.settings.max_text_characters, "input")

        async def work(outbox: Outbox) -> None:
            voicing = await self._voice_resolver.resolve(voice, visitor, outbox)
            narrator = Narrator(self.fleet.engines[voicing.engine], voicing, outbox, self.room, live)
            for clause in await asyncio.to_thread(admit_text, text, voicing):
                await narrator.say(clause)

        return self._turn(visitor, work, "first_sound")

    async def voice_choices(self, visitor: str) -> list[VoiceChoice]:
        return voice_choices(self.fleet.loaded("speak"), await asyncio.to_thread(self.voices.entries, visitor))

    def enrol(self, visitor: str, audio: bytes, name: str, consent: str, text: str | None = None) -> Events:
        return self._turn(visitor, partial(self.enrolment.enrol, visitor, audio, name, consent, text))

    def import_voice(self, visitor: str, file: bytes, consent: str) -> Events:
        return self._turn(visitor, partial(self.enrolment.import_file, visitor, file, consent))

    async def erase(self, visitor: str) -> None:
        await cancel(*(turn for turn, owner in self._turns.items() if owner == visitor))  # or one could store more
        self.conversations.forget(visitor)
        self._transcriber.forget()
        await asyncio.to_thread(self.voices.erase, visitor)

    def _turn(self, visitor: str, work: Callable[[Outbox], Awaitable[None]], awaits: str = "done") -> Events:
        self.rate.count(visitor)

        async def in_its_place(outbox: Outbox) -> None:
            outcome, turn = "cancelled", asyncio.current_task()
            assert turn
            self._turns[turn] = visitor
            try:
                async with self.room.place(outbox):
                    await work(outbox)
                outcome = "done"
                outbox.mark("done")
            except Exception as error:
                outcome = error.code if isinstance(error, BoothError) else BoothError.code
                if isinstance(error, BoothError) and error.advice:
                    log.warning("%s %s", error.message, error.advice)
                raise
            finally:
                del self._turns[turn]
                self.metrics.record(outcome, outbox.milestones)

        return Outbox(awaits).stream(in_its_place)

    async def _keep_house(self) -> None:
        await asyncio.to_thread(identifier)  # its load would otherwise delay the first spoken reply
        while True:
            self.conversations.expire()
            self._transcriber.expire()
            try:
                await asyncio.to_thread(self.voices.sweep)
            except OSError:
                log.exception("Expired voices could not be removed")
            await asyncio.sleep(60)
