"""Settles who speaks: finds the voice that a request names, and takes it through the gate."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from backend.engines.fleet import Fleet
from backend.errors import Incompatible
from backend.events import Note
from backend.gate.capabilities import Task
from backend.gate.jobs import Reference, Voicing
from backend.gate.openai_names import is_openai_voice, with_our_voice
from backend.gate.requests import VoiceRequest
from backend.gate.speech import Route, freeze_voicing, route_speech
from backend.showcase.loader import LoadedShowcase, ShowcaseLoader
from backend.text.languages import language_names
from backend.turns.enrolment import Enrolment
from backend.turns.turn import Turn
from backend.voices.catalogue import VoiceChoice, bundled_voices, default_reference, voice_choices
from backend.voices.store import VoiceStore
from backend.voices.voice import with_a_whole_recording


class VoiceResolver:
    def __init__(self, fleet: Fleet, store: VoiceStore, enrolment: Enrolment, loader: ShowcaseLoader) -> None:
        self._fleet, self._store, self._enrolment, self._loader = fleet, store, enrolment, loader

    async def choices(self, visitor: str) -> list[VoiceChoice]:
        """The voices that this visitor can use, with the showcase's first."""
        own, loaded = await asyncio.to_thread(self._store.entries, visitor), self._loader.loaded
        choices = voice_choices(self._fleet.loaded("speak"), own, loaded.voice)
        return sorted(choices, key=lambda choice: choice.id != loaded.voice_id)

    def missing_voice(self, loaded: LoadedShowcase) -> str | None:
        """Why the showcase's voice cannot be had, once the speech engines have said what they have."""
        ids = [choice.id for choice in voice_choices(self._fleet.loaded("speak"), [], loaded.voice)]
        if loaded.voice_id in (None, "default", *ids) or self._fleet.is_loading("speak"):
            return None
        cure = "Add an engine that clones" if loaded.voice else f"Use one of: {', '.join(ids) or 'none is loaded'}"
        return f'No engine has the showcase\'s voice "{loaded.showcase.voice}". {cure}.'

    def unspoken_languages(self) -> str | None:
        speakers = self._fleet.loaded("speak").values()
        spoken = {language for capabilities in speakers for language in capabilities.languages}
        unspoken = [language for language in self._loader.loaded.showcase.languages if language not in spoken]
        if not unspoken or self._fleet.is_loading("speak") or not all(each.languages for each in speakers):
            return None
        return f"No voice speaks {language_names(unspoken)}, so those answers are shown and not spoken."

    async def resolve(self, request: VoiceRequest, turn: Turn) -> Voicing:
        if request.ref_audio is not None:
            self._enrolment.check_foreign_references_allowed()
        request = await self._in_our_terms(request, turn)
        loaded = self._loader.loaded
        asks_for_no_more = replace(request, voice=None, language=None, speed=1) == VoiceRequest()
        if loaded.voice_id and request.voice in (None, "default") and asks_for_no_more:
            with suppress(Incompatible):  # the owner has been told of a missing one, and it may lack this language
                return await self._resolve(replace(request, voice=loaded.voice_id), turn)
        return await self._resolve(request, turn)

    def voice_in_force(self, voice: str | None) -> str | None:
        return voice if self._fleet.is_loading("speak") else self._stand_in(VoiceRequest(voice)).voice

    def _stand_in(self, request: VoiceRequest) -> VoiceRequest:
        """Replaces a voice of OpenAI's with one of ours: the showcase's, if it names one."""
        loaded = self._fleet.loaded("speak")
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
            name in (*capabilities.presets, *capabilities.server_voices)
            for capabilities in self._fleet.loaded("speak").values()
        )
        if name.startswith("voice_") and not on_a_server:
            return (await asyncio.to_thread(lambda: with_a_whole_recording(self._store.get(visitor, name)))).reference
        return None
