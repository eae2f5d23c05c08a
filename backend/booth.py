"""The facade: every operation that the page, the API and the commands can ask for."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Literal

from backend.config.profile import Role
from backend.config.settings import Settings
from backend.config.showcase import Showcase
from backend.console.metrics import Metrics
from backend.console.monitor import Monitor, TurnRecord
from backend.console.question_log import QuestionLog
from backend.engines.fleet import Fleet
from backend.engines.readings import EngineState, read_activity, state_of
from backend.errors import BadInput, Full, NotFound, SetupError
from backend.events import Heard, Note
from backend.gate.capabilities import CapabilitiesByEngine
from backend.gate.chat import as_a_turn, check_chat
from backend.gate.openai_names import is_openai_model
from backend.gate.requests import Author, ChatRequest, ListenRequest, Message, Sampling, Tools, VoiceRequest
from backend.gate.speech import admit_text
from backend.gate.text import check_length
from backend.gate.tools import unmet_need
from backend.media.clip import Clip
from backend.media.data_urls import check_size
from backend.media.pictures import Picture
from backend.scheduling.rate_limit import RateLimit
from backend.scheduling.scheduler import WaitingRoom
from backend.scheduling.shares import Budget, Lease
from backend.sessions.conversation import Conversation, Events
from backend.sessions.items import new_id
from backend.sessions.media import Media, MediaStore, gone
from backend.sessions.presence import Presence
from backend.sessions.speech_input import SpeechInput
from backend.sessions.store import ConversationStore
from backend.showcase.loader import CapabilitiesByEngine as LoadedShowcase
from backend.showcase.loader import ShowcaseLoader
from backend.text.languages import identifier
from backend.turns.chat import ChatTurn
from backend.turns.decoding import PATIENCE_SECONDS, MediaDecoder
from backend.turns.enrolment import Enrolment
from backend.turns.narration import Narrator
from backend.turns.outbox import Outbox, cancel
from backend.turns.runner import TurnRunner, Work, stopped_by_the_host
from backend.turns.transcription import Transcriber
from backend.turns.voice_resolver import VoiceResolver
from backend.voices.catalogue import VoiceChoice, bundled_voices
from backend.voices.consent import Challenge
from backend.voices.store import TEMPORARY_VOICE_DAYS, VoiceStore
from backend.voices.voice import Voice

__all__ = ["Booth", "Events", "MediaKind"]

log = logging.getLogger(__name__)
MediaKind = Literal["picture", "clip", "recording"]

_MOST_OPEN_PAGES = 1000
_SECONDS_BETWEEN_SWEEPS = 60
_REQUEST_BYTES, _SPARE_BYTES = 300 * 2**20, 70 * 2**20
_MOST_FOR_ONE = 160 * 2**20  # or the largest would wait for a moment at which nobody else holds any
_SOUND_BYTES_A_CHARACTER = 7000  # a fifteenth of a second, in pieces and as a file


class Booth:
    def __init__(self, settings: Settings, fleet: Fleet, showcase: Showcase) -> None:
        self.settings, self._fleet = settings, fleet
        self._loader = ShowcaseLoader(settings, fleet, showcase)
        self._monitor, self._log = Monitor(keeps=bool(settings.operator_key)), QuestionLog(settings.data_dir)
        if showcase.keep_log:
            self._log.open()
        self._room = WaitingRoom(settings.max_turns, settings.max_waiting)
        self._metrics = Metrics(fleet, self._room)
        self._media = MediaStore()
        self._conversations = ConversationStore(self._media, self.chat)
        self._presence = Presence(showcase.idle_seconds if showcase.booth_mode else None)
        self._decoder = MediaDecoder(settings)
        self._requests = Budget(_REQUEST_BYTES, _SPARE_BYTES, settings.max_turns + settings.max_waiting)
        self._transcriber = Transcriber(fleet, self._room, self._loader.vocabulary)
        self._voices = VoiceStore(settings)
        self._enrolment = Enrolment(settings, fleet, self._transcriber, self._voices, self._decoder.sound)
        self._voice_resolver = VoiceResolver(fleet, self._voices, self._enrolment, self._loader)
        rate = RateLimit(settings.public_turns_a_minute if settings.has_strangers else None)
        self._turns = TurnRunner(self._room, rate, self._metrics)
        self._on_erase: dict[str, Callable[[str], None]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._fleet.running():
            chores = (self._loader.run(), self._keep_house(), self._keep_time(), self._tell_the_owner())
            housekeeping = [asyncio.create_task(chore) for chore in chores]
            try:
                yield
            finally:
                await cancel(*housekeeping)

    # What the booth can do, and how it is doing

    @property
    def showcase(self) -> Showcase:
        return self._loader.loaded.showcase

    def engines(self) -> list[EngineState]:
        """The documents' engine is not ready until they are indexed."""
        states, indexing = map(state_of, self._fleet.engines.values()), self._loader.indexing
        return [
            replace(each, status=indexing)
            if indexing and (each.role, each.status.state) == ("retrieve", "ready")
            else each
            for each in states
        ]

    async def prepared(self) -> list[str]:
        """Waits until what the showcase needs has been loaded, and gives what failed to be."""
        while not self._loader.is_settled:
            await asyncio.sleep(0.1)
        return self._loader.failures()

    def policy_warnings(self) -> list[str]:
        return self._loader.warnings()

    def showcase_warnings(self) -> list[str]:
        voices = self._voice_resolver
        about_voices = [voices.missing_voice(self._loader.loaded), voices.unspoken_languages()]
        return [*self._loader.warnings(), *filter(None, about_voices)]

    def is_showcase(self, model: str | None) -> bool:
        """Whether a chat model's name means the page's assistant."""
        return model == "showcase" and model not in self._fleet.engines

    def has(self, role: Role) -> bool:
        return self._fleet.has(role)

    def capabilities(self, role: Role) -> CapabilitiesByEngine:
        return self._fleet.loaded(role)

    def is_openai_model(self, role: Role, model: str | None) -> bool:
        """Whether a name is one of OpenAI's, and so means the default."""
        return model not in self._fleet.engines and is_openai_model(model, role)

    def check_model(self, role: Role, model: str | None) -> None:
        if not ((role == "respond" and self.is_showcase(model)) or self.is_openai_model(role, model)):
            self._fleet.allowed(role, model)

    def takes_tools(self, model: str) -> bool:
        """So far as is known: an engine that is still loading may."""
        engines = () if self.is_showcase(model) else self._fleet.allowed("respond", model)
        return any(not engine.capabilities or engine.capabilities.takes_tools for engine in engines)

    def voice_in_force(self, voice: str | None) -> str | None:
        return voice if self._fleet.is_loading("speak") else self._voice_resolver.stand_in(VoiceRequest(voice)).voice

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

    def check_total_size(self, messages: Sequence[Message]) -> None:
        self._decoder.check_total(messages)

    async def reserve_memory(self, size: int) -> Lease:
        """For a request's body, before it is read."""
        return await self._requests.acquire(min(size, _MOST_FOR_ONE), PATIENCE_SECONDS)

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

    def transcribe(self, clip: Clip, visitor: str, request: ListenRequest | None = None) -> Events:
        asked = request or ListenRequest()
        check_length(asked.prompt, self.settings.max_text_characters, "prompt")
        model, notes = self._our_model("listen", asked.model)

        async def work(outbox: Outbox) -> None:
            for note in (*notes, *clip.notes):
                outbox.tell(Note(note))
            outbox.tell(await self._transcriber.hear(clip, replace(asked, model=model), outbox.tell))

        return self._turn(visitor, work)

    def start_transcript(self, clip: Clip, language: str | None) -> asyncio.Task[Heard] | None:
        """Transcribes ahead of the turn that will need it. Whoever keeps the result counts it as a turn."""

        async def transcript() -> Heard:
            async with self._room.place(Outbox(awaits="heard")):
                return await self._transcriber.hear(clip, ListenRequest(language), lambda _: None)

        return asyncio.create_task(transcript()) if self.has("listen") else None

    def count_turn(self, visitor: str) -> None:
        self._turns.count(visitor)

    def chat(self, request: ChatRequest, visitor: str) -> Events:
        model, notes = self._our_model("respond", request.model)
        request = as_a_turn(replace(request, model=model))
        check_chat(request, self.settings)
        if self.is_showcase(request.model):
            request = replace(request, model=None, as_showcase=True)
        self.check_model("respond", request.model)
        if request.as_showcase:  # a call or a form of JSON would get round the policy
            if need := unmet_need(request, None, "The showcase"):
                raise need
            notes += ["The showcase calls no tools, so it answers in words."] * bool(request.tools.functions)
            language = request.language or next(iter(self.showcase.languages), None)
            request = replace(request, language=language, tools=Tools())

        async def work(outbox: Outbox) -> None:
            for note in notes:
                outbox.tell(Note(note, lasting=True))
            cast = partial(self._voice_resolver.resolve, request.voice, visitor, outbox) if request.voice else None
            policy = partial(self._loader.policy, request.language, outbox.tell) if request.as_showcase else None
            characters = 4 * min(request.sampling.max_tokens or 100, 5000) if request.voice and not request.live else 0
            guardrail = self._loader.speech_guardrail() if request.voice else None
            async with self._room_for_sound(characters):
                await ChatTurn(self._fleet, self._transcriber, self._room, request, outbox, guardrail).run(cast, policy)

        newest = request.messages[-1]
        words = ["(a picture)" if newest.pictures else "", newest.text, "" if newest.clips else newest.transcript]
        on_end = self._add_to_the_log if self.showcase.keep_log and request.as_showcase else None
        record = partial(self._monitor.begin, visitor, " ".join(filter(None, words)), on_end=on_end)
        is_watched = request.as_showcase or (request.voice and self.settings.has_strangers)
        return self._turn(
            visitor, work, "first_sound" if request.voice else "first_word", record if is_watched else None
        )

    def look_ahead(self, conversation: Conversation, media_id: str) -> Events:
        """Has a picture encoded and cached now, so that the question about it is answered sooner."""
        message = Message("user", pictures=(self.picture(conversation.visitor, media_id),))
        return self.chat(ChatRequest((message,), sampling=Sampling(1), affinity=conversation.id), conversation.visitor)

    def speak(self, text: str, voice: VoiceRequest, visitor: str, live: bool = True) -> Events:
        check_length(text, self.settings.max_text_characters, "input")
        model, notes = self._our_model("speak", voice.model)
        voice = replace(voice, model=model, instructions_optional=bool(notes))

        async def work(outbox: Outbox) -> None:
            for note in notes:
                outbox.tell(Note(note))
            if guardrail := self._loader.speech_guardrail():
                await asyncio.to_thread(guardrail.check, text, voice.language)
            voicing = await self._voice_resolver.resolve(voice, visitor, outbox)
            narrator = Narrator(self._fleet.engines[voicing.engine], voicing, outbox, self._room, live)
            clauses = await asyncio.to_thread(admit_text, text, voicing)
            async with self._room_for_sound(0 if live else len(text) / voice.speed):
                for clause in clauses:
                    await narrator.say(clause)

        return self._turn(visitor, work, "first_sound", partial(self._monitor.begin, visitor, "(read aloud)", text))

    # Conversations and their visitors

    def conversation(self, visitor: str, name: str) -> Conversation:
        return self._conversations.get(visitor, name)

    def keep_conversation(self, conversation: Conversation) -> None:
        """Starts its hour, and its media's, again."""
        self._conversations.keep(conversation)
        for media_id in conversation.media_ids():
            self._media.find(conversation.visitor, media_id)

    def discard_conversation(self, conversation: Conversation) -> None:
        self._conversations.discard(conversation)

    def speech_input(self, visitor: str) -> SpeechInput:
        keep = partial(self.keep_media, visitor)
        return SpeechInput(self.settings.max_clip_seconds, self._decoder.clip_of, self.start_transcript, keep)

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

    async def erase(self, visitor: str | None, from_the_log: bool = True) -> None:
        """Removes all that is kept of one visitor, whose token is then of no more use, or of everyone.

        Making way for the next visitor leaves the log, which would otherwise stay empty in booth mode.
        """
        await self._erase_from_disk(visitor, from_the_log)  # first, so that a failure is seen and can be retried
        for token in (tokens := self._presence.seen if visitor is None else [visitor]):  # a program's key stays usable
            self._presence.mark_erased(token)
        erased = BadInput("This turn was ended, because its visitor's data was erased.", code="erased")
        await self._turns.end(visitor, erased)  # or one could store more
        self._media.erase(visitor)
        self._monitor.erase(visitor)
        self._transcriber.forget()
        for forget, token in product(self._on_erase.values(), tokens):
            forget(token)
        for conversation in self._conversations.of(visitor):
            await conversation.clear()
        await self._erase_from_disk(visitor, from_the_log)  # what a turn stored meanwhile

    async def _erase_from_disk(self, visitor: str | None, from_the_log: bool) -> None:
        if from_the_log:
            await self._log.erase(visitor)
        await asyncio.to_thread(self._voices.erase, visitor)
        await asyncio.to_thread(self._voices.remove_orphaned_fits)

    # The console

    def latest_turns(self) -> list[TurnRecord]:
        return self._monitor.latest()

    async def stop_replies(self, turn: int | None = None) -> None:
        """Ends all that is being made or played, or only what is for the visitor of one of the latest turns."""
        visitor = next((record.visitor for record in self._monitor.latest() if record.number == turn), None)
        if turn is not None and visitor is None:
            raise NotFound(f"Turn {turn} is not among the latest. Choose one from the table.")
        for conversation in self._conversations.of(visitor):
            await conversation.interrupt()
        await self._turns.end(visitor, stopped_by_the_host())

    @property
    def notice(self) -> str | None:
        """What visitors are told while the booth is paused."""
        return self._turns.notice

    async def pause(self, notice: str | None) -> None:
        """None resumes."""
        self._turns.notice = notice
        if notice:
            await self.stop_replies()

    async def reload_showcase(self) -> None:
        def check(loaded: LoadedShowcase) -> None:
            if missing := self._voice_resolver.missing_voice(loaded):
                raise SetupError(missing)
            if loaded.showcase.keep_log:
                self._log.open()

        await self._loader.reload(check)
        self._presence.idle_seconds = self.showcase.idle_seconds if self.showcase.booth_mode else None

    @property
    def log_warning(self) -> str | None:
        return self._log.warning

    async def unanswered(self, most: int) -> list[tuple[str, int, str]]:
        return await self._log.unanswered(most)

    async def log_as_csv(self) -> bytes:
        return await self._log.as_csv()

    # Voices

    async def voice_choices(self, visitor: str) -> list[VoiceChoice]:
        return await self._voice_resolver.choices(visitor)

    async def renew_temporary_voices(self, visitor: str) -> None:
        """For a token that ends with its client or page. Its voices are erased a month after the last call of this."""
        if self.seconds_left(visitor) is None:  # booth mode's clock is the shorter
            await asyncio.to_thread(self._voices.erase_after, visitor, time.time() + TEMPORARY_VOICE_DAYS * 86_400)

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
        """A turn in that voice ends too, or its engine would learn the voice again, and save that."""
        await asyncio.to_thread(self._voices.delete, visitor, voice_id)
        await self._turns.end(
            visitor, NotFound("This voice was deleted. Choose another.", code="voice_not_found"), voice_id
        )
        await asyncio.to_thread(self._voices.remove_orphaned_fits)

    def _turn(
        self, visitor: str, work: Work, awaits: str = "done", record: Callable[[], TurnRecord] | None = None
    ) -> Events:
        self.check_not_erased(visitor)
        return self._turns.run(visitor, work, awaits, record)

    def _our_model(self, role: Role, model: str | None) -> tuple[str | None, list[str]]:
        if self.is_openai_model(role, model):
            return None, [f'"{model}" is a model of OpenAI\'s, so the default one is used.']
        return model, []

    def _room_for_sound(self, characters: float) -> AbstractAsyncContextManager[None]:
        """Sound that is not streamed stays in memory until its end."""
        size = min(int(characters * _SOUND_BYTES_A_CHARACTER), _MOST_FOR_ONE)
        return self._requests.hold(size) if size else nullcontext()

    def _add_to_the_log(self, turn: TurnRecord) -> None:
        if turn.question:
            self._log.add(turn.visitor, turn.question, turn.answer, turn.cited, turn.outcome)

    async def _tell_the_owner(self) -> None:
        """What the showcase asks for and cannot have, once the voices are known."""
        while self._fleet.is_loading("speak"):
            await asyncio.sleep(0.2)
        for warning in await asyncio.to_thread(self.showcase_warnings):
            log.warning("%s", warning)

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
                if visitor in self._turns.visitors or any(c.active_replies for c in self._conversations.of(visitor)):
                    self.touch(visitor)
                try:
                    if (left := self.seconds_left(visitor)) is not None and left <= 0:
                        await self.erase(visitor, from_the_log=False)
                    elif left is not None:  # on disk too, for the voices of a visitor who leaves during a restart
                        await asyncio.to_thread(self._voices.erase_after, visitor, time.time() + left)
                except Exception:  # the clock must go on for the others
                    log.exception("An idle visitor could not be erased")

    async def _keep_house(self) -> None:
        await asyncio.to_thread(identifier)  # its load would otherwise delay the first spoken reply
        while True:
            for store in (self._conversations, self._media, self._transcriber, self._monitor):
                store.expire()
            try:
                shared = filter(None, [self._loader.loaded.voice, *bundled_voices().values()])
                await asyncio.to_thread(self._voices.sweep, shared)
            except OSError:
                log.exception("Expired voices could not be removed")
            await asyncio.sleep(_SECONDS_BETWEEN_SWEEPS)
