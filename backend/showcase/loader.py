"""Keeps the showcase that is in force, with its documents, and swaps in a new one only once that is whole."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from backend.config.settings import Settings
from backend.config.showcase import Showcase, in_some_language, load_showcase
from backend.engines.engine import Engine, Status
from backend.engines.fleet import Fleet
from backend.errors import BoothError, EngineDown, SetupError
from backend.events import Progress
from backend.gate.requests import ChatRequest
from backend.scheduling.tasks import in_the_background
from backend.showcase.claims import claim_classifier
from backend.showcase.documents.cache import prune
from backend.showcase.documents.files import Documents, read_documents
from backend.showcase.documents.index import ENGINE, index, vectors_entry
from backend.showcase.documents.library import Library
from backend.showcase.edits import Edits, EditStore
from backend.showcase.faq import Faqs
from backend.showcase.guardrail import BlockedWords
from backend.showcase.identity import Identity
from backend.showcase.intents import intent_classifier
from backend.showcase.pictures.answers import ReadPictures
from backend.showcase.pictures.questions import picture_classifier
from backend.showcase.policy import Policy
from backend.showcase.speech_guardrail import SpeechGuardrail
from backend.showcase.vocabulary import Vocabulary, english_words
from backend.text.languages import LANGUAGES
from backend.text.terms import terms_of
from backend.voices.catalogue import showcase_voice
from backend.voices.voice import Voice

log = logging.getLogger(__name__)

Edit = Callable[[Edits], Edits]  # it runs in a thread, and may add files to the store

_SECONDS_BETWEEN_TRIES = 60
_LOADED_AT_START = (intent_classifier, claim_classifier, picture_classifier, english_words)


@dataclass(frozen=True)
class LoadedShowcase:
    showcase: Showcase
    documents: Documents
    voice: Voice | None  # where the showcase names a file
    library: Library | None = None

    @classmethod
    def read(cls, showcase: Showcase) -> "LoadedShowcase":
        return cls(showcase, read_documents(showcase.documents), showcase_voice(showcase.voice))

    @property
    def voice_id(self) -> str | None:
        return self.voice.id if self.voice else self.showcase.voice

    def blocked(self, language: str | None) -> BlockedWords:
        """The lists of English and one more language. Merging others would block the Spanish "con" as French."""
        language = language or self.showcase.first_language
        language = language if language in LANGUAGES else "en"
        if language not in self._lists:
            self._lists[language] = BlockedWords(self.showcase.blocked_words, {"en", language}, self._own_text)
        return self._lists[language]

    @cached_property
    def owners_blocked(self) -> BlockedWords:
        """The owner's own words, without the public lists."""
        return BlockedWords(self.showcase.blocked_words, (), self._own_text)

    @cached_property
    def warnings_by_file(self) -> dict[Path, tuple[str, ...]]:
        """What could not be read, and the passages that the owner's own blocked words make unsayable."""
        found = dict(self.documents.warnings_by_file)
        for file, passages in (
            zip(self.documents.files, self.documents.passages, strict=True) if self.showcase.blocked_words else ()
        ):
            if blocked := [each.text for each in passages if self.owners_blocked.found_in(each.text)]:
                found[file] += (
                    f'{len(blocked)} passage(s) have a blocked word, and are never said: "{blocked[0][:120]}"',
                )
        return found

    @property
    def warnings(self) -> list[str]:
        own = (f"{file.name}: {each}" for file, warnings in self.warnings_by_file.items() for each in warnings)
        return [*self.documents.left_out, *own]

    @cached_property
    def own_names(self) -> set[str]:
        """The terms of the titles, and of the first words of the pitch, which say what the product is."""
        first = [each for file in self.documents.passages[:1] for each in file[:1]]
        pitch = (
            in_some_language(self.showcase.pitch, "en")
            if self.showcase.pitch
            else "".join(each.own for each in first if not each.grid)
        )
        names = [self.showcase.title, *(each.title for each in first), *pitch.split()[:8]]
        return terms_of(" ".join(names))

    @cached_property
    def faqs(self) -> Faqs:
        rows = (each for file in self.documents.passages for each in file)
        things = " ".join(each.grid.things[each.thing] for each in rows if each.grid and each.thing is not None)
        return Faqs(self.showcase.faq, self.own_names, terms_of(things))

    @property
    def _own_text(self) -> str:
        showcase = self.showcase
        answers = (
            text for each in (showcase.pitch or {}, *(entry.answer for entry in showcase.faq)) for text in each.values()
        )
        return "\n".join([showcase.title, showcase.assistant, *showcase.vocabulary, *answers, self.text])

    @cached_property
    def text(self) -> str:
        return "\n".join(passage.key for file in self.documents.passages for passage in file)

    @cached_property
    def _lists(self) -> dict[str, BlockedWords]:
        return {}


