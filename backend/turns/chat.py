"""A chat turn: hear the question, write the answer, and speak it while it is being written."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from backend.admission.chat import admit_chat, audio_to_send, route_chat
from backend.admission.jobs import ChatJob, Voicing
from backend.admission.requests import ChatRequest, Message
from backend.engines.engine import Engine
from backend.engines.fleet import Fleet
from backend.errors import BoothError, ContextOverflow, EngineDown
from backend.events import Heard, Note, Progress, Text, Written
from backend.media.clauses import ClauseSplitter
from backend.turns.narration import Narrator, in_the_voices_language
from backend.turns.outbox import Outbox, cancel
from backend.turns.transcription import Transcriber
from backend.turns.waiting_room import WaitingRoom

# The gate counts tokens by estimate. Where the engine counts more, less of the history is offered.
_SHARES_FOR_HISTORY = (1, 0.5, 0)


class ChatTurn:
    def __init__(
        self, fleet: Fleet, transcriber: Transcriber, room: WaitingRoom, request: ChatRequest, outbox: Outbox
    ) -> None:
        self._fleet, self._transcriber, self._room = fleet, transcriber, room
        self._request, self._outbox = request, outbox
        self._clauses: asyncio.Queue[str | None] = asyncio.Queue()

    async def run(self, cast: Callable[[], Awaitable[Voicing]] | None) -> None:
        """`cast` settles who speaks. A failure to speak is raised only once the text is whole."""
        fleet, request, tell = self._fleet, self._request, self._outbox.tell
        voicing = asyncio.ensure_future(cast()) if cast else None
        speaking = alongside = None
        try:
            if voicing and not fleet.is_loading("speak"):
                with suppress(EngineDown):  # a refusal comes before any model is asked, but text outlives speech
                    await voicing
            name = await fleet.choose(
                "respond", request.model, lambda capabilities: route_chat(capabilities, request.messages), tell
            )
            heard_directly = await asyncio.to_thread(audio_to_send, request.messages, fleet.loaded("respond")[name])
            messages = [
                message if index in heard_directly else await self._with_transcript(message)
                for index, message in enumerate(request.messages)
            ]
            if len(messages) - 1 in heard_directly:
                alongside = asyncio.create_task(self._transcribe_alongside(messages[-1]))
            speaking = asyncio.create_task(self._speak(voicing)) if voicing else None
            await self._write(fleet.engines[name], replace(request, messages=tuple(messages)))
            for task in filter(None, (alongside, speaking)):
                await task
        finally:
            await cancel(alongside, speaking)
            await cancel(voicing)

    async def _with_transcript(self, message: Message) -> Message:
        if not message.clips or not self._fleet.has("listen"):
            return message
        is_question = message is self._request.messages[-1]
        hear = self._transcriber.transcribe if is_question else self._transcriber.recall
        if message.transcribing:
            text = await asyncio.shield(message.transcribing)  # it is wanted even if this turn is not
        else:
            text = " ".join([await hear(clip, self._request.language, self._outbox.tell) for clip in message.clips])
        if is_question:
            self._outbox.tell(Heard(text))
        return replace(message, transcript=text)

    async def _transcribe_alongside(self, question: Message) -> None:
        try:
            await self._with_transcript(question)
        except BoothError as error:
            self._outbox.tell(Note(f"The model heard you, but there is no transcript. {error.message}"))

    async def _write(self, engine: Engine, request: ChatRequest) -> None:
        assert engine.capabilities
        for share in _SHARES_FOR_HISTORY:
            job = await asyncio.to_thread(admit_chat, request, engine.name, engine.capabilities, share)
            try:
                return await self._relay(engine, job)
            except ContextOverflow:
                if not share or "first_word" in self._outbox.milestones:
                    raise

    async def _relay(self, engine: Engine, job: ChatJob) -> None:
        splitter, notes = ClauseSplitter(), list(job.notes)
        async with aclosing(engine.run(job, lambda client: client.chat(job), self._request.affinity)) as events:
            async for event in events:
                while notes and not isinstance(event, Progress):  # only those of a job that the engine took
                    self._outbox.tell(Note(notes.pop(0), lasting=True))
                if isinstance(event, Text) and "first_word" not in self._outbox.milestones:
                    event = Text(event.delta.lstrip())
                    if not event.delta:
                        continue
                self._outbox.tell(event)
                if isinstance(event, Text | Written) and self._request.voice:
                    for clause in splitter.feed(event.delta) if isinstance(event, Text) else splitter.finish():
                        self._clauses.put_nowait(clause)
        self._clauses.put_nowait(None)

    async def _speak(self, casting: Awaitable[Voicing]) -> None:
        voicing = await casting
        narrator = Narrator(self._fleet.engines[voicing.engine], voicing, self._outbox, self._room, self._request.live)
        async for clause in in_the_voices_language(self._written_clauses(), voicing, self._outbox):
            await narrator.say(clause)

    async def _written_clauses(self) -> AsyncIterator[str]:
        while (clause := await self._clauses.get()) is not None:
            yield clause
