"""The facade: every operation that the page, the API and the commands can ask for."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Literal

from backend.admission.capabilities import Loaded
from backend.admission.chat import check_chat
from backend.admission.requests import Author, ChatRequest, Message, Sampling, VoiceRequest
from backend.admission.speech import admit_text
from backend.admission.text import check_length
from backend.config.profile import Role
from backend.config.settings import Settings
from backend.config.showcase import Showcase
from backend.conversations.conversation import Conversation, Events
from backend.conversations.items import new_id
from backend.conversations.media import Media, MediaStore, gone
from backend.conversations.presence import Presence
from backend.conversations.speech_input import SpeechInput
from backend.conversations.store import ConversationStore
from backend.engines.fleet import Fleet
from backend.engines.readings import EngineState, read_activity, state_of
from backend.errors import BadInput, BoothError, Full
from backend.events import Heard
from backend.media.clip import Clip
from backend.media.data_urls import check_size
from backend.media.languages import identifier
from backend.media.pictures import Picture
from backend.turns.chat import ChatTurn
from backend.turns.decoding import MediaDecoder
from backend.turns.enrolment import Enrolment
from backend.turns.metrics import Metrics
from backend.turns.narration import Narrator
from backend.turns.outbox import Outbox, cancel
from backend.turns.rate_limit import RateLimit
from backend.turns.transcription import Transcriber
from backend.turns.voice_resolver import VoiceResolver
from backend.turns.waiting_room import WaitingRoom
from backend.voices.catalogue import VoiceChoice, voice_choices
from backend.voices.consent import Challenge
from backend.voices.store import VoiceStore
from backend.voices.voice import Voice

__all__ = ["Booth", "Events", "MediaKind"]

log = logging.getLogger(__name__)
MediaKind = Literal["picture", "clip", "recording"]

_MOST_OPEN_PAGES = 1000
_SECONDS_BETWEEN_SWEEPS = 60


class Booth:
    def __init__(self, settings: Settings, fleet: Fleet, showcase: Showcase) -> None:
        self.settings, self.showcase, self._fleet = settings, showcase, fleet
        self._rate = RateLimit(settings.public_turns_a_minute if settings.public else None)
        self._room = WaitingRoom(settings.max_turns, settings.max_waiting)
        self._metrics = Metrics(fleet, self._room)
        self._media = MediaStore()
        self._conversations = ConversationStore(self._media, self.chat)
        self._presence = Presence(showcase.idle_seconds if showcase.booth_mode else None)
        self._decoder = MediaDecoder(settings, self._room)
        self._transcriber = Transcriber(fleet)
        self._voices = VoiceStore(settings)
        self._enrolment = Enrolment(settings, fleet, self._transcriber, self._voices, self._decoder.in_a_thread)
        self._voice_resolver = VoiceResolver(fleet, self._voices, self._enrolment)
        self._turns: dict[asyncio.Future[None], str] = {}  # and whose each is
        self._on_erase: dict[str, Callable[[str], None]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._fleet.running():
            housekeeping = [asyncio.create_task(self._keep_house()), asyncio.create_task(self._keep_time())]
            try:
                yield
            finally:
                await cancel(*housekeeping)

    # What the booth can do, and how it is doing

    def engines(self) -> list[EngineState]:
        return [state_of(engine) for engine in self._fleet.engines.values()]

    def has(self, role: Role) -> bool:
        return self._fleet.has(role)

    def capabilities(self, role: Role) -> Loaded:
        return self._fleet.loaded(role)

    def check_model(self, role: Role, model: str | None) -> None:
        self._fleet.allowed(role, model)

    def occupancy(self) -> tuple[int, int]:
        """Turns in flight, and turns in line."""
        return len(self._room.running), len(self._room.line)

    async def activity(self) -> dict[str, dict[str, object]]:
        engines = self._fleet.engines
        return dict(zip(engines, await asyncio.gather(*map(read_activity, engines.values())), strict=True))

    async def metrics(self) -> bytes:
        return await self._metrics.exposition()

    # Media

    async def read_clip(self, data: bytes) -> Clip:
        return await self._decoder.clip(data)

    async def read_message(self, role: Author, text: str, pictures: Sequence[bytes], clips: Sequence[bytes]) -> Message:
        return await self._decoder.message(role, text, pictures, clips)

    def check_total_length(self, clips: Sequence[Clip]) -> None:
        self._decoder.check_total(clips)

    async def admit_media(self, visitor: str, kind: MediaKind, data: bytes, media_id: str | None = None) -> str:
        """Decodes an upload, keeps it for this visitor, and gives its id."""
        check_size(data, self.settings.max_upload_bytes)
        if kind == "picture":
            return self.keep_media(visitor, await self._decoder.picture(data), media_id)
        return self.keep_media(visitor, await self._decoder.clip(data) if kind == "clip" else data, media_id)

    def keep_media(self, visitor: str, media: Media, media_id: str | None = None) -> str:
        self.check_not_erased(visitor)  # which can happen while it is decoded
        self._media.put(visitor, media_id := media_id or new_id("media"), media)
        return media_id

    def has_media(self, visitor: str, media_id: str | None) -> bool:
        return self._media.find(visitor, media_id) is not None

    def picture(self, visitor: str, media_id: str) -> Picture:
        if not isinstance(picture := self._media.find(visitor, media_id), Picture):
            raise gone("picture")
        return picture

    def clip(self, visitor: str, media_id: str) -> Clip:
        if not isinstance(clip := self._media.find(visitor, media_id), Clip):
            raise gone("recording")
        return clip

    def recording(self, visitor: str, media_id: str) -> bytes:
        if not isinstance(recording := self._media.find(visitor, media_id), bytes):
            raise gone("recording")
        return recording

    def discard_media(self, visitor: str, media_id: str) -> None:
        self._media.remove(visitor, media_id)

    # Turns

    def transcribe(self, clip: Clip, visitor: str, language: str | None = None, model: str | None = None) -> Events:
        async def work(outbox: Outbox) -> None:
            outbox.tell(Heard(await self._transcriber.transcribe(clip, language, outbox.tell, model)))

        return self._turn(visitor, work)

    def start_transcript(self, clip: Clip, language: str | None) -> asyncio.Task[str] | None:
        """Transcribes ahead of the turn that will need it. Whoever keeps the result counts it as a turn."""

        async def transcript() -> str:
            async with self._room.place(Outbox(awaits="heard")):
                return await self._transcriber.transcribe(clip, language, lambda _: None)

        return asyncio.create_task(transcript()) if self.has("listen") else None

    def count_turn(self, visitor: str) -> None:
        self._rate.count(visitor)

    def chat(self, request: ChatRequest, visitor: str) -> Events:
        check_chat(request, self.settings)

        async def work(outbox: Outbox) -> None:
            cast = partial(self._voice_resolver.resolve, request.voice, visitor, outbox) if request.voice else None
            await ChatTurn(self._fleet, self._transcriber, self._room, request, outbox).run(cast)

        return self._turn(visitor, work, "first_sound" if request.voice else "first_word")

    def look_ahead(self, conversation: Conversation, media_id: str) -> Events:
        """Has a picture encoded and cached now, so that the question about it is answered sooner."""
        message = Message("user", pictures=(self.picture(conversation.visitor, media_id),))
        return self.chat(ChatRequest((message,), sampling=Sampling(1), affinity=conversation.id), conversation.visitor)

    def speak(self, text: str, voice: VoiceRequest, visitor: str, live: bool = True) -> Events:
        check_length(text, self.settings.max_text_characters, "input")

        async def work(outbox: Outbox) -> None:
            voicing = await self._voice_resolver.resolve(voice, visitor, outbox)
            narrator = Narrator(self._fleet.engines[voicing.engine], voicing, outbox, self._room, live)
            for clause in await asyncio.to_thread(admit_text, text, voicing):
                await narrator.say(clause)

        return self._turn(visitor, work, "first_sound")

    # Conversations and their visitors

    def conversation(self, visitor: str, name: str) -> Conversation:
        return self._conversations.get(visitor, name)

    def keep_conversation(self, conversation: Conversation) -> None:
        """Starts its hour, and its media's, again."""
        self._conversations.keep(conversation)
        for media_id in conversation.media_ids():
            self._media.find(conversation.visitor, media_id)

    def speech_input(self, visitor: str) -> SpeechInput:
        return SpeechInput(self.settings.max_clip_seconds, self.start_transcript, partial(self.keep_media, visitor))

    def check_room_for_a_page(self) -> None:
        if self._presence.open_pages >= _MOST_OPEN_PAGES:
            raise Full("The booth is full. This page will go on trying.")

    @contextmanager
    def open_page(self, visitor: str) -> Iterator[None]:
        """Soon after a visitor's last page has closed, its replies are stopped."""
        self._presence.arrive(visitor)
        try:
            yield
        finally:
            self._presence.leave(visitor)

    def touch(self, visitor: str, seconds_ago: float = 0) -> None:
        """A sign of life, for booth mode's clock."""
        self._presence.touch(visitor, seconds_ago)

    def seconds_left(self, visitor: str) -> float | None:
        return self._presence.seconds_left(visitor)

    def is_erased(self, visitor: str) -> bool:
        return self._presence.is_erased(visitor)

    def check_not_erased(self, visitor: str) -> None:
        if self.is_erased(visitor):
            raise BadInput("This visitor's data has been erased. Reload the page.", code="erased")

    def on_erase(self, name: str, forget: Callable[[str], None]) -> None:
        """For a view that keeps something of its own about visitors."""
        self._on_erase[name] = forget

    async def erase(self, visitor: str) -> None:
        """Removes all that is kept of a visitor, whose token is then of no more use."""
        await asyncio.to_thread(self._voices.erase, visitor)  # first, so that a failure is seen and can be retried
        self._presence.mark_erased(visitor)
        await cancel(*(turn for turn, owner in self._turns.items() if owner == visitor))  # or one could store more
        self._media.erase(visitor)
        self._transcriber.forget()
        for forget in self._on_erase.values():
            forget(visitor)
        for conversation in self._conversations.of(visitor):
            await conversation.clear()
        await asyncio.to_thread(self._voices.erase, visitor)  # what a turn stored meanwhile

    # Voices

    async def voice_choices(self, visitor: str) -> list[VoiceChoice]:
        return voice_choices(self._fleet.loaded("speak"), await asyncio.to_thread(self._voices.entries, visitor))

    def challenge(self, visitor: str) -> Challenge:
        return self._enrolment.challenge(visitor)

    def challenge_with(self, visitor: str, passage: str) -> Challenge | None:
        return self._enrolment.challenge_with(visitor, passage)

    def enrol(self, visitor: str, audio: bytes, name: str, consent: str, text: str | None = None) -> Events:
        return self._turn(visitor, partial(self._enrolment.enrol, visitor, audio, name, consent, text))

    def import_voice(self, visitor: str, file: bytes, consent: str) -> Events:
        return self._turn(visitor, partial(self._enrolment.import_file, visitor, file, consent))

    async def voice(self, visitor: str, voice_id: str) -> Voice:
        return await asyncio.to_thread(self._voices.get, visitor, voice_id)

    async def edit_voice(self, visitor: str, voice_id: str, name: str, text: str) -> None:
        await self._enrolment.edit(visitor, voice_id, name, text)

    async def delete_voice(self, visitor: str, voice_id: str) -> None:
        await asyncio.to_thread(self._voices.delete, visitor, voice_id)

    def _turn(self, visitor: str, work: Callable[[Outbox], Awaitable[None]], awaits: str = "done") -> Events:
        self.check_not_erased(visitor)
        self._rate.count(visitor)

        async def in_its_place(outbox: Outbox) -> None:
            outcome, turn = "cancelled", asyncio.current_task()
            assert turn
            self._turns[turn] = visitor
            try:
                async with self._room.place(outbox):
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
                self._metrics.record(outcome, outbox.milestones)

        return Outbox(awaits).stream(in_its_place)

    async def _keep_time(self) -> None:
        """Ends the replies of visitors who have left and, in booth mode, erases those who are idle."""
        while True:
            await asyncio.sleep(0.5)
            for conversation in (
                each for visitor in self._presence.take_departed() for each in self._conversations.of(visitor)
            ):
                if any(reply.page for reply in conversation.active_replies):
                    await conversation.interrupt()
            for visitor in self._presence.timed:
                if visitor in self._turns.values() or any(c.active_replies for c in self._conversations.of(visitor)):
                    self.touch(visitor)
                try:
                    if (left := self.seconds_left(visitor)) is not None and left <= 0:
                        await self.erase(visitor)
                    elif left is not None:  # on disk too, for the voices of a visitor who leaves during a restart
                        await asyncio.to_thread(self._voices.erase_after, visitor, time.time() + left)
                except Exception:  # the clock must go on for the others
                    log.exception("An idle visitor could not be erased")

    async def _keep_house(self) -> None:
        await asyncio.to_thread(identifier)  # its load would otherwise delay the first spoken reply
        while True:
            for store in (self._conversations, self._media, self._transcriber):
                store.expire()
            try:
                await asyncio.to_thread(self._voices.sweep)
            except OSError:
                log.exception("Expired voices could not be removed")
            await asyncio.sleep(_SECONDS_BETWEEN_SWEEPS)
