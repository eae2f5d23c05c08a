"""A chat turn: hear the question, write the answer, and speak it while it is being written."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from backend.engines.engine import Engine
from backend.engines.fleet import Fleet
from backend.errors import BoothError, ContextOverflow, EngineDown
from backend.events import Heard, Note, Progress, Text, Written
from backend.gate.chat import admit_chat, audio_to_send, route_chat
from backend.gate.jobs import ChatJob, Voicing
from backend.gate.requests import ChatRequest, Message
from backend.scheduling.scheduler import WaitingRoom
from backend.scheduling.shares import caller
from backend.showcase.policy import TURNS_REMEMBERED, Policy
from backend.showcase.speech_guardrail import SpeechGuardrail
from backend.showcase.wording import Screen
from backend.turns.narration import Narrator, in_the_voices_language
from backend.turns.outbox import Outbox, cancel
from backend.turns.pacing import until_its_burst_is_heard, until_the_text_leads
from backend.turns.reply_writer import ReplyWriter
from backend.turns.transcription import Transcriber

# The gate counts tokens by estimate. Where the engine counts more, less of the history is offered.
_SHARES_FOR_HISTORY = (1, 0.5, 0)


class ChatTurn:
    def __init__(
        self,
        fleet: Fleet,
        transcriber: Transcriber,
        room: WaitingRoom,
        request: ChatRequest,
        outbox: Outbox,
        guardrail: SpeechGuardrail | None,
    ) -> None:
        self._fleet, self._transcriber, self._room = fleet, transcriber, room
        self._request, self._outbox, self._guardrail = request, outbox, guardrail
        self._writer = ReplyWriter(outbox, request.voice is not None, request.sampling.stop)
        self._has_listened = False  # to the question
        self._alongside: asyncio.Task[None] | None = None

    async def run(
        self, cast: Callable[[], Awaitable[Voicing]] | None, policy: Callable[[], Awaitable[Policy]] | None
    ) -> None:
        """`cast` settles who speaks. A failure to speak is raised only once the text is whole."""
        question = self._request.messages[-1]
        notes = [*(each.notes for each in question.pictures), *(each.notes for each in question.clips)]
        for note in dict.fromkeys(sum(notes, ())):
            self._outbox.tell(Note(note))
        voicing = asyncio.ensure_future(cast()) if cast else None
        speaking = None
        try:
            if voicing and not self._fleet.is_loading("speak"):
                with suppress(EngineDown):  # a refusal comes before any model is asked, but text outlives speech
                    await voicing
            speaking = asyncio.create_task(self._speak(voicing)) if voicing else None
            if policy:
                await self._follow(await policy())
            else:
                if guardrail := self._guardrail:
                    blocked = await asyncio.to_thread(guardrail.blocked, self._request.language)
                    self._writer.screen_with(Screen(blocked), lambda _: guardrail.decline)
                await self._ask_a_model(self._request)
            for task in filter(None, (self._alongside, speaking)):
                await task
        finally:
            await cancel(self._alongside, speaking)
            await cancel(voicing)

    async def _follow(self, policy: Policy) -> None:
        """The policy needs the question's words first, even where the model could hear it."""
        *earlier, question = self._request.messages
        try:
            question = await self._with_transcript(question, is_question=True)
        except BoothError as error:
            if policy.has_documents or not any(each.max_clips for each in self._fleet.loaded("respond").values()):
                raise
            self._note_no_transcript(error)
        self._has_listened = True
        for at in [at for at, message in enumerate(earlier) if message.role == "user"][-TURNS_REMEMBERED:]:
            with suppress(BoothError):  # and if a model needs it, that says why
                earlier[at] = await self._with_transcript(earlier[at], is_question=False)
        plan = await policy.plan(replace(self._request, messages=(*earlier, question)))
        self._writer.follow(plan, policy)
        if plan.request:
            await self._ask_a_model(plan.request)
        else:
            self._writer.finish(Written("showcase", "stop"))

    async def _ask_a_model(self, request: ChatRequest) -> None:
        fleet, last = self._fleet, len(request.messages) - 1
        name = await fleet.choose(
            "respond", request.model, lambda loaded: route_chat(loaded, request), self._outbox.tell
        )
        by_default = request.model in (None, "", "default") and not any(each.pictures for each in request.messages)
        if by_default and (awaited := fleet.awaited_before(name)):
            wanted, instead = (each.model.rpartition("/")[2] for each in (awaited, fleet.engines[name]))
            self._outbox.tell(Note(f"{wanted} is not ready, so {instead} answers."))
        heard_directly = await asyncio.to_thread(audio_to_send, request.messages, fleet.loaded("respond")[name])
        messages = [
            message if index in heard_directly else await self._with_transcript(message, index == last)
            for index, message in enumerate(request.messages)
        ]
        if last in heard_directly:
            self._alongside = asyncio.create_task(self._transcribe_alongside(messages[-1]))
        if fleet.engines[name].kind.shares_cores:
            await until_its_burst_is_heard(self._room, self._outbox)
        await self._write(fleet.engines[name], replace(request, messages=tuple(messages)))

    async def _with_transcript(self, message: Message, is_question: bool) -> Message:
        if not message.clips or not self._fleet.has("listen") or (is_question and self._has_listened):
            return message
        hear = self._transcriber.transcribe if is_question else self._transcriber.recall
        self._outbox.is_being_heard = True
        try:
            if message.transcribing:
                heard = await asyncio.shield(message.transcribing)  # it is wanted even if this turn is not
                text = heard.text
                for note in heard.notes if is_question else ():
                    self._outbox.tell(Note(note))
            else:
                text = " ".join([await hear(clip, self._request.language, self._outbox.tell) for clip in message.clips])
        finally:
            self._outbox.is_being_heard = False
        if is_question:
            self._outbox.tell(Heard(text))
        return replace(message, transcript=text)

    async def _transcribe_alongside(self, question: Message) -> None:
        try:
            await self._with_transcript(question, is_question=True)
        except BoothError as error:
            self._note_no_transcript(error)

    def _note_no_transcript(self, error: BoothError) -> None:
        self._outbox.tell(Note(f"The model heard you, but there is no transcript. {error.message}"))

    async def _write(self, engine: Engine, request: ChatRequest) -> None:
        assert engine.capabilities
        for share in _SHARES_FOR_HISTORY:
            job = await asyncio.to_thread(admit_chat, request, engine.name, engine.capabilities, share)
            try:
                return await self._relay(engine, job)
            except ContextOverflow:
                if not share or self._writer.has_begun:
                    raise

    async def _relay(self, engine: Engine, job: ChatJob) -> None:
        notes, written = list(job.notes), Written(engine.name, "stop")
        user = tuple(map(hash, caller.get())) if engine.kind.is_our_worker else ()
        async with aclosing(engine.run(job, lambda client: client.chat(job, user), self._request.affinity)) as events:
            async for event in events:
                while notes and not isinstance(event, Progress):  # only those of a job that the engine took
                    self._outbox.tell(Note(notes.pop(0), lasting=True))
                if isinstance(event, Written):
                    written = event
                elif not isinstance(event, Text):
                    self._outbox.tell(event)
                elif not self._writer.write(event.delta):
                    break
        self._writer.finish(written)

    async def _speak(self, casting: Awaitable[Voicing]) -> None:
        voicing = await casting
        engine = self._fleet.engines[voicing.engine]
        is_slow = bool(engine.capabilities and engine.capabilities.is_slow_to_start)
        if is_slow:
            self._writer.start_quickly()
        if engine.kind.shares_cores and self._request.live:
            await until_the_text_leads(self._room, self._writer, is_slow)
        narrator = Narrator(engine, voicing, self._outbox, self._room, self._request.live)
        async for clause in in_the_voices_language(self._written_clauses(), voicing, self._outbox):
            await narrator.say(clause)

    async def _written_clauses(self) -> AsyncIterator[str]:
        before = ""
        while (clause := await self._writer.clauses.get()) is not None:
            if self._guardrail and self._writer.is_screened:  # marks can hide a phrase from the writer's screen
                await asyncio.to_thread(self._guardrail.check, f"{before} {clause}", self._request.language)
            yield (before := clause)
