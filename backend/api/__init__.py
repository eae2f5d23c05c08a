"""OpenAI's routes, on the page's port."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from backend.api.access import Access
from backend.api.chat import chat_routes
from backend.api.console_login import ConsoleLogins
from backend.api.limits import Limits
from backend.api.owner import owner_routes
from backend.api.plumbing import explain_errors
from backend.api.realtime import realtime_routes
from backend.api.speech import speech_routes
from backend.api.status import status_routes
from backend.api.transcription import transcription_routes
from backend.api.voices import voice_routes
from backend.booth import Booth
from backend.errors import NotFound


def create_api(booth: Booth) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with booth.running():
            yield

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    for routes in (status_routes, chat_routes, transcription_routes, speech_routes, voice_routes, realtime_routes):
        app.include_router(routes(booth))

    @app.api_route("/v1/{rest:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    async def unknown() -> None:  # or the page would answer
        raise NotFound("There is no such route, or not with this method. The routes are listed in docs/api.md.")

    logins = ConsoleLogins(booth.settings)
    app.include_router(logins.routes())
    app.include_router(owner_routes(booth))
    explain_errors(app)
    app.add_middleware(Limits, booth=booth)
    app.add_middleware(Access, booth=booth, logins=logins)
    return app
