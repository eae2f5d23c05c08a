"""POST /page/listen: the open microphone of hands-free, a moment at a time.

It is plain HTTP because Safari gives a WebSocket neither the login nor a certificate that was clicked through, and
because a request that fails can be sent again.
"""

import time
from typing import Annotated

from cachetools import TTLCache
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from backend.booth import Booth
from backend.sessions.hands_free import HandsFree
from backend.sessions.lines import MADE_WAY, line_to_close
from backend.errors import BadInput, NotFound, TooLarge
from backend.media.output import PCM_BYTES_PER_SECOND
from ui.files import Files
from ui.live.requests import Id, PageId, Token, check_conversation
from ui.visitor import Visitor

_SECONDS_WITHOUT_SOUND = 30
_LONGEST_PIECE = 10 * PCM_BYTES_PER_SECOND


class Piece(BaseModel):
    conversation: str
    session: Id
    offset: int = Field(ge=0)  # in bytes, since the session began
    voice: str = ""
    language: str = ""
    pictures: tuple[Id, ...] = Field((), max_length=64)


def listening_routes(booth: Booth, files: Files, conversations: list[str]) -> APIRouter:
    router, settings = APIRouter(), booth.settings
    microphones: TTLCache[tuple[str, str], HandsFree] = TTLCache(10_000, _SECONDS_WITHOUT_SOUND)
    made_way: TTLCache[tuple[str, str], None] = TTLCache(10_000, _SECONDS_WITHOUT_SOUND)

    def forget(visitor: str) -> None:
        for key in [key for key in microphones if key[0] == visitor]:
            del microphones[key]

    booth.on_erase("microphones", forget)

    @router.post("/listen")
    async def listen(request: Request, piece: Annotated[Piece, Query()], token: Token, page: PageId) -> dict[str, bool]:
        visitor, key = Visitor(booth, files, token, page), (token, piece.session)
        conversation = visitor.conversation(check_conversation(piece.conversation, conversations))
        booth.check_not_erased(token)
        if len(pcm := await request.body()) > _LONGEST_PIECE:
            raise TooLarge("This is too much sound at once. Send it in smaller pieces.")
        if key in made_way:
            raise BadInput(MADE_WAY)
        if key not in microphones and not piece.offset:
            forget(token)  # a browser has one microphone
            if len(microphones) >= settings.max_turns + settings.max_waiting:
                lines = {its_key: (each.caller, each.silent_since) for its_key, each in microphones.items()}
                silent = line_to_close(lines, "Every hands-free place is taken. The microphone button still works.")
                del microphones[silent]
                made_way[silent] = None
            microphones[key] = HandsFree(conversation, booth.speech_input(token), lambda: booth.touch(token))
        if key not in microphones and any(owner == token for owner, _ in microphones):
            raise BadInput("Hands-free has been switched on in another window, so it is off here.")
        if (microphone := microphones.get(key)) is None or piece.offset > microphone.received:
            raise NotFound("The booth has lost this microphone's sound. Start a new session.", code="session_lost")
        microphones[key] = microphone
        if conversation.active_replies:
            microphone.spoke_at = time.monotonic()
        elif time.monotonic() - microphone.spoke_at > settings.line_idle_seconds:
            raise BadInput(f"Nobody has spoken for {settings.line_idle_seconds:g} seconds, so hands-free is off.")
        options = visitor.options(piece.voice, piece.language)
        asked = await microphone.hear(pcm, piece.offset, options, page, piece.pictures)
        return {"speaking": microphone.is_speaking, "asked": asked}

    return router
