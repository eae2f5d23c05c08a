"""How a recording becomes a reference: with consent, cut to a good piece, and with exactly that piece's words."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from backend.config.settings import Settings
from backend.engines.fleet import Fleet
from backend.errors import BadInput, Forbidden, Incompatible, Unauthorized
from backend.events import Enrolled, Note, Progress
from backend.gate.capabilities import Capabilities, Task
from backend.gate.jobs import Reference
from backend.gate.requests import VoiceRequest
from backend.gate.speech import route_speech
from backend.gate.text import well_formed
from backend.turns.outbox import Outbox
from backend.turns.transcription import Transcriber
from backend.voices.consent import Challenge, Challenges
from backend.voices.reference import WHOLE_UP_TO_SECONDS, Excerpt, choose_excerpt, is_about_as_long, says_the_same
from backend.voices.store import VoiceStore, new_id
from backend.voices.voice import Voice, clean_name, from_file, with_a_whole_recording

# Five seconds of talk hold about this much once its pauses are taken out.
_SPEECH_TO_ENROL = 2.8
_SPEECH_INLINE = 0.7
_SLOW_READING_SECONDS = 20  # the consent passage must fit the reference whole
_LONGEST_TEXT = 1000


class Enrolment:
    def __init__(
        self,
        settings: Settings,
        fleet: Fleet,
        transcriber: Transcriber,
        store: VoiceStore,
        decode: Callable[..., Awaitable[Excerpt]],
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

    async def enrol(
        self, visitor: str, audio: bytes, name: str, consent: str, text: str | None, outbox: Outbox
    ) -> None:
        name = await self._check(visitor, name, consent, outbox)
        outbox.tell(Progress("Checking the recording"))
        piece = await self._piece(audio, _SPEECH_TO_ENROL, outbox)
        if self._spoken:  # the words that are checked are those of the very piece that is cloned
            transcript = await self._transcriber.transcribe(piece.clip, "en", outbox.tell)
            self._challenges.redeem(visitor, consent, transcript)
        else:
            transcript = await self._words(piece, text, outbox)
        await self._keep(visitor, name, Reference(piece.wav, transcript), outbox)

    async def import_file(self, visitor: str, data: bytes, consent: str, outbox: Outbox) -> None:
        self.check_foreign_references_allowed()
        voice = await asyncio.to_thread(lambda: with_a_whole_recording(from_file(data)))
        name = await self._check(visitor, voice.name, consent, outbox)
        # Its recording is checked like any other, and its words may be its owner's correction.
        piece = await self._piece(voice.reference.wav, _SPEECH_INLINE, outbox, _SLOW_READING_SECONDS + 1)
        text = await self._words(piece, voice.reference.text, outbox, agrees=is_about_as_long)
        await self._keep(visitor, name, Reference(piece.wav, text), outbox)

    async def inline_reference(self, request: VoiceRequest, capabilities: Capabilities, outbox: Outbox) -> Reference:
        assert request.ref_audio is not None
        piece = await self._piece(request.ref_audio, _SPEECH_INLINE, outbox)
        needs_words = not (request.x_vector_only and capabilities.takes_x_vector)
        return Reference(piece.wav, await self._words(piece, request.ref_text, outbox) if needs_words else None)

    async def edit(self, visitor: str, voice_id: str, name: str, text: str) -> Voice:
        name, text = clean_name(name), " ".join(well_formed(text).split())

        def edited(voice: Voice) -> Voice:
            if len(text) > _LONGEST_TEXT or not is_about_as_long(text, voice.reference.text or text):
                raise BadInput(
                    "These cannot be all the words of the recording, and a mismatch garbles the voice. "
                    "Correct only what was misheard.",
                    param="ref_text",
                )
            return replace(voice, name=name, reference=replace(voice.reference, text=text))

        return await asyncio.to_thread(self._store.change, visitor, voice_id, edited)

    async def _check(self, visitor: str, name: str, consent: str, outbox: Outbox) -> str:
        if self._spoken:
            self._challenges.find(_owner(visitor), consent)
        elif not consent.strip():
            raise Forbidden(
                "Confirm that this voice is yours, or that you have its owner's permission.", param="consent"
            )
        await asyncio.to_thread(self._store.check_room, _owner(visitor))
        fleet, cloning = self._fleet, VoiceRequest(task=Task.CLONE)
        await fleet.choose("speak", None, lambda loaded: route_speech(cloning, False, loaded, loaded), outbox.tell)
        return clean_name(name)

    async def _piece(
        self, audio: bytes, least_speech: float, outbox: Outbox, whole_up_to: float | None = None
    ) -> Excerpt:
        whole_up_to = whole_up_to or (_SLOW_READING_SECONDS if self._spoken else WHOLE_UP_TO_SECONDS)
        piece = await self._decode(choose_excerpt, audio, least_speech, whole_up_to)
        for advice in piece.advice:
            outbox.tell(Note(advice))
        return piece

    async def _words(
        self, piece: Excerpt, given: str | None, outbox: Outbox, agrees: Callable[[str, str], bool] = says_the_same
    ) -> str:
        text = " ".join(well_formed(given or "").split())
        can_be_its_words = bool(text) and piece.is_whole and len(text) <= _LONGEST_TEXT
        if not self._fleet.has("listen"):
            if can_be_its_words:
                return text
            raise Incompatible(
                f"No engine here transcribes. Send a recording of under {WHOLE_UP_TO_SECONDS} s with its ref_text.",
                param="ref_text",
            )
        transcript = await self._transcriber.recall(piece.clip, None, outbox.tell)
        if can_be_its_words and agrees(text, transcript):
            return text
        if text:
            outbox.tell(Note("The given text is not the words of the reference, so its transcript is used instead."))
        return transcript

    async def _keep(self, visitor: str, name: str, reference: Reference, outbox: Outbox) -> None:
        settings, now = self._settings, time.time()
        expires = now + 3600 * settings.public_voice_hours if settings.public else None
        voice = Voice(new_id(), name, reference, settings.consent_mode, now, expires)
        await asyncio.to_thread(self._store.add, visitor, voice)
        outbox.tell(Enrolled(voice.id, voice.name, reference.text or "", expires))


def _owner(visitor: str) -> str:
    if not visitor:
        raise Unauthorized(
            "A voice needs an owner. Send a secret of your choice as an X-Visitor header or a bearer token.",
            code="no_visitor",
        )
    return visitor
