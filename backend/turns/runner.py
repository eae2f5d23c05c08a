"""Starts turns of every kind: checks each, queues it, and accounts for it in the metrics, the console and the log."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from backend.config.settings import Settings
from backend.console.metrics import Metrics
from backend.console.monitor import Monitor, TurnRecord
from backend.errors import BoothError, Paused
from backend.events import Heard, Note, Progress
from backend.gate.chat import as_a_turn, check_chat
from backend.gate.requests import ChatRequest, ListenRequest, Tools, VoiceRequest
from backend.gate.speech import admit_text, wrong_language
from backend.gate.text import check_length
from backend.gate.tools import unmet_need
from backend.media.clip import Clip
from backend.scheduling.memory import MemoryBudget
from backend.scheduling.rate_limit import RateLimit
from backend.scheduling.scheduler import Ticket
from backend.scheduling.shares import caller
from backend.scheduling.tasks import cancel
from backend.turns.ahead.early_turn import EarlyTurn
from backend.turns.chat import chat
from backend.turns.chat_turn import ChatTurn, Services
from backend.turns.models import ModelNames
from backend.turns.narrator import Narrator
from backend.turns.turn import Events, Turn

log = logging.getLogger(__name__)


class Turns:
    """A request that can be refused at once raises. Otherwise its work starts when its events are read."""

    def __init__(
        self,
        settings: Settings,
        services: Services,
        memory: MemoryBudget,
        monitor: Monitor,
        metrics: Metrics,
        check_visitor: Callable[[str], None],
    ) -> None:
        self._settings, self._services, self._memory = settings, services, memory
        self._monitor, self._metrics, self._check_visitor = monitor, metrics, check_visitor
        self._rate = RateLimit(settings.public_turns_a_minute if settings.has_strangers else None)
        self._running: dict[asyncio.Future[None], Turn] = {}
        self.models = ModelNames(services.fleet)
        self.pause_notice: str | None = None  # what visitors are told while the booth is paused
        self.is_draining = False  # the process is about to stop

    def chat(self, request: ChatRequest, visitor: str) -> Events:
        return self._chat(request, visitor, is_kept=True)[1]

    def chat_early(self, request: ChatRequest, visitor: str, basis: object) -> EarlyTurn | None:
        """Starts an answer during a pause, unless that would take a place that others wait for."""
        if self.pause_notice or self.is_draining or not self._services.scheduler.has_room_to_spare():
            return None
        with suppress(BoothError):  # the real turn is refused too, and says why
            return EarlyTurn(*self._chat(request, visitor, is_kept=False), request.reply_id, basis)
        return None

    def _chat(self, request: ChatRequest, visitor: str, is_kept: bool) -> tuple[Turn, Events]:
        request, notes = self._checked(request)
        turn, newest = ChatTurn(self._services, visitor, request), request.messages[-1]

        async def steps() -> None:
            for note in notes:
                turn.emit(Note(note, lasting=True))
            is_held = request.voice and not request.live
            async with self._memory.hold_sound(4 * min(request.sampling.max_tokens or 100, 5000) if is_held else 0):
                await turn.perform(chat(turn, request))

        record = None
        is_the_booths = request.as_showcase or request.is_compared
        if not request.is_a_trial and (is_the_booths or (request.voice and self._settings.has_strangers)):
            words = ["(a picture)" if newest.pictures else "", newest.text, "" if newest.clips else newest.transcript]
            is_logged = is_the_booths and self._services.loader.loaded.showcase.keep_log
            record = TurnRecord(visitor, " ".join(filter(None, words)), is_logged=is_logged, reply_id=request.reply_id)
        return turn, self._start(turn, steps, record, is_kept, is_counted=not request.is_a_trial)

    def transcribe(self, clip: Clip, visitor: str, request: ListenRequest = ListenRequest()) -> Events:  # noqa: B008
        check_length(request.prompt, self._settings.max_text_characters, "prompt")
        model, notes = self.models.ours("listen", request.model)

        async def steps(turn: Turn) -> None:
            for note in (*notes, *clip.notes):
                turn.emit(Note(note))
            turn.emit(await self._services.transcriber.hear(clip, replace(request, model=model), turn.emit))

        return self.run(visitor, steps)

    def transcribe_early(self, clip: Clip, language: str | None, as_showcase: bool) -> asyncio.Task[Heard] | None:
        """Transcribes ahead of the turn that may need it. Whoever keeps the result calls `count`, or starts a turn."""

        request = ListenRequest(language, among=self._services.loader.loaded.showcase.languages if as_showcase else ())

        async def transcript() -> Heard:
            async with self._services.scheduler.admit(Ticket("heard"), lambda _: None):
                return await self._services.transcriber.hear(clip, request, lambda _: None)

        return asyncio.create_task(transcript()) if self._services.fleet.has("listen") else None

    async def words_so_far(self, clip: Clip, language: str | None) -> str | None:
        """Transcribes a question that is still being spoken, for a caption. It returns None if any turn runs."""
        services, loaded = self._services, self._services.loader.loaded
        if services.scheduler.running:
            return None
        request = ListenRequest(language, among=loaded.showcase.languages, is_bare=True)
        hearing = await services.scheduler.until_busy(services.transcriber.hear(clip, request, lambda _: None))
        blocked = await asyncio.to_thread(loaded.blocked, language)
        return None if hearing.cancelled() else blocked.masked(hearing.result().text)

    def speak(self, text: str, voice: VoiceRequest, visitor: str, live: bool = True) -> Events:
        """Reads a text aloud. `live` says that it is played as it comes."""
        check_length(text, self._settings.max_text_characters, "input")
        model, notes = self.models.ours("speak", voice.model)
        services, turn = self._services, Turn(self._services.scheduler, visitor, "first_sound")

        async def steps() -> None:
            for note in notes:
                turn.emit(Note(note))
            if guardrail := services.loader.speech_guardrail():
                await asyncio.to_thread(guardrail.check, text, voice.language)
            request = replace(voice, model=model, instructions_optional=bool(notes))
            voicing = await services.voices.resolve(request, turn)
            clauses, language = await asyncio.to_thread(admit_text, text, voicing)
            if not (speaking := await services.voices.in_language(request, voicing, language, turn)):
                raise wrong_language(voicing, language)
            narrator = Narrator(turn, services.fleet, live)
            async with self._memory.hold_sound(0 if live else len(text) / voice.speed):
                for clause in clauses:
                    await narrator.say(clause, speaking)

        return self._start(turn, steps, TurnRecord(visitor, "(read aloud)", text))

    def run(self, visitor: str, steps: Callable[[Turn], Awaitable[None]]) -> Events:
        """Runs any other work as a turn, such as the enrolment of a voice."""
        turn = Turn(self._services.scheduler, visitor, "done")
        return self._start(turn, lambda: steps(turn))

    def count(self, visitor: str) -> None:
        """Counts a turn towards the visitor's rate limit. Raises if that is spent, or the booth is paused."""
        if self.pause_notice:
            raise Paused(self.pause_notice)
        if self.is_draining:
            raise Paused("The booth is restarting. Try again shortly.")
        self._rate.count(visitor)

    @property
    def are_reviewed(self) -> bool:
        """Whether the owner can see turns, in the console or in the log."""
        return bool(self._settings.operator_key or self._services.loader.loaded.showcase.keep_log)

    @property
    def unfinished(self) -> int:
        return sum(turn.is_kept for turn in self._running.values())

    def is_serving(self, visitor: str) -> bool:
        return any(turn.visitor == visitor for turn in self._running.values())

    async def end(
        self, visitor: str | None, reason: BoothError, voice: str | None = None, record: TurnRecord | None = None
    ) -> None:
        """Cancels one visitor's turns, or everyone's, or only those of a voice or a record. They raise `reason`."""
        ending = [
            task
            for task, turn in self._running.items()
            if visitor in (None, turn.visitor) and voice in (None, turn.voice) and record in (None, turn.record)
        ]
        for task in ending:
            self._running[task].ended_by = reason
        await cancel(*ending)

    def _checked(self, request: ChatRequest) -> tuple[ChatRequest, list[str]]:
        """Applies the limits that hold for any engine, and what the model's name implies."""
        model, notes = self.models.ours("respond", request.model)
        request = as_a_turn(replace(request, model=model))
        check_chat(request, self._settings)
        if self.models.is_showcase(request.model):
            request = replace(request, model=None, as_showcase=True)
        self.models.check_responder(request.model)
        if request.as_showcase:  # a call or a form of JSON would get round the policy
            if need := unmet_need(request, None, "The showcase"):
                raise need
            notes += ["The showcase calls no tools, so it answers in words."] * bool(request.tools.functions)
            listed = self._services.loader.loaded.showcase.languages
            language = request.language or (listed[0] if len(listed) == 1 else None)
            request = replace(request, language=language, tools=Tools())
        return request, notes

    def _start(
        self,
        turn: Turn,
        steps: Callable[[], Awaitable[None]],
        record: TurnRecord | None = None,
        is_kept: bool = True,
        is_counted: bool = True,
    ) -> Events:
        self._check_visitor(turn.visitor)
        if is_kept and is_counted:
            self.count(turn.visitor)

        def account() -> None:
            if not is_kept:
                self.count(turn.visitor)
            turn.record = record and self._monitor.begin(record)

        def tell_position(position: int) -> None:
            turn.emit(Progress(f"The booth is busy. You are number {position} in line"))

        async def work() -> None:
            outcome, task = "cancelled", asyncio.current_task()
            assert task
            caller.set(turn.ticket.caller)
            self._running[task], turn.on_keep = turn, account
            try:
                if is_kept:
                    turn.keep()
                async with turn.scheduler.admit(turn.ticket, tell_position):
                    await steps()
                turn.scheduler.mark(turn.ticket, outcome := "done")
            except Exception as error:
                outcome = error.code if isinstance(error, BoothError) else BoothError.code
                if isinstance(error, BoothError) and error.advice:
                    log.warning("%s %s", error.message, error.advice)
                raise
            finally:
                del self._running[task]
                if turn.is_kept:
                    self._metrics.record(outcome, turn.ticket.milestones)
                if turn.record:
                    self._monitor.end(turn.record, outcome)

        return turn.stream(work)
