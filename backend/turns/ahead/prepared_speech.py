"""Speaks in advance what the booth will say word for word, so that its first sound needs no engine.

Only the showcase's own voice is prepared, and only texts of the owner's, so nothing here is a visitor's.
"""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial

from backend.answering.identity import Identity
from backend.answering.intents import ABOUT_ITSELF, SMALL_TALK
from backend.config.showcase import in_some_language
from backend.engines.fleet import Fleet
from backend.errors import BoothError
from backend.events import Sound
from backend.gate.jobs import Voicing
from backend.gate.requests import VoiceRequest
from backend.scheduling.scheduler import Scheduler
from backend.showcase.loaded import LoadedShowcase
from backend.showcase.loader import ShowcaseLoader
from backend.text.clauses import ClauseSplitter
from backend.turns.narrator import Narrator
from backend.turns.turn import Turn
from backend.turns.voice_resolver import VoiceResolver

MAX_BYTES = 24 * 2**20  # nearly nine minutes of sound
_OWN_SENTENCES = ("greeting", "decline", *ABOUT_ITSELF, "nothing_more")
_CLAUSES_OF_AN_ANSWER, _CLAUSES_OF_A_PASSAGE = 2, 1  # the next is made while these play

Key = tuple[Voicing, str]


class PreparedSpeech:
    def __init__(self, scheduler: Scheduler, fleet: Fleet, loader: ShowcaseLoader, voices: VoiceResolver) -> None:
        self._scheduler, self._fleet, self._loader, self._voices = scheduler, fleet, loader, voices
        self._sounds: dict[Key, bytes] = {}

    def find(self, clause: str, voicing: Voicing) -> bytes | None:
        return self._sounds.get(_key(clause, voicing))

    async def run(self) -> None:
        fleet, loader = self._fleet, self._loader
        while True:
            await fleet.changed.until(lambda: loader.is_settled and not fleet.is_loading("speak"))
            loaded, speakers = loader.loaded, fleet.loaded("speak")
            with suppress(BoothError):  # a visitor's turn meets the same fault, and says why
                await self._prepare(loaded)
            await fleet.changed.until(partial(self._has_changed, loaded, speakers))

    def _has_changed(self, loaded: LoadedShowcase, speakers: object) -> bool:
        return self._loader.loaded is not loaded or self._fleet.loaded("speak") != speakers

    async def _prepare(self, loaded: LoadedShowcase) -> None:
        wanted = [each for language in loaded.showcase.languages or ("en",) for each in await self._wanted(language)]
        keys = dict.fromkeys(_key(clause, voicing) for _, clause, voicing in sorted(wanted, key=lambda each: each[0]))
        self._sounds = {key: self._sounds[key] for key in keys if key in self._sounds}
        for voicing, clause in (key for key in keys if key not in self._sounds):
            if self._loader.loaded is not loaded:
                return
            pcm = await self._scheduler.while_idle(partial(self._speak, clause, voicing))
            if sum(map(len, self._sounds.values())) + len(pcm) > MAX_BYTES:
                return
            self._sounds[voicing, clause] = pcm

    async def _wanted(self, language: str) -> list[tuple[int, str, Voicing]]:
        """Returns each clause with its rank. Another's server is not set to work, as it may charge for that."""
        request, turn = VoiceRequest(), Turn(self._scheduler, "", "done")
        voicing = await self._voices.in_language(request, await self._voices.resolve(request, turn), language, turn)
        if not voicing or (engine := self._fleet.engines[voicing.engine]).spec.kind == "remote":
            return []
        is_slow = bool(engine.capabilities and engine.capabilities.is_slow_to_start)
        found = await asyncio.to_thread(lambda: list(self._clauses(language, is_slow)))
        return [(rank, clause, voicing) for rank, clause in found]

    def _clauses(self, language: str, is_slow: bool) -> Iterator[tuple[int, str]]:
        loaded = self._loader.loaded
        identity = Identity(loaded.showcase, self._loader.settings, list(self._fleet.engines.values()))
        showcase, passages = loaded.showcase, loaded.library.passages if loaded.library else ()
        answers = [identity.say(key, language) for key in (*_OWN_SENTENCES, *SMALL_TALK * bool(passages))]
        owners = filter(None, (showcase.pitch, *(entry.answer for entry in showcase.faq)))
        answers += [in_some_language(each, language) for each in owners]
        is_quoted = language == showcase.first_language
        starts = [each.text for each in passages[:2000]] if is_quoted else []
        for rank, texts, count in ((0, answers, _CLAUSES_OF_AN_ANSWER), (1, starts, _CLAUSES_OF_A_PASSAGE)):
            for text in texts:
                splitter = ClauseSplitter()
                if is_slow:
                    splitter.start_quickly()
                yield from ((rank, clause) for clause in [*splitter.feed(text), *splitter.finish()][:count])

    async def _speak(self, clause: str, voicing: Voicing) -> bytes:
        (turn := Turn(self._scheduler, "", "done")).keep()
        async with aclosing(turn.stream(partial(Narrator(turn, self._fleet, False).say, clause, voicing))) as events:
            return b"".join([event.pcm async for event in events if isinstance(event, Sound)])


def _key(clause: str, voicing: Voicing) -> Key:
    return replace(voicing, language=None, usual_language=voicing.language or voicing.usual_language), clause
