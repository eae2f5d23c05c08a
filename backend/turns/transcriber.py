"""Transcribes a clip of any length, a chunk at a time. Every transcript in the booth is made here."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, nullcontext
from dataclasses import replace

from cachetools import TTLCache

from backend.engines.engine import Engine
from backend.engines.fleet import Fleet
from backend.errors import BadInput, EngineFailed
from backend.events import Heard, Note, Phrases, Progress
from backend.gate.jobs import ListenJob
from backend.gate.listening import admit_listening, admit_prompt, route_listening
from backend.gate.requests import ListenRequest
from backend.media.audio import LISTEN_RATE
from backend.media.clip import NO_SPEECH, Chunk, Clip
from backend.media.segments import Segment, Transcription
from backend.scheduling.scheduler import Scheduler
from backend.scheduling.tasks import all_of
from backend.showcase.vocabulary import Vocabulary
from backend.turns.second_listener import hear_with_both

_ONLY_A_SOUND = re.compile(r"(?:[\s♪♫.]|\[[^\]]*\]|\([^)]*\)|\*[^*]*\*)*+")  # "[Music]", as a subtitle has it

Tell = Callable[[Progress | Note | Phrases], object]

_LONG_SECONDS = 45


class Transcriber:
    def __init__(self, fleet: Fleet, scheduler: Scheduler, vocabulary: Callable[[], Vocabulary]) -> None:
        self._fleet, self._scheduler, self._vocabulary = fleet, scheduler, vocabulary
        self._recent: TTLCache[tuple[bytes, ListenRequest], Heard] = TTLCache(1024, 600)

    async def hear(self, clip: Clip, request: ListenRequest, tell: Tell) -> Heard:
        fleet, language = self._fleet, request.language or (request.among[0] if len(request.among) == 1 else None)
        prompt, notes = admit_prompt(request.prompt)
        name = await fleet.choose(
            "listen", request.model, lambda each: route_listening(each, language, bool(prompt)), tell
        )
        engine, whisper = fleet.engines[name], self._whisper()
        is_default = request.model in (None, "", "default")
        languages = engine.spec.languages if is_default and whisper and whisper is not engine else ()
        if whisper and languages and (engine.status.state != "ready" or language not in (None, *languages)):
            engine, languages = whisper, ()
        asked = whisper if whisper and languages else engine
        if not (takes_hints := fleet.loaded("listen")[asked.name].takes_hints) and prompt:
            notes.append(f"{asked.title} takes no prompt, so it was left out.")
        how = ListenJob(asked.name, b"", language, prompt, request.is_timed, request.among * asked.kind.is_our_worker)
        jobs = await asyncio.to_thread(admit_listening, clip, how, fleet.loaded("listen"))
        at_a_time = asyncio.Semaphore(self._scheduler.chunks_at_once(engine))
        finished, told = dict[Chunk, Transcription](), 0
        is_long = clip.seconds > _LONG_SECONDS

        async def listen(job: ListenJob) -> Transcription:
            job = replace(job, can_wait=is_long and fleet.engines[job.engine].kind.is_our_worker)
            async with at_a_time:
                try:
                    return await self._listen(job, tell)
                except EngineFailed:
                    if not job.is_timed:
                        raise
                    return await self._listen(replace(job, is_timed=False), tell)  # its server may know no times

        async def hear(chunk: Chunk, job: ListenJob) -> Transcription:
            nonlocal told
            seconds = len(chunk.samples) / LISTEN_RATE
            transcript = await (hear_with_both(job, seconds, name, languages, listen) if languages else listen(job))
            if job.is_timed and transcript.text and not transcript.segments:
                notes.append(f"{engine.name} gives no times, so each segment is a whole stretch of speech.")
            whole = Segment(0, seconds, f" {transcript.text}")
            again = replace(job, engine=(asked if takes_hints else whisper or asked).name, is_timed=False)
            segments = [each for each in transcript.segments or [whole] if each.text.strip()]
            if not request.is_bare:
                segments = await self._with_the_owners_names(segments, lambda hint: listen(replace(again, prompt=hint)))
            text = "".join(segment.text for segment in segments).strip()
            timed, unheard = (
                tuple(map(chunk.in_the_clip, each)) for each in (segments, transcript.unheard if text else [whole])
            )
            finished[chunk] = Transcription(text, transcript.language, timed, unheard)
            while request.is_bare and told < len(jobs) and jobs[told][0] in finished:
                tell(Phrases(finished[jobs[told][0]].segments))
                told += 1
            if len(finished) < len(jobs):
                tell(Progress("Listening", len(finished) / len(jobs)))
            return finished[chunk]

        waiting = Progress("Waiting for another long recording")
        async with self._scheduler.long_recording(engine, lambda: tell(waiting)) if is_long else nullcontext():
            parts = await all_of([hear(*each) for each in jobs])
        if unheard := [f"{_clock(each.start)} to {_clock(each.end + 1)}" for part in parts for each in part.unheard]:
            notes.append(f"The words could not be made out, and are left out, from {', '.join(unheard)}.")
        parts = [part for part in parts if part.text]
        text = " ".join(part.text for part in parts)
        if not (request.is_bare or any(character.isalnum() for character in text)):
            raise BadInput(NO_SPEECH, code="no_speech")
        for note in dict.fromkeys(notes):
            tell(Note(note))
        segments = tuple(segment for part in parts for segment in part.segments) if request.is_timed else ()
        return Heard(text, language or (parts[0].language if parts else None), segments, tuple(dict.fromkeys(notes)))

    def _whisper(self) -> Engine | None:
        """Returns the first listener of our own that is ready and takes a prompt and a language."""
        engines = (self._fleet.engines[name] for name, each in self._fleet.loaded("listen").items() if each.takes_hints)
        return next((each for each in engines if each.kind.is_our_worker and each.status.state == "ready"), None)

    async def _listen(self, job: ListenJob, tell: Tell) -> Transcription:
        engine, transcript = self._fleet.engines[job.engine], Transcription("")
        results = self._scheduler.run(engine, lambda: engine.run(job, lambda client: client.transcribe(job)))
        async with aclosing(results):
            async for result in results:
                if isinstance(result, Progress):
                    tell(result)
                else:
                    transcript = result
        return replace(transcript, text="", segments=()) if _ONLY_A_SOUND.fullmatch(transcript.text) else transcript

    async def _with_the_owners_names(
        self, segments: Sequence[Segment], hear_with: Callable[[str], Awaitable[Transcription]]
    ) -> list[Segment]:
        hearings: dict[str, str] = {}

        async def again(prompt: str) -> str:
            if prompt not in hearings:
                hearings[prompt] = (await hear_with(prompt)).text
            return hearings[prompt]

        return [replace(segment, text=await self._vocabulary().correct(segment.text, again)) for segment in segments]

    async def recall(self, clip: Clip, request: ListenRequest, tell: Tell) -> Heard:
        """Transcribes with a cache, for clips that a client sends with every request: its history, or a reference."""
        key = hashlib.sha256(clip.samples.data).digest(), request
        self._recent[key] = heard = self._recent.get(key) or await self.hear(clip, request, tell)
        return heard

    def forget(self) -> None:
        self._recent.clear()

    def expire(self) -> None:
        self._recent.expire()


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
