"""Enrols a voice: checks consent, cuts a good excerpt from the recording, and transcribes exactly that excerpt."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from backend.config.settings import Settings
from backend.engines.fleet import Fleet
from backend.errors import BadInput, Forbidden, Incompatible, Unauthorized
from backend.events import Enrolled, Note, Progress
from backend.gate.capabilities import Capabilities, Task
from backend.gate.jobs import Reference
from backend.gate.requests import ListenRequest, VoiceRequest
from backend.gate.speech import route_speech
from backend.gate.text import well_formed
from backend.media.clip import decode_clip
from backend.turns.transcriber import Transcriber
from backend.turns.turn import Turn
from backend.voices.consent import Challenge, Challenges
from backend.voices.reference import WHOLE_UP_TO_SECONDS, Excerpt, choose_excerpt, is_about_as_long, says_the_same
from backend.voices.store import VoiceStore, new_id
from backend.voices.voice import Voice, clean_name, from_file, with_a_whole_recording

# Five seconds of talk hold about this much once its pauses are taken out.
_SPEECH_TO_ENROL = 2.8
_SPEECH_INLINE = 0.7
_SLOW_READING_SECONDS = 20  # a reading of the consent passage up to this long is the reference, whole
_LONGEST_TEXT = 1000


class Enrolment:
    def __init__(
        self,
        settings: Settings,
        fleet: Fleet,
        transcriber: Transcriber,
        store: VoiceStore,
        decode: Callable[..., Awaitable[Any]],
    ) -> None:
        self._settings, self._fleet, self._transcriber, self._store = settings, fleet, transcriber, store
        self._decode = decode
        self._challenges = Challenges()
        self._spoken = settings.consent_mode == "spoken"

    def challenge(self, visitor: str) -> Challenge:
        return self._challenges.issue(_owner(visitor))

    def challenge_with(self, visitor: str, passage: str) -> Challenge | None:
        return self._challenges.with_passage(visitor, passage)

    def check_foreign_references_allowed(self) -> None:
        if self._spoken:
            raise Forbidden(
                "This booth clones only a voice that reads its consent passage aloud, so it takes no inline or "
                "imported reference. Record the passage instead.",
                param="ref_audio",
            )

    async def enrol(self, audio: bytes, name: str, consent: str, text: str | None, turn: Turn) -> None:
        name = await self._check(name, consent, turn)
        turn.emit(Progress("Checking the recording"))
        excerpt = await self._excerpt(audio, _SPEECH_TO_ENROL, turn)
        if self._spoken:  # the whole recording must be the passage, so no other voice can be joined to it
            whole = excerpt.clip if excerpt.is_whole else await self._decode(decode_clip, audio)
            transcript = (await self._transcriber.hear(whole, ListenRequest("en"), turn.emit)).text
            self._challenges.redeem(turn.visitor, consent, transcript)
            if not excerpt.is_whole:
                transcript = (await self._transcriber.hear(excerpt.clip, ListenRequest("en"), turn.emit)).text
        else:
            transcript = await self._words(excerpt, text, turn)
        await self._keep(name, Reference(excerpt.wav, transcript), turn)

    async def import_file(self, data: bytes, consent: str, turn: Turn) -> None:
        self.check_foreign_references_allowed()
        voice = await asyncio.to_thread(lambda: with_a_whole_recording(from_file(data)))
        name = await self._check(voice.name, consent, turn)
        # Its recording is checked like any other, and its words may be its owner's correction.
        excerpt = await self._excerpt(voice.reference.wav, _SPEECH_INLINE, turn, _SLOW_READING_SECONDS + 1)
        text = await self._words(excerpt, voice.reference.text, turn, agrees=is_about_as_long)
        await self._keep(name, Reference(excerpt.wav, text), turn)

    async def inline_reference(self, request: VoiceRequest, capabilities: Capabilities, turn: Turn) -> Reference:
        assert request.ref_audio is not None
        excerpt = await self._excerpt(request.ref_audio, _SPEECH_INLINE, turn)
        needs_words = not (request.x_vector_only and capabilities.takes_x_vector)
        return Reference(excerpt.wav, await self._words(excerpt, request.ref_text, turn) if needs_words else None)

    async def edit(self, visitor: str, voice_id: str, new_name: str | None, new_text: str | None) -> Voice:
        """Changes a voice's name, its words or both. None leaves one as it is."""
        others = (each for each in await asyncio.to_thread(self._store.entries, visitor) if each.id != voice_id)
        taken = {each.name.casefold() for each in others}

        def edited(voice: Voice) -> Voice:
            name = voice.name if new_name is None else clean_name(new_name)
            if name != voice.name and name.casefold() in taken:
                raise BadInput("Another voice has this name. Choose another.", param="name")
            text = " ".join(well_formed(voice.reference.text or "" if new_text is None else new_text).split())
            if len(text) > _LONGEST_TEXT or not is_about_as_long(text, voice.reference.text or text):
                raise BadInput(
                    "These cannot be all the words of the recording, and a mismatch garbles the voice. "
                    "Correct only what was misheard.",
                    param="ref_text",
                )
            return replace(voice, name=name, reference=replace(voice.reference, text=text))

        return await asyncio.to_thread(self._store.change, visitor, voice_id, edited)

    async def _check(self, name: str, consent: str, turn: Turn) -> str:
        visitor = turn.visitor
        if self._spoken:
            self._challenges.find(_owner(visitor), consent)
        elif not consent.strip():
            raise Forbidden(
                "Confirm that this voice is yours, or that you have its owner's permission.", param="consent"
            )
        await asyncio.to_thread(self._store.check_capacity, _owner(visitor))
        fleet, cloning = self._fleet, VoiceRequest(task=Task.CLONE)
        await fleet.choose("speak", None, lambda loaded: route_speech(cloning, False, loaded, loaded), turn.emit)
        return clean_name(name)

    async def _excerpt(
        self, audio: bytes, least_speech: float, turn: Turn, whole_up_to: float | None = None
    ) -> Excerpt:
        whole_up_to = whole_up_to or (_SLOW_READING_SECONDS if self._spoken else WHOLE_UP_TO_SECONDS)
        excerpt: Excerpt = await self._decode(choose_excerpt, audio, least_speech, whole_up_to)
        for advice in excerpt.advice:
            turn.emit(Note(advice))
        return excerpt

    async def _words(
        self, excerpt: Excerpt, given: str | None, turn: Turn, agrees: Callable[[str, str], bool] = says_the_same
    ) -> str:
        text = " ".join(well_formed(given or "").split())
        can_be_its_words = bool(text) and excerpt.is_whole and len(text) <= _LONGEST_TEXT
        if not self._fleet.has("listen"):
            if can_be_its_words:
                return text
            raise Incompatible(
                f"No engine here transcribes. Send a recording of under {WHOLE_UP_TO_SECONDS} s with its ref_text.",
                param="ref_text",
            )
        transcript = (await self._transcriber.recall(excerpt.clip, ListenRequest(), turn.emit)).text
        if can_be_its_words and agrees(text, transcript):
            return text
        if text:
            turn.emit(Note("The given text is not the words of the reference, so its transcript is used instead."))
        return transcript

    async def _keep(self, name: str, reference: Reference, turn: Turn) -> None:
        settings, now = self._settings, time.time()
        expires = now + 3600 * settings.public_voice_hours if settings.public else None
        voice = Voice(new_id(), name, reference, settings.consent_mode, now, expires)
        await asyncio.to_thread(self._store.add, turn.visitor, voice)
        turn.emit(Enrolled(voice.id, voice.name, reference.text or "", expires))


def _owner(visitor: str) -> str:
    if not visitor:
        raise Unauthorized(
            "A voice needs an owner. Send a secret of your choice as an X-Visitor header or a bearer token.",
            code="no_visitor",
        )
    return visitor
