"""Settles who speaks: finds the voice that a request names, and takes it through the gate."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from backend.engines.fleet import Fleet
from backend.errors import Incompatible
from backend.events import Note
from backend.gate.capabilities import CapabilitiesByEngine, Task
from backend.gate.jobs import Reference, Voicing
from backend.gate.openai_names import is_openai_voice, with_our_voice
from backend.gate.requests import VoiceRequest
from backend.gate.speech import Route, freeze_voicing, route_speech
from backend.showcase.loaded import LoadedShowcase
from backend.showcase.loader import ShowcaseLoader
from backend.text.languages import language_names
from backend.turns.enrolment import Enrolment
from backend.turns.turn import Turn
from backend.turns.voice_fetcher import VoiceFetcher
from backend.voices.catalogue import VoiceChoice, bundled_voices, default_reference, voice_choices
from backend.voices.store import VoiceStore
from backend.voices.voice import with_a_whole_recording


class VoiceResolver:
    def __init__(self, fleet: Fleet, store: VoiceStore, enrolment: Enrolment, loader: ShowcaseLoader) -> None:
        self._fleet, self._store, self._enrolment, self._loader = fleet, store, enrolment, loader
        self._fetcher = VoiceFetcher(fleet)

    async def fetch_listed(self) -> None:
        """Fetches a voice for each of the showcase's languages that has none."""
        await self._fleet.changed.until(lambda: not self._fleet.is_loading("speak"))
        for language in self._loader.loaded.showcase.languages:
            await self._fetcher.fetch(language, lambda _: None, patience=None)

    async def choices(self, visitor: str) -> list[VoiceChoice]:
        """The voices that this visitor can use, with the showcase's first."""
        own, loaded = await asyncio.to_thread(self._store.entries, visitor), self._loader.loaded
        choices = voice_choices(self._speakers, own, loaded.voice)
        return sorted(choices, key=lambda choice: choice.id != loaded.voice_id)

    def missing_voice(self, loaded: LoadedShowcase) -> str | None:
        """Why the showcase's voice cannot be had, once the speech engines have said what they have."""
        ids = [choice.id for choice in voice_choices(self._speakers, [], loaded.voice)]
        if loaded.voice_id in (None, "default", *ids) or self._fleet.is_loading("speak"):
            return None
        cure = "Add an engine that clones" if loaded.voice else f"Use one of: {', '.join(ids) or 'none is loaded'}"
        return f'No engine has the showcase\'s voice "{loaded.showcase.voice}". {cure}.'

    def unspoken_languages(self) -> str | None:
        speakers = self._speakers.values()
        spoken = {language for capabilities in speakers for language in capabilities.languages}
        unspoken = [language for language in self._loader.loaded.showcase.languages if language not in spoken]
        if not unspoken or self._fleet.is_loading("speak") or not all(each.languages for each in speakers):
            return None
        return f"No voice speaks {language_names(unspoken)}, so those answers are shown and not spoken."

    async def resolve(self, request: VoiceRequest, turn: Turn) -> Voicing:
        if request.ref_audio is not None:
            self._enrolment.check_foreign_references_allowed()
        request = await self._in_our_terms(request, turn)
        loaded, can_choose = self._loader.loaded, not self.is_chosen(request)
        if loaded.voice_id and can_choose and request.model is None:
            with suppress(Incompatible):  # the owner has been told of a missing one, and it may lack this language
                return await self._resolve(replace(request, voice=loaded.voice_id), turn)
        if request.language and can_choose:
            await self._fetcher.fetch(request.language, turn.emit)
            for task in (Task.PRESET, Task.CLONE):
                with suppress(Incompatible):
                    return await self._resolve(replace(request, task=task), turn)
        return await self._resolve(request, turn)

    async def in_language(self, request: VoiceRequest, voicing: Voicing, language: str, turn: Turn) -> Voicing | None:
        """Returns `voicing` if it speaks the language, or else another voice that does, unless this one was chosen."""
        if not voicing.languages or language in voicing.languages:
            return replace(voicing, usual_language=language)
        if self.is_chosen(request):
            return None
        with suppress(Incompatible):
            return await self.resolve(VoiceRequest(model=request.model, language=language, speed=request.speed), turn)
        return None

    def is_chosen(self, request: VoiceRequest) -> bool:
        """Whether a request names or describes one of our voices, and does not leave it to the booth."""
        is_named = request.voice not in (None, "default") and not is_openai_voice(request.voice, self._speakers)
        return bool(is_named or request.task or request.ref_audio or request.instructions or request.x_vector_only)

    def as_chosen(self, voice: str | None) -> str | None:
        """Treats the booth's own voice as not chosen, because the picker shows it until the visitor picks another."""
        loaded = self._loader.loaded
        first = next((choice.id for choice in voice_choices(self._speakers, [], loaded.voice)), None)
        return "default" if voice == (loaded.voice_id or first) else voice

    @property
    def _speakers(self) -> CapabilitiesByEngine:
        return self._fleet.loaded("speak")

    def voice_in_force(self, voice: str | None) -> str | None:
        return voice if self._fleet.is_loading("speak") else self._stand_in(VoiceRequest(voice)).voice

    def _stand_in(self, request: VoiceRequest) -> VoiceRequest:
        """Replaces a voice of OpenAI's with one of ours: the showcase's, if it names one."""
        loaded = self._speakers
        if request.ref_audio is not None or not is_openai_voice(request.voice, loaded):
            return request
        if self._loader.loaded.voice_id:
            return replace(request, voice="default")
        allowed = [engine.name for engine in self._fleet.allowed("speak", request.model)]
        return with_our_voice(request, {name: each for name, each in loaded.items() if name in allowed})

    async def _in_our_terms(self, request: VoiceRequest, turn: Turn) -> VoiceRequest:
        fleet = self._fleet
        if not (request.instructions_optional or is_openai_voice(request.voice, fleet.loaded("speak"))):
            return request
        named = await fleet.choose("speak", request.model, lambda named: named, turn.emit)
        if request.instructions and not any(each.takes_instructions for each in named.values()):
            turn.emit(Note("No voice here follows style instructions, so they were left out."))
            request = replace(request, instructions=None)
        if (ours := self._stand_in(request)).voice != request.voice:
            turn.emit(Note(f'"{request.voice}" is a voice of OpenAI\'s, so "{ours.voice}" speaks.', lasting=True))
        return replace(ours, instructions_optional=False)

    async def _resolve(self, request: VoiceRequest, turn: Turn) -> Voicing:
        turn.voice = (request.voice or "").lower()
        fleet, stored = self._fleet, await self._stored(turn.voice, turn.visitor)
        route: Route = await fleet.choose(
            "speak",
            request.model,
            lambda named: route_speech(request, stored is not None, fleet.loaded("speak"), named),
            turn.emit,
        )
        capabilities, reference = fleet.loaded("speak")[route.engine], None
        if request.ref_audio is not None:
            reference = await self._enrolment.inline_reference(request, capabilities, turn)
        elif route.task == Task.CLONE and not route.label:
            reference = stored or default_reference()
        spellings = tuple(self._loader.loaded.showcase.pronounce.items())
        return replace(freeze_voicing(request, route, capabilities, reference), spellings=spellings)

    async def _stored(self, name: str, visitor: str) -> Reference | None:
        if (owners := self._loader.loaded.voice) and name == owners.id:
            return owners.reference
        if name in bundled_voices():
            return bundled_voices()[name].reference
        on_a_server = any(
            name in (*capabilities.presets, *capabilities.server_voices) for capabilities in self._speakers.values()
        )
        if name.startswith("voice_") and not on_a_server:
            return (await asyncio.to_thread(lambda: with_a_whole_recording(self._store.get(visitor, name)))).reference
        return None
