"""Decides whether a model reads the documents, and has it read them ahead whenever they change."""

import asyncio
import logging
from dataclasses import dataclass, replace
from functools import partial

from backend.answering.checks.support import CONTRADICTED, Entailment
from backend.answering.evidence import Evidence
from backend.answering.identity import Identity
from backend.config.profile import EngineSpec
from backend.documents.passages import Passage
from backend.documents.search import Library
from backend.engines.client import Busy, ConnectionLost, EngineClient, ServerError
from backend.engines.engine import Engine
from backend.engines.fleet import Fleet
from backend.engines.reading_check import prefill_speed, read_reply
from backend.errors import BoothError
from backend.events import drain
from backend.gate.chat import admit_chat
from backend.gate.jobs import RetrievalJob
from backend.gate.reading import judging, reading_prompt
from backend.gate.requests import ChatRequest, Message, ReadingHints, Sampling
from backend.gate.text import estimate_tokens
from backend.helper.encoder import embed_sentence
from backend.showcase.facts import Facts
from backend.showcase.loaded import LoadedShowcase
from backend.showcase.loader import ShowcaseLoader
from backend.text.figures import quantities_in

log = logging.getLogger(__name__)

CHECKER = EngineSpec(
    role="check",
    kind="embedded",
    model="MoritzLaurer/mDeBERTa-v3-base-mnli-xnli",
    revision="8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c",
)
_SECONDS_FOR_A_QUESTION, _SECONDS_FOR_THE_WHOLE = 3, 120  # of reading passages, and of reading all of them once
_SHARE_OF_THE_CONTEXT, _MOST_TOKENS = 0.55, 12_000
_LEAST_TOKENS = 1000  # of passages. With the few hundred that two cores read, quoting does better
_SURELY_CONTRADICTS = 0.95
_SECONDS_BETWEEN_TRIES = 5


@dataclass(frozen=True)
class Way:
    """How questions about the documents are answered."""

    why: str  # for the owner
    engine: Engine | None = None  # None where the booth quotes
    whole: Evidence | None = None  # None where search chooses the passages


@dataclass(frozen=True)
class _Prepared:
    loaded: LoadedShowcase
    engine: Engine
    restarts: int
    facts: Facts
    whole: Evidence | None


