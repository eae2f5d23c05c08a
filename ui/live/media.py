"""The page's media: what it uploads, and what it shows, plays and saves. Each goes only to its own visitor."""

import asyncio
from urllib.parse import urlsplit

import segno
from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, HTMLResponse, Response

from assets import ASSETS
from backend.booth import Booth
from backend.errors import NotFound
from backend.media.pictures import thumbnail
from backend.sessions.items import Reply
from backend.sessions.media import MediaKind
from backend.voices.voice import to_file
from ui.live.requests import Id, PageId, Token, check_conversation
from ui.rendering import render

_PRIVATE = {"Cache-Control": "no-store"}


def media_routes(booth: Booth, conversations: list[str], join_at: str | None) -> APIRouter:
    router, showcase = APIRouter(), booth.showcase

    @router.put("/media/{media_id}")
    async def upload(request: Request, media_id: Id, kind: MediaKind, visitor: Token) -> None:
        await booth.media.admit(visitor, kind, await request.body(), media_id)
        if kind == "picture":
            booth.ocr.read_ahead(booth.media.picture(visitor, media_id))

    @router.get("/media/{media_id}")
    async def picture(media_id: Id, visitor: Token) -> Response:
        """The picture as the model sees it, because browsers cannot show every format upright."""
        jpeg = await asyncio.to_thread(thumbnail, booth.media.picture(visitor, media_id))
        return Response(jpeg, headers=_PRIVATE, media_type="image/jpeg")

    @router.get("/sound/{name}/{reply_id}")
    async def sound(name: str, reply_id: Id, visitor: Token, page: PageId) -> Response:
        """A reply's sound so far. The rest of it then goes to this page."""
        reply = booth.conversations.get(visitor, check_conversation(name, conversations)).find(reply_id)
        if not (isinstance(reply, Reply) and reply.sound and all(reply.sound)):
            raise NotFound("This sound is no longer kept. Ask again to hear it.")
        reply.page, pieces = page, {"X-Pieces": str(len(reply.sound))}
        return Response(b"".join(reply.sound), headers=_PRIVATE | pieces, media_type="audio/pcm")

    @router.get("/voices/{voice_id}")
    async def voice_file(voice_id: Id, visitor: Token) -> Response:
        return Response(
            to_file(await asyncio.to_thread(booth.voice_store.get, visitor, voice_id)),
            headers=_PRIVATE,
            media_type="application/json",
        )

    @router.get("/logo")
    async def logo() -> FileResponse:
        return FileResponse(showcase.logo or ASSETS / "page" / "mark.svg")

    @router.get("/examples/{index}/{kind}")
    async def example_file(index: int, kind: str) -> FileResponse:
        is_known = 0 <= index < len(showcase.examples) and kind in ("audio", "picture")
        if not (is_known and (path := getattr(showcase.examples[index], kind))):
            raise NotFound("There is no such example. Reload the page.")
        return FileResponse(path)

    @router.get("/join")
    async def join(address: str) -> Response:
        """A page that was opened under a real name knows the address better than the server does."""
        is_local = urlsplit(address).hostname in ("localhost", "127.0.0.1", "::1")
        link = join_at if is_local else address[:500]
        code = segno.make(link, micro=False).svg_data_uri(scale=8, light="white") if link else None
        return HTMLResponse(render("join", link=link, code=code))

    return router
