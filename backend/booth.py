"""Builds the booth's parts and runs them. The page, the API and the commands call those parts."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from backend.answering.checks.claims import claim_classifier
from backend.answering.history import Records
from backend.answering.intents import intent_classifier
from backend.answering.pictures.questions import picture_classifier
from backend.answering.reader import Reader
from backend.config.hardware import usable_cores
from backend.config.settings import Settings
from backend.config.showcase import Showcase
from backend.console.metrics import Metrics
from backend.console.monitor import Monitor
from backend.console.question_log import QuestionLog
from backend.console.votes import Votes
from backend.engines.abilities import abilities
from backend.engines.cards import read_cards
from backend.engines.engine import Status
from backend.engines.fleet import Fleet
from backend.engines.readings import EngineState, state_of
from backend.errors import BoothError, SetupError
from backend.gate.capabilities import Task
from backend.helper.client import helper
from backend.helper.smart_turn import smart_turn
from backend.helper.watermark import load_watermarker
from backend.scheduling.memory import MemoryBudget
from backend.scheduling.scheduler import Scheduler
from backend.scheduling.tasks import attempt, cancel, every, until_done
from backend.sessions.conversation import Conversation
from backend.sessions.media import MediaStore
from backend.sessions.microphone import Microphone
from backend.sessions.presence import Presence
from backend.sessions.store import ConversationStore
from backend.sessions.turn_taker import TurnTaker
from backend.sessions.visitors import Visitors
from backend.showcase.edit_store import EditedShowcase
from backend.showcase.editor import Editor
from backend.showcase.loaded import LoadedShowcase
from backend.showcase.loader import Edit, ShowcaseLoader
from backend.strays import Stray, finish_taking_over, merged, read_edits
from backend.text.languages import identifier
from backend.turns.ahead.prepared_speech import PreparedSpeech
from backend.turns.chat_turn import Services
from backend.turns.decoding import MediaDecoder
from backend.turns.enrolment import Enrolment
from backend.turns.picture_reader import PictureReader
from backend.turns.runner import Turns
from backend.turns.transcriber import Transcriber
from backend.turns.voice_resolver import VoiceResolver
from backend.voices.catalogue import bundled_voices
from backend.voices.store import VoiceStore

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_SWEEPS = 60
_SECONDS_BETWEEN_LOOKS = 1  # at the stored edits
_TICK_SECONDS = 0.5


class Booth:
    def __init__(self, settings: Settings, fleet: Fleet, edited: EditedShowcase) -> None:
        self.settings, self.fleet, showcase = settings, fleet, edited.showcase
        self.loader = ShowcaseLoader(settings, fleet, edited)
        self.editor = Editor(self.loader, self._change_showcase)
        self.scheduler = Scheduler(settings.max_turns, settings.max_waiting, usable_cores())
        self.memory = MemoryBudget(settings)
        self.decoder = MediaDecoder(settings, self.memory)
        self._no_smart_turn = ""

        self.log, self.votes = QuestionLog(edited.store.home), Votes(edited.store.home)
        if showcase.keep_log:
            self.log.open()
        self.monitor, self.metrics = Monitor(self.log, bool(settings.operator_key)), Metrics(fleet, self.scheduler)

        self._transcriber = Transcriber(fleet, self.scheduler, self.loader.vocabulary)
        self.reader = Reader(fleet, self.loader)
        self.ocr = PictureReader(fleet, self.reader)
        self.voice_store = VoiceStore(settings)
        self.enrolment = Enrolment(settings, fleet, self._transcriber, self.voice_store, self.decoder.sound)
        self.voices = VoiceResolver(fleet, self.voice_store, self.enrolment, self.loader)

        self.presence = Presence(showcase.idle_seconds if showcase.booth_mode else None)
        self.prepared = PreparedSpeech(self.scheduler, fleet, self.loader, self.voices)
        services = Services(
            self.scheduler,
            fleet,
            self.loader,
            self._transcriber,
            self.ocr,
            self.reader,
            Records(),
            self.voices,
            self.prepared,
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
                self.loader.mark_home,
                self._load_classifiers,
                self.loader.index_at_start,
                self.reader.run,
                self.ocr.run,
                self.prepared.run,
                self.load_smart_turn,
                self._load_language_identifier,
                self._load_watermarker,
                self._log_warnings,
                partial(read_cards, self.fleet),
                self._follow_other_booths,
            )
            sweeps = (self._expire_memory, self._expire_the_log, self._expire_voices, self.editor.expire_the_bin)
            tasks = [
                *(asyncio.create_task(until_done(chore)) for chore in chores),
                *(asyncio.create_task(every(_SECONDS_BETWEEN_SWEEPS, sweep)) for sweep in sweeps),
                asyncio.create_task(every(_TICK_SECONDS, self.visitors.tick)),
            ]
            try:
                yield
            finally:
                await cancel(*tasks)

    @property
    def showcase(self) -> Showcase:
        return self.loader.loaded.showcase

    @property
    def abilities(self) -> frozenset[str]:
        return abilities([(each.spec, each.capabilities) for each in self.fleet.engines.values()])

    @property
    def offers_settings(self) -> bool:
        """Whether visitors can set the model's prompt, temperature and length."""
        chosen = self.showcase.visitor_settings
        return not (self.showcase.is_branded or self.settings.has_strangers) if chosen is None else chosen

    def turn_taker(self, conversation: Conversation) -> TurnTaker:
        return TurnTaker(conversation, self.turns, self.media)

    def microphone(self, conversation: Conversation) -> Microphone:
        return Microphone(self.turn_taker(conversation), self.media, self.decoder)

    async def load_smart_turn(self) -> None:
        try:
            await smart_turn.load()
        except SetupError as error:
            self._no_smart_turn = f"Hands-free is slower, because Smart Turn cannot be had: {error}."
            log.warning("%s", self._no_smart_turn)

    def engines(self) -> list[EngineState]:
        """The state of each engine. One that searches or reads the documents is not ready until it has read them."""
        reading, states = self.reader.starting, []
        for state in map(state_of, self.fleet.engines.values()):
            if self.loader.indexing and (state.role, state.status.state) == ("retrieve", "ready"):
                state = replace(state, status=self.loader.indexing)
            elif reading and state.name == reading.name:
                state = replace(state, status=Status("loading", "Getting ready to read"))
            states.append(state)
        return states

    async def until_prepared(self) -> list[str]:
        """Waits until the showcase has been loaded and read, and returns why any of it could not be."""
        failures = await self.loader.prepared()
        await self.fleet.changed.until(lambda: not self.reader.starting)
        return failures

    def warnings(self) -> list[str]:
        """What the showcase asks for and cannot have."""
        about_voices = [self.voices.missing_voice(self.loader.loaded), self.voices.unspoken_languages()]
        return [*self.loader.warnings(), *filter(None, [*about_voices, self._no_smart_turn])]

    async def reload_showcase(self) -> None:
        await asyncio.shield(self._change_showcase(None))  # a client that leaves must not stop it halfway

    async def take_over(self, stray: Stray) -> None:
        """Moves edits and log rows that were stored elsewhere into this showcase."""

        async def move() -> None:
            theirs, uploads = await asyncio.to_thread(read_edits, stray, self.loader.file)
            await self.editor.change(lambda ours: merged(theirs, ours), uploads)
            await finish_taking_over(stray, self.log, self.votes)

        await asyncio.shield(move())

    async def _change_showcase(self, edit: Edit | None) -> None:
        def check(loaded: LoadedShowcase) -> None:
            # A voice that was missing before has its warning, and must not block other changes.
            if loaded.voice_id != self.loader.loaded.voice_id and (missing := self.voices.missing_voice(loaded)):
                raise SetupError(missing)
            if loaded.showcase.keep_log and not self.showcase.keep_log:
                self.log.open()

        await (self.loader.change(edit, check) if edit else self.loader.reload(check))
        await self._act_on_the_showcase()

    async def _follow_other_booths(self) -> None:
        acted_on = self.loader.store.seen
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            await self.loader.follow()
            if acted_on is not self.loader.store.seen:
                acted_on = self.loader.store.seen
                await self._act_on_the_showcase()

    async def _act_on_the_showcase(self) -> None:
        self.presence.idle_seconds = self.showcase.idle_seconds if self.showcase.booth_mode else None
        await attempt(self._expire_the_log)
        if not self.fleet.is_loading("speak"):
            await self.voices.fetch_listed()

    def _forget_what_was_read(self, _: str | None) -> None:
        """These two caches go by content, and cannot tell whose an entry is."""
        self._transcriber.forget()
        self.ocr.forget()

    async def _expire_memory(self) -> None:
        for store in (self.memory, self._transcriber, self.ocr, self.monitor):
            store.expire()

    async def _expire_the_log(self) -> None:
        if self.showcase.log_days:
            await self.log.erase_older_than(self.showcase.log_days)

    async def _expire_voices(self) -> None:
        shared = filter(None, [self.loader.loaded.voice, *bundled_voices().values()])
        await asyncio.to_thread(self.voice_store.sweep, shared)

    async def _load_classifiers(self) -> None:
        await self.loader.load_classifier(intent_classifier, claim_classifier, picture_classifier)

    async def _load_language_identifier(self) -> None:
        await asyncio.to_thread(identifier)  # its load would otherwise delay the first spoken reply

    async def _load_watermarker(self) -> None:
        """Its first conversion takes seconds, which the first cloned voice should not wait for."""
        await self.fleet.changed.until(
            lambda: any(each.task == Task.CLONE for each in self.fleet.loaded("speak").values())
        )
        try:
            await helper.run(load_watermarker)
        except BoothError as error:
            log.warning("%s %s", error.message, error.advice)

    async def _log_warnings(self) -> None:
        await self.voices.fetch_listed()
        for warning in await asyncio.to_thread(self.warnings):
            log.warning("%s", warning)