class ShowcaseLoader:
    def __init__(self, settings: Settings, fleet: Fleet, showcase: Showcase) -> None:
        self._settings, self._fleet = settings, fleet
        self.loaded, self.store = LoadedShowcase.read(showcase), EditStore(settings.data_dir)
        self.edits = self.store.read()
        self.reloading: Status | None = None  # how far a change has come
        self.indexing: Status | None = Status("loading", "Reading the documents") if showcase.documents else None
        self._engine = fleet.add("documents", ENGINE) if showcase.documents else None
        self.has_classifier = False
        self._classifier_failure: str | None = None
        self._reloading = asyncio.Lock()

    @property
    def is_settled(self) -> bool:
        """Whether all of it has been loaded, or has failed to be."""
        is_indexing = self.indexing and self.indexing.state == "loading"
        return not is_indexing and bool(self.has_classifier or self._classifier_failure)

    async def prepared(self) -> list[str]:
        """Waits until what the showcase needs has been loaded, and returns why any of it could not be."""
        await self._fleet.changed.until(lambda: self.is_settled)
        return [self.indexing.advice] if self.indexing and self.indexing.advice else []

    def warnings(self) -> list[str]:
        return [*self.loaded.warnings, *filter(None, [self._classifier_failure])]

    def identity(self) -> Identity:
        return Identity(self.loaded.showcase, self._settings, list(self._fleet.engines.values()))

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.loaded.showcase.vocabulary, english_words() if self.has_classifier else bool)

    def speech_guardrail(self) -> SpeechGuardrail | None:
        """No booth speaks the owner's blocked words, and one that strangers can reach keeps to the public lists too."""
        loaded = self.loaded
        if self._settings.has_strangers:
            return SpeechGuardrail(loaded.blocked)
        if loaded.showcase.blocked_words:
            return SpeechGuardrail(lambda _: loaded.owners_blocked)
        return None

    async def run(self) -> None:
        await asyncio.gather(self._load_classifier(), self._index_at_start())

    async def policy(
        self,
        request: ChatRequest,
        language: str | None,
        pictures: ReadPictures | None,
        tell: Callable[[Progress], object],
    ) -> Policy:
        if not self.is_settled:
            tell(Progress("Waiting for the model to load"))
            await self._fleet.changed.until(lambda: self.is_settled, self._settings.restart_wait_seconds)
        if self.indexing:  # answering without them would be inventing
            if self.indexing.state == "failed":
                raise EngineDown("The booth cannot search its documents. Tell its host.", advice=self.indexing.advice)
            raise EngineDown("The booth is still reading its documents. Try again when it is ready.")
        loaded, identity = self.loaded, self.identity()
        blocked = await asyncio.to_thread(loaded.blocked, language)
        return Policy(
            identity,
            loaded.library,
            loaded.faqs,
            loaded.own_names,
            blocked,
            self.has_classifier,
            request,
            language,
            pictures,
        )

    async def reload(self, check: Callable[[LoadedShowcase], None], edit: Edit | None = None) -> None:
        """Reads the showcase again, with an edit if there is one. Any failure, `check`'s too, changes nothing."""
        store = self.store

        def read() -> tuple[Edits, LoadedShowcase]:
            edits = edit(self.edits) if edit else self.edits
            loaded = LoadedShowcase.read(store.applied(load_showcase(self._settings.showcase), edits))
            loaded.warnings  # noqa: B018 (worked out here, off the event loop)
            return edits, loaded

        def report(fraction: float) -> None:
            self.reloading = Status("loading", "Indexing the documents", fraction)

        async with self._reloading:
            try:
                self.reloading = Status("loading", "Reading")
                edits, loaded = await asyncio.to_thread(read)
                check(loaded)
                if loaded.documents.passages == self.loaded.documents.passages and self.loaded.library:
                    loaded = replace(loaded, library=self.loaded.library)
                elif loaded.showcase.documents:
                    self.reloading = Status("loading", "Starting the search, which downloads 0.3 GB the first time")
                    self._engine = self._engine or self._fleet.add("documents", ENGINE)
                    loaded = await _indexed(loaded, self._engine, report)
                if edit:
                    await asyncio.to_thread(store.write, edits)
                self.loaded, self.edits, self.indexing = loaded, edits, None
                self._fleet.changed.notify()
            finally:
                self.reloading = None
                with suppress(OSError):  # what is left over goes at the next change
                    await asyncio.to_thread(store.sweep, self.edits)
                await asyncio.to_thread(self._prune_cache)
                if self._engine and not self.loaded.showcase.documents:
                    engine, self._engine = self._engine, None
                    await self._fleet.remove(engine)

    async def _index_at_start(self) -> None:
        def report(fraction: float) -> None:
            self.indexing = Status("loading", "Reading the documents", fraction)

        while self.indexing:
            try:
                async with self._reloading:
                    if self._engine and self.indexing:
                        self.loaded, self.indexing = await _indexed(self.loaded, self._engine, report), None
            except SetupError as error:
                self.indexing = Status("failed", "The documents cannot be searched.", advice=str(error))
            self._fleet.changed.notify()
            await asyncio.sleep(1 if self.indexing else 0)
        async with self._reloading:
            await asyncio.to_thread(self._prune_cache)

    def _prune_cache(self) -> None:
        documents = self.loaded.documents
        prune(documents.files, {*documents.cache_entries, *map(vectors_entry, documents.passages)})

    async def _load_classifier(self) -> None:
        while not self.has_classifier:
            try:
                await in_the_background(lambda: [load() for load in _LOADED_AT_START])
                self.has_classifier, self._classifier_failure = True, None
            except Exception as error:  # the booth goes on without it
                if not self._classifier_failure:
                    self._classifier_failure = f"Questions about the assistant go to the model, unchecked: {error}"
                    log.warning("%s", self._classifier_failure)
            self._fleet.changed.notify()
            await asyncio.sleep(0 if self.has_classifier else _SECONDS_BETWEEN_TRIES)


async def _indexed(loaded: LoadedShowcase, engine: Engine, report: Callable[[float], None]) -> LoadedShowcase:
    await engine.replicas[0].changed.until(lambda: engine.status.state in ("ready", "failed"))
    if engine.status.state == "failed":
        raise SetupError(engine.status.for_the_owner)
    try:
        return replace(loaded, library=await index(engine, loaded.documents, report))
    except (BoothError, OSError) as error:
        raise SetupError(f"The documents could not be indexed: {error}") from error
