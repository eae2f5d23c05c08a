"""The routes under /v1/audio/voices."""

from dataclasses import asdict

from fastapi import APIRouter, Request

from backend.api.plumbing import visitor_of
from backend.booth import Booth


def voice_routes(booth: Booth) -> APIRouter:
    router = APIRouter()

    @router.get("/v1/audio/voices")
    async def voices(request: Request) -> dict[str, object]:
        choices = await booth.voice_choices(visitor_of(request))
        # "data" is OpenAI's form, and "voices" is vLLM-Omni's.
        return {"object": "list", "data": [asdict(c) for c in choices], "voices": [c.id for c in choices]}

    return router