class Reader:
    def __init__(self, fleet: Fleet, loader: ShowcaseLoader) -> None:
        self._fleet, self._loader = fleet, loader
        self._checker: Engine | None = None
        self._prepared: _Prepared | None = None
        self._has_tried = False

    def reading_well(self, model: str | None) -> Engine | None:
        """Returns the responder that a question in words would go to, if it is up and passed the reading check."""
        engine = self._responder(model)
        return engine if engine and engine.capabilities and engine.capabilities.reading_speed else None

    @property
    def can_check(self) -> bool:
        return bool(self._checker and self._checker.status.state == "ready")

    @property
    def starting(self) -> Engine | None:
        """The responder that has yet to read the documents for the first time."""
        return None if self._has_tried or self._checker_has_failed else self._wanted()

    def way(self, loaded: LoadedShowcase, model: str | None = None) -> Way:
        answers, responder, reads = loaded.showcase.answers, self._responder(model), self.reading_well(model)
        if answers == "quote":
            return Way("It quotes the documents, as the showcase says.")
        if not responder:
            return Way("It quotes the documents, because no model is ready.")
        if not reads and answers == "auto":
            return Way(f"It quotes the documents, because {responder.title} did not pass the reading check.")
        if not self.can_check:
            return Way("It quotes the documents, because the model that checks answers is not ready.")
        prepared = self._current(loaded)
        if reads and prepared and prepared.whole and prepared.whole.tokens <= _tokens_in(reads, _SECONDS_FOR_THE_WHOLE):
            return Way(
                f"{reads.title} has read all the documents. It words the answers, which are checked.",
                reads,
                prepared.whole,
            )
        if answers == "auto" and not prepared:
            return Way(f"It quotes the documents while {responder.title} reads them.")
        if answers == "auto" and self.tokens_for_a_question(responder) < _LEAST_TOKENS:
            return Way(f"It quotes the documents, because they are long and {responder.title} reads slowly here.")
        return Way(f"Search chooses passages. {responder.title} words the answers, which are checked.", responder)

    def facts(self, loaded: LoadedShowcase) -> Facts:
        return prepared.facts if (prepared := self._current(loaded)) else loaded.facts

    @staticmethod
    def tokens_for_a_question(engine: Engine) -> int:
        return _tokens_in(engine, _SECONDS_FOR_A_QUESTION)

    async def entail(self, premise: str, claim: str) -> Entailment:
        """Asks the checker whether a claim follows from a premise. With no checker, every claim fails."""
        if not (self._checker and self.can_check):
            return CONTRADICTED
        job = RetrievalJob((premise,), claim)
        try:
            return Entailment(*(await drain(self._checker.run(job, lambda client: client.retrieve(job))))[-1][0])  # type: ignore[index]
        except BoothError as error:
            log.warning("An answer could not be checked: %s", error.message)
            return CONTRADICTED

    async def first_token(
        self, engine: Engine, messages: tuple[Message, ...], pin: str = ""
    ) -> tuple[str, dict[str, float]]:
        """Has a model read a prompt into its cache, and returns how it begins its reply, and how else it might."""
        assert engine.capabilities
        request = ChatRequest(messages, sampling=Sampling(1, 0), reading=ReadingHints(pin, weighs_first_token=True))
        job = await asyncio.to_thread(admit_chat, request, engine.name, engine.capabilities)
        send = partial(EngineClient.chat, job=job, user=(0, 0) if engine.kind.is_our_worker else ())
        return await read_reply(engine.run(job, send))

    def prompt(self, sheet: str) -> Message:
        showcase = self._loader.loaded.showcase
        owners = f"{showcase.system_prompt}\n\n" if "system_prompt" in showcase.model_fields_set else ""
        return Message("system", owners + reading_prompt(sheet))

    async def run(self) -> None:
        done: object = None
        while True:
            await self._fleet.changed.until(lambda: self._wanted() and self._state() != done)  # noqa: B023
            self._checker = self._checker or self._fleet.add("support", CHECKER)
            await self._fleet.changed.until(lambda: self.can_check and self._loader.is_settled)
            state, engine, loaded = self._state(), self._wanted(), self._loader.loaded
            try:
                self._prepared = await self._prepare(loaded, engine) if engine else None
                done = state
            except (BoothError, ServerError, ConnectionLost, Busy) as error:
                log.warning("The documents could not be read ahead: %s", error)
                await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
            finally:
                self._has_tried = True
                self._fleet.changed.notify()

    async def _prepare(self, loaded: LoadedShowcase, engine: Engine) -> _Prepared:
        if not self._has_tried and engine.capabilities and engine.capabilities.reading_speed:
            speed = await prefill_speed(engine.replicas[0].client)  # at its warm-up, other models were loading
            engine.capabilities = replace(
                engine.capabilities, reading_speed=max(speed, engine.capabilities.reading_speed)
            )
        restarts, facts, whole = engine.restarts, loaded.facts, None
        if library := loaded.library:
            facts = await self._without_contradictions(facts, library)
            if loaded.showcase.answers != "quote":
                whole = await asyncio.to_thread(
                    self._whole, loaded, library, facts, _tokens_in(engine, _SECONDS_FOR_THE_WHOLE)
                )
        if self.reading_well(None):
            await self.first_token(
                engine, (self.prompt(whole.sheet if whole else ""), Message("user", "Hello.")), "facts"
            )
            if loaded.showcase.faq:
                await self.first_token(engine, judging("Hello.", "Hello."), "judge")
        return _Prepared(loaded, engine, restarts, facts, whole)

    def _whole(self, loaded: LoadedShowcase, library: Library, facts: Facts, tokens: int) -> Evidence | None:
        """Returns all the facts for one prompt.

        What changes most often comes last, so an edit keeps the cached start.
        """
        if len(library.passages) > tokens or estimate_tokens(loaded.text) > 2 * tokens:
            return None
        identity = Identity(loaded.showcase, self._loader.settings, list(self._fleet.engines.values()))
        passages = [*facts.current([*library.passages, *facts.owners]), *identity.passages()]
        whole = evidence_of(passages, loaded, library)
        return whole if whole.tokens <= tokens else None

    async def _without_contradictions(self, facts: Facts, library: Library) -> Facts:
        """`Facts` corrects figures. This finds the sentences that an owner's answer contradicts in words."""
        corrected = dict(facts.corrected)
        for answer in (each for each in facts.owners if not any(quantities_in(each.own))):
            found = await library.search(answer.lead)
            for passage in (each for each in found.passages[:2] if not each.is_a_row):
                both_ways = await self.entail(answer.text, passage.own), await self.entail(passage.key, answer.own)
                if min(each.contradicts for each in both_ways) > _SURELY_CONTRADICTS:
                    corrected[passage] = answer
        return replace(facts, corrected=corrected)

    def _responder(self, model: str | None) -> Engine | None:
        allowed = self._fleet.allowed("respond", model)
        engine = next((each for each in allowed if each.capabilities and not each.spec.only_pictures), None)
        return engine if engine and engine.status.state == "ready" else None

    def _wanted(self) -> Engine | None:
        """Returns the responder that will read documents or pictures, if any will."""
        showcase = self._loader.loaded.showcase
        if showcase.documents and showcase.answers == "compose":
            return self._responder(None)
        reads_pictures = any(each.needs_ocr for each in self._fleet.loaded("respond").values())
        return (
            self.reading_well(None) if reads_pictures or (showcase.documents and showcase.answers == "auto") else None
        )

    def _state(self) -> object:
        """All that the pinned prompt depends on."""
        engine, known = self._wanted(), sum(bool(each.capabilities) for each in self._fleet.engines.values())
        return id(self._loader.loaded), engine, engine and engine.restarts, known

    def _current(self, loaded: LoadedShowcase) -> _Prepared | None:
        prepared = self._prepared
        if not prepared or (prepared.engine, prepared.restarts) != (self._wanted(), prepared.engine.restarts):
            return None
        was, now = prepared.loaded, loaded
        is_the_same = was.facts_version == now.facts_version and was.showcase.answers == now.showcase.answers
        return prepared if is_the_same and was.library is now.library else None

    @property
    def _checker_has_failed(self) -> bool:
        return bool(self._checker and (self._checker.status.state == "failed" or self._checker.restarts))


def evidence_of(passages: list[Passage], loaded: LoadedShowcase, library: Library) -> Evidence:
    stored = map(library.vector_of, passages)
    vectors = [embed_sentence(each.key) if its is None else its for each, its in zip(passages, stored, strict=True)]
    titles = {each.title for each in passages} - {""}
    title = (
        titles.pop()
        if len(titles) == 1
        else loaded.showcase.title
        if "title" in loaded.showcase.model_fields_set
        else ""
    )
    return Evidence(passages, title, vectors, library.lookup.tables.length_of)


def _tokens_in(engine: Engine, seconds: float) -> int:
    """How many tokens of facts it can be given, if it has so long to read them."""
    assert engine.capabilities
    room = _SHARE_OF_THE_CONTEXT * engine.capabilities.context_tokens
    return int(min(room, _MOST_TOKENS, seconds * engine.capabilities.reading_speed))
