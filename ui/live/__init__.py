"""The routes that our components use: the stream of updates, commands, media, and the open microphone."""

from fastapi import APIRouter

from backend.booth import Booth
from ui.files import Files
from ui.live.commands import Ask, command_routes
from ui.live.listening import listening_routes
from ui.live.media import media_routes
from ui.live.updates import update_routes


def live_routes(
    booth: Booth, files: Files, conversations: list[str], askers: dict[str, Ask], build: str, join_at: str | None
) -> APIRouter:
    router = APIRouter(prefix="/page")
    router.include_router(update_routes(booth, conversations, build))
    router.include_router(media_routes(booth, conversations, join_at))
    router.include_router(listening_routes(booth, files, conversations))
    router.include_router(command_routes(booth, files, conversations, askers))
    return router
