"""Builds the booth's parts and runs them. The page, the API and the commands call those parts."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from backend.config.hardware import usable_cores
from backend.config.settings import Settings
from backend.config.showcase import Showcase
from backend.console.metrics import Metrics
from backend.console.monitor import Monitor
from backend.console.question_log import QuestionLog
from backend.engines.fleet import Fleet
from backend.engines.readings import EngineState, state_of
from backend.errors import BoothError, SetupError
from backend.gate.capabilities import Task
from backend.scheduling.memory import MemoryBudget
from backend.scheduling.scheduler import Scheduler
from backend.scheduling.tasks import cancel, in_the_background
from backend.sessions.conversation import Conversation
from backend.sessions.media import MediaStore
from backend.sessions.microphone import Microphone
from backend.sessions.presence import Presence
from backend.sessions.store import ConversationStore
from backend.sessions.turn_taker import TurnTaker
from backend.sessions.visitors import Visitors
from backend.showcase.editor import Editor
from backend.showcase.loader import Edit, LoadedShowcase, ShowcaseLoader
from backend.text.languages import identifier
from backend.turns.chat_turn import Services
from backend.turns.decoding import MediaDecoder
from backend.turns.enrolment import Enrolment
from backend.turns.picture_reader import PictureReader
from backend.turns.prepared_speech import PreparedSpeech
from backend.turns.runner import Turns
from backend.turns.smart_turn import smart_turn
from backend.turns.transcriber import Transcriber
from backend.turns.voice_resolver import VoiceResolver
from backend.turns.watermark import load_watermarker
from backend.voices.catalogue import bundled_voices
from backend.voices.store import VoiceStore

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_SWEEPS = 60


class Booth:
    def __init__(self, settings: Settings, fleet: Fleet, showcase: Showcase) -> None:
        self.settings, self.fleet = settings, fleet
        self.loader = ShowcaseLoader(settings, fleet, showcase)
        self.editor = Editor(self.loader, self.reload_showcase)
        self.scheduler = Scheduler(settings.max_turns, settings.max_waiting, usable_cores())
        self.memory = MemoryBudget(settings)
        self.decoder = MediaDecoder(settings, self.memory)
        self._no_smart_turn = ""

        self.log = QuestionLog(settings.data_dir)
        if showcase.keep_log:
            self.log.open()
        self.monitor, self.metrics = Monitor(self.log, bool(settings.operator_key)), Metrics(fleet, self.scheduler)

        self._transcriber = Transcriber(fleet, self.scheduler, self.loader.vocabulary)
        self.reader = PictureReader(fleet)
        self.voice_store = VoiceStore(settings)
        self.enrolment = Enrolment(settings, fleet, self._transcriber, self.voice_store, self.decoder.sound)
        self.voices = VoiceResolver(fleet, self.voice_store, self.enrolment, self.loader)

        self.presence = Presence(showcase.idle_seconds if showcase.booth_mode else None)
        self.prepared = PreparedSpeech(self.scheduler, fleet, self.loader, self.voices)
        services = Services(
            self.scheduler, fleet, self.loader, self._transcriber, self.reader, self.voices, self.prepared
        )
        self.turns = Turns(settings, services, self.memory, self.monitor, self.metrics, self.presence.check_not_erased)
        self.media = MediaStore(self.memory, self.decoder, self.presence)
        self.conversations = ConversationStore(self.memory, self.media)
        self.visitors = Visitors(self.presence, self.turns, self.conversations, self.voice_store, self.log)
        self.visitors.caches = [self.media.erase, self.monitor.erase, self._forget_what_was_read]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.fleet.running():
            chores = (
                self.loader.run(),
                self.reader.run(),
                self.prepared.run(),
                self.load_smart_turn(),
                self.visitors.run_clock(),
                self._sweep(),
                self._log_warnings(),
            )
            tasks = [asyncio.create_task(chore) for chore in (*chores, self._load_watermarker())]
            try:
                yield
            finally:
                await cancel(*tasks)

    @property
    def showcase(self) -> Showcase:
        return self.loader.loaded.showcase

    def turn_taker(self, conversation: Conversation) -> TurnTaker:
        return TurnTaker(conversation, self.turns, self.media)

    def microphone(self, conversation: Conversation) -> Microphone:
        return Microphone(self.turn_taker(conversation), self.media, self.decoder)

    async def load_smart_turn(self) -> None:
        try:
            await in_the_background(smart_turn.load)
        except SetupError as error:
            self._no_smart_turn = f"Hands-free is slower, because Smart Turn cannot be had: {error}."
            log.warning("%s", self._no_smart_turn)

    def engines(self) -> list[EngineState]:
        """The state of each engine. The one that searches documents is not ready until they are indexed."""
        states, indexing = map(state_of, self.fleet.engines.values()), self.loader.indexing
        return [
            replace(each, status=indexing)
            if indexing and (each.role, each.status.state) == ("retrieve", "ready")
            else each
            for each in states
        ]

    def warnings(self) -> list[str]:
        """What the showcase asks for and cannot have."""
        about_voices = [self.voices.missing_voice(self.loader.loaded), self.voices.unspoken_languages()]
        return [*self.loader.warnings(), *filter(None, [*about_voices, self._no_smart_turn])]

    async def reload_showcase(self, edit: Edit | None = None) -> None:
        await asyncio.shield(self._reload(edit))  # a client that leaves must not stop it halfway

    async def _reload(self, edit: Edit | None) -> None:
        def check(loaded: LoadedShowcase) -> None:
            if missing := self.voices.missing_voice(loaded):
                raise SetupError(missing)
            if loaded.showcase.keep_log:
                self.log.open()

        await self.loader.reload(check, edit)
        await self._expire_the_log()
        if not self.fleet.is_loading("speak"):
            await self.voices.fetch_listed()
        self.presence.idle_seconds = self.showcase.idle_seconds if self.showcase.booth_mode else None

    def _forget_what_was_read(self, _: str | None) -> None:
        """These two caches go by content, and cannot tell whose an entry is."""
        self._transcriber.forget()
        self.reader.forget()

    async def _expire_the_log(self) -> None:
        try:
            if self.showcase.log_days:
                await self.log.erase_older_than(self.showcase.log_days)
        except BoothError:
            log.exception("The log's old rows could not be deleted")

    async def _load_watermarker(self) -> None:
        """Its first conversion takes seconds, which the first cloned voice should not wait for."""
        await self.fleet.changed.until(
            lambda: any(each.task == Task.CLONE for each in self.fleet.loaded("speak").values())
        )
        try:
            await asyncio.to_thread(load_watermarker)
        except BoothError as error:
            log.warning("%s %s", error.message, error.advice)

    async def _log_warnings(self) -> None:
        await self.voices.fetch_listed()
        for warning in await asyncio.to_thread(self.warnings):
            log.warning("%s", warning)

    async def _sweep(self) -> None:
        """Removes what has expired, in memory and on disk."""
        await asyncio.to_thread(identifier)  # its load would otherwise delay the first spoken reply
        while True:
            for store in (self.memory, self._transcriber, self.reader, self.monitor):
                store.expire()
            await self._expire_the_log()
            try:
                shared = filter(None, [self.loader.loaded.voice, *bundled_voices().values()])
                await asyncio.to_thread(self.voice_store.sweep, shared)
            except OSError:
                log.exception("Expired voices could not be removed")
            await asyncio.sleep(_SECONDS_BETWEEN_SWEEPS)
