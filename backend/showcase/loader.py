"""Keeps the showcase that is in force, with its documents, and swaps in a new one only once that is whole."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from backend.config.settings import Settings
from backend.config.showcase import Showcase, load_showcase
from backend.documents.cache import prune
from backend.documents.files import Documents
from backend.documents.index import ENGINE, index, vectors_entry
from backend.documents.search import Library
from backend.engines.engine import Engine, Status
from backend.engines.fleet import Fleet
from backend.errors import BoothError, EngineDown, SetupError
from backend.events import Progress
from backend.scheduling.tasks import in_the_background
from backend.showcase.edit_store import EditedShowcase, Outdated
from backend.showcase.edits import Edits
from backend.showcase.homes import mark_home
from backend.showcase.loaded import LoadedShowcase
from backend.showcase.speech_guardrail import SpeechGuardrail
from backend.showcase.vocabulary import Vocabulary, english_words
from backend.voices.catalogue import showcase_voice

log = logging.getLogger(__name__)

Edit = Callable[[Edits], Edits]  # it runs in a thread, and may run more than once
Check = Callable[[LoadedShowcase], None]

_SECONDS_BETWEEN_TRIES = 60


class ShowcaseLoader:
    def __init__(self, settings: Settings, fleet: Fleet, edited: EditedShowcase) -> None:
        self.settings, self._fleet, showcase = settings, fleet, edited.showcase
        self.store, self.file, self.edits = edited.store, edited.file, edited.edits
        self.loaded = LoadedShowcase.read(showcase)
        self.reloading: Status | None = None  # how far a change has come
        self.indexing: Status | None = Status("loading", "Reading the documents") if showcase.documents else None
        self._engine = fleet.add("documents", ENGINE) if showcase.documents else None
        self.has_classifier = False
        self._classifier_failure: str | None = None
        # Reading documents can take minutes, so any other change waits only for `_saving`.
        self._reading, self._saving, self._following = asyncio.Lock(), asyncio.Lock(), asyncio.Lock()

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

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.loaded.showcase.vocabulary, english_words() if self.has_classifier else bool)

    def speech_guardrail(self) -> SpeechGuardrail | None:
        """No booth speaks the owner's blocked words, and one that strangers can reach keeps to the public lists too."""
        loaded = self.loaded
        if self.settings.has_strangers:
            return SpeechGuardrail(loaded.blocked)
        if loaded.showcase.blocked_words:
            return SpeechGuardrail(lambda _: loaded.owners_blocked)
        return None

    async def mark_home(self) -> None:
        await asyncio.to_thread(mark_home, self.settings, self.store.home)

    async def settled(self, tell: Callable[[Progress], object]) -> LoadedShowcase:
        """Returns the showcase once it can answer."""
        if not self.is_settled:
            tell(Progress("Waiting for the model to load"))
            await self._fleet.changed.until(lambda: self.is_settled, self.settings.restart_wait_seconds)
        if self.indexing:  # answering without them would be inventing
            if self.indexing.state == "failed":
                raise EngineDown("The booth cannot search its documents. Tell its host.", advice=self.indexing.advice)
            raise EngineDown("The booth is still reading its documents. Try again when it is ready.")
        return self.loaded

    async def change(self, edit: Edit, check: Check) -> None:
        """Makes an edit, and saves it. Any failure, `check`'s too, changes nothing."""
        while True:
            await self.follow()
            with suppress(Outdated):  # it is made again, on top of the other booth's
                return await self._change(edit, check)

    async def follow(self) -> None:
        """Puts in force what another booth on the same data folder has saved."""
        async with self._following:
            async with self._saving:
                stored = await asyncio.to_thread(self.store.newer)
            if stored is not None:
                theirs = await asyncio.to_thread(self.store.parse, stored, self.file)
                await self._change(lambda _: theirs, lambda _: None, stored)

    async def _change(self, edit: Edit, check: Check, stored: bytes | None = None) -> None:
        async with self._saving:
            edits = await asyncio.to_thread(edit, self.edits)
            if edits.of_the_documents == self.edits.of_the_documents:
                return await self._commit(self.file, edits, self.loaded, check, stored)
        async with self._reading:
            await self._read_again(self.file, edit, check, stored)

    async def reload(self, check: Check) -> None:
        """Reads the showcase file and its documents again. Any failure changes nothing."""
        await self.follow()
        async with self._reading:
            file = await asyncio.to_thread(load_showcase, self.settings.showcase)
            await self._read_again(file, lambda edits: edits, check)
        await self.mark_home()

    async def _read_again(self, file: Showcase, edit: Edit, check: Check, stored: bytes | None = None) -> None:
        def read_all() -> LoadedShowcase:
            edits, folder = edit(self.edits), self.store.folder
            return LoadedShowcase.read(edits.applied(file, folder, edits.documents(file, folder)))

        def report(fraction: float) -> None:
            self.reloading = Status("loading", "Indexing the documents", fraction)

        try:
            self.reloading = Status("loading", "Reading")
            read = await in_the_background(read_all)
            if read.documents.passages == self.loaded.documents.passages and self.loaded.library:
                read = replace(read, library=self.loaded.library)
            elif read.showcase.documents:
                self.reloading = Status("loading", "Starting the search, which downloads 0.3 GB the first time")
                self._engine = self._engine or self._fleet.add("documents", ENGINE)
                read = replace(read, library=await _indexed(read.documents, self._engine, report, self.loaded.library))
            async with self._saving:  # with any change that was made meanwhile
                await self._commit(file, await asyncio.to_thread(edit, self.edits), read, check, stored)
                self.indexing = None
                self._fleet.changed.notify()
        finally:
            self.reloading = None
            await asyncio.to_thread(self._prune_cache)
            if self._engine and not self.loaded.showcase.documents:
                engine, self._engine = self._engine, None
                await self._fleet.remove(engine)

    async def _commit(
        self, file: Showcase, edits: Edits, read: LoadedShowcase, check: Check, stored: bytes | None
    ) -> None:
        """Puts edits in force, and saves them unless they are `stored`. They must not change `read`'s documents."""

        def build() -> LoadedShowcase:
            showcase = edits.applied(file, self.store.folder, read.showcase.documents)
            voice = read.voice if showcase.voice == read.showcase.voice else showcase_voice(showcase.voice)
            return _worked_out(replace(read, showcase=showcase, voice=voice))

        check(loaded := await asyncio.to_thread(build))
        if stored is not None:
            self.store.seen = stored
        elif edits != self.edits:
            await asyncio.to_thread(self.store.write, edits, self.edits)
        self.file, self.edits, self.loaded = file, edits, loaded
        self._fleet.changed.notify()

    async def index_at_start(self) -> None:
        def report(fraction: float) -> None:
            self.indexing = Status("loading", "Reading the documents", fraction)

        while self.indexing:
            try:
                async with self._reading:
                    if self._engine and self.indexing:
                        library = await _indexed(self.loaded.documents, self._engine, report)
                        async with self._saving:
                            self.loaded = await asyncio.to_thread(_worked_out, replace(self.loaded, library=library))
                            self.indexing = None
            except SetupError as error:
                self.indexing = Status("failed", "The documents cannot be searched.", advice=str(error))
            self._fleet.changed.notify()
            await asyncio.sleep(1 if self.indexing else 0)
        async with self._reading:
            await asyncio.to_thread(self._prune_cache)

    def _prune_cache(self) -> None:
        documents = self.loaded.documents
        prune(documents.files, {*documents.cache_entries, *map(vectors_entry, documents.passages)})

    async def load_classifier(self, *loads: Callable[[], object]) -> None:
        while not self.has_classifier:
            try:
                for load in loads:
                    await in_the_background(load)
                await in_the_background(english_words)
                self.has_classifier, self._classifier_failure = True, None
            except Exception as error:  # the booth goes on without it
                if not self._classifier_failure:
                    self._classifier_failure = f"Questions about the assistant go to the model, unchecked: {error}"
                    log.warning("%s", self._classifier_failure)
            self._fleet.changed.notify()
            await asyncio.sleep(0 if self.has_classifier else _SECONDS_BETWEEN_TRIES)


def _worked_out(loaded: LoadedShowcase) -> LoadedShowcase:
    """Fills its cached properties, so that the event loop need not."""
    _ = loaded.warnings, loaded.facts_version, loaded.answers_by_question
    return loaded


async def _indexed(
    documents: Documents, engine: Engine, report: Callable[[float], None], before: Library | None = None
) -> Library:
    await engine.replicas[0].changed.until(lambda: engine.status.state in ("ready", "failed"))
    if engine.status.state == "failed":
        raise SetupError(engine.status.for_the_owner)
    try:
        return await index(engine, documents, report, before)
    except (BoothError, OSError) as error:
        raise SetupError(f"The documents could not be indexed: {error}") from error
