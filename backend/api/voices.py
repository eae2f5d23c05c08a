"""The routes under /v1/audio/voices."""

from dataclasses import asdict
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Request, UploadFile

from backend.api.plumbing import visitor_of
from backend.booth import Booth
from backend.errors import Forbidden
from backend.events import Enrolled, Note
from backend.voices.consent import CHALLENGE_SECONDS
from backend.wire.http import collect


def voice_routes(booth: Booth) -> APIRouter:
    router = APIRouter()

    @router.get("/v1/audio/voices")
    async def voices(request: Request) -> dict[str, object]:
        choices = await booth.voices.choices(visitor_of(request))
        # "data" is OpenAI's form, and "voices" is vLLM-Omni's.
        return {"object": "list", "data": [asdict(c) for c in choices], "voices": [c.id for c in choices]}

    @router.post("/v1/audio/voices")
    async def enrol(
        request: Request,
        audio_sample: UploadFile,
        name: Annotated[str, Form()],
        consent: Annotated[str, Form()] = "",
        ref_text: Annotated[str | None, Form()] = None,
    ) -> dict[str, object]:
        if booth.settings.consent_mode == "spoken" and not consent.startswith("consent_"):
            raise Forbidden(
                "Cloning here needs spoken consent. Get a passage from POST /v1/audio/voices/challenge, and send a "
                "reading of it, with its id as consent.",
                param="consent",
            )
        steps = partial(booth.enrolment.enrol, await audio_sample.read(), name, consent, ref_text)
        events = await collect(request, booth.turns.run(visitor_of(request), steps))
        voice = next(event for event in events if isinstance(event, Enrolled))
        notes = [event.message for event in events if isinstance(event, Note)]
        return {"object": "audio.voice", **asdict(voice), "omnibooth": {"notes": notes}}

    @router.post("/v1/audio/voices/challenge")
    async def challenge(request: Request) -> dict[str, object]:
        issued = booth.enrolment.challenge(visitor_of(request))
        return {"id": issued.id, "passage": issued.passage, "expires_in": CHALLENGE_SECONDS}

    @router.delete("/v1/audio/voices/{voice_id}")
    async def delete(request: Request, voice_id: str) -> dict[str, object]:
        await booth.visitors.delete_voice(visitor_of(request), voice_id)
        return {"id": voice_id, "object": "audio.voice", "deleted": True}

    return router
