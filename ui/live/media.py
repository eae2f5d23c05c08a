"""The page's media: what it uploads, and what it shows, plays and saves. Each goes only to its own visitor."""

import asyncio
from typing import Annotated, Literal
from urllib.parse import urlsplit

import segno
from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse, HTMLResponse, Response

from assets import ASSETS
from backend.booth import Booth
from backend.errors import NotFound
from backend.media.audio import LISTEN_RATE, SPEAK_RATE, resample
from backend.media.clip import Clip
from backend.media.output import to_pcm
from backend.media.pictures import thumbnail
from backend.media.segments import subtitles
from backend.sessions.items import Reply
from backend.sessions.media import MediaKind
from backend.voices.voice import to_file
from ui.live.archive import as_zip
from ui.live.requests import Id, PageId, Token, check_conversation
from ui.rendering import render

_PRIVATE = {"Cache-Control": "no-store"}
_MARGIN_SECONDS = 0.15
Seconds = Annotated[float, Query(ge=0, le=86_400)]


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

    @router.get("/clips/{media_id}")
    async def phrase(media_id: Id, start: Seconds, end: Seconds, visitor: Token) -> Response:
        """A stretch of a clip, as the page's player takes it."""
        first, last = (max(0, round(each * LISTEN_RATE)) for each in (start - _MARGIN_SECONDS, end + _MARGIN_SECONDS))
        samples = booth.media.clip(visitor, media_id).samples[first:last]
        pcm = to_pcm(await asyncio.to_thread(resample, samples, LISTEN_RATE, SPEAK_RATE))
        return Response(pcm, headers=_PRIVATE, media_type="audio/pcm")

    @router.get("/transcripts/{name}/{reply_id}/{kind}")
    async def transcript(name: str, reply_id: Id, kind: Literal["txt", "srt", "vtt"], visitor: Token) -> Response:
        reply = booth.conversations.get(visitor, check_conversation(name, conversations)).find(reply_id)
        if not (isinstance(reply, Reply) and reply.listened):
            raise NotFound("That answer is no longer here.")
        text = f"{reply.text.strip()}\n" if kind == "txt" else subtitles(reply.listened.phrases, kind)
        return Response(text, headers=_PRIVATE, media_type="text/plain")

    @router.get("/conversations/{name}")
    async def whole_conversation(name: str, visitor: Token) -> Response:
        conversation = booth.conversations.get(visitor, check_conversation(name, conversations))
        if not conversation.items:
            raise NotFound("There is nothing to download yet.")
        media = {each: booth.media.find(visitor, each) for each in conversation.media_ids()}
        size = sum(sum(map(len, getattr(each, "sound", ()))) for each in conversation.items)
        size += sum(each.samples.nbytes for each in media.values() if isinstance(each, Clip))
        archive = await booth.decoder.leased(
            2 * size, lambda: asyncio.to_thread(as_zip, conversation, media, showcase.title)
        )
        return Response(archive, headers=_PRIVATE, media_type="application/zip")

    @router.get("/example-clip")
    async def example_clip() -> FileResponse:
        return FileResponse(ASSETS / "examples" / "order.flac")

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
        """Returns the address to join at. The page's own is preferred, if it was opened under a real name."""
        is_local = urlsplit(address).hostname in ("localhost", "127.0.0.1", "::1")
        link = join_at if is_local else address[:500]
        code = segno.make(link, micro=False).svg_data_uri(scale=8, light="white") if link else None
        return HTMLResponse(render("join", link=link, code=code))

    return router
