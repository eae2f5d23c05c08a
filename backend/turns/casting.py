"""Settles who speaks: finds the voice that a request names, and takes it through the gate."""

from backend.admission.jobs import Voicing
from backend.admission.requests import VoiceRequest
from backend.admission.speech import freeze_voicing, route_speech
from backend.engines.fleet import Fleet
from backend.turns.outbox import Outbox


class Casting:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    async def cast(self, request: VoiceRequest, visitor: str, outbox: Outbox) -> Voicing:
        fleet = self._fleet
        route = await fleet.choose(
            "speak",
            request.model,
            lambda named: route_speech(request, False, fleet.loaded("speak"), named),
            outbox.tell,
        )
        return freeze_voicing(request, route, fleet.loaded("speak")[route.engine], None)
