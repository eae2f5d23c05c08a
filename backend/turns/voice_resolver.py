"""Settles who speaks: finds the voice that a request names, and takes it through the gate."""

import asyncio

from backend.admission.capabilities import Task
from backend.admission.jobs import Reference, Voicing
from backend.admission.requests import VoiceRequest
from backend.admission.speech import Route, freeze_voicing, route_speech
from backend.engines.fleet import Fleet
from backend.turns.enrolment import Enrolment
from backend.turns.outbox import Outbox
from backend.voices.catalogue import bundled_voices, default_reference
from backend.voices.store import VoiceStore


class VoiceResolver:
    def __init__(self, fleet: Fleet, store: VoiceStore, enrolment: Enrolment) -> None:
        self._fleet, self._store, self._enrolment = fleet, store, enrolment

    async def resolve(self, request: VoiceRequest, visitor: str, outbox: Outbox) -> Voicing:
        if request.ref_audio is not None:
            self._enrolment.check_foreign_references_allowed()
        fleet, stored = self._fleet, await self._stored((request.voice or "").lower(), visitor)
        route: Route = await fleet.choose(
            "speak",
            request.model,
            lambda named: route_speech(request, stored is not None, fleet.loaded("speak"), named),
            outbox.tell,
        )
        capabilities, reference = fleet.loaded("speak")[route.engine], None
        if request.ref_audio is not None:
            reference = await self._enrolment.inline_reference(request, capabilities, outbox)
        elif route.task == Task.CLONE and not route.label:
            reference = stored or default_reference()
        return freeze_voicing(request, route, capabilities, reference)

    async def _stored(self, name: str, visitor: str) -> Reference | None:
        if name in bundled_voices():
            return bundled_voices()[name].reference
        on_a_server = any(
            name in (*capabilities.presets, *capabilities.server_voices)
            for capabilities in self._fleet.loaded("speak").values()
        )
        if name.startswith("voice_") and not on_a_server:
            return (await asyncio.to_thread(self._store.get, visitor, name)).reference
        return None
