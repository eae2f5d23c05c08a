"""POST /page/updates: one stream that keeps a page in step with the server."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress
from math import ceil
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import Response
from pydantic import BaseModel, Field

from backend.api.plumbing import read_json
from backend.booth import Booth
from backend.media.data_urls import to_base64
from backend.sessions.conversation import Conversation
from backend.sessions.items import Question, Reply
from backend.wire.http import EventStream, sse
from ui.live.requests import Id, PageId, Token
from ui.live.saved import Saved, restore, save
from ui.rendering import render

Update = dict[str, Any]

_BEAT_SECONDS = 1  # the page takes a few of these without a word for a lost connection
_REDRAW_SECONDS = 0.05  # for each 8 running turns, so that a crowd's text does not hold up its sound
_BEATS_BETWEEN_LOOKS_AT_VOICES = 4


class Hello(BaseModel):
    idle_seconds: float | None = Field(None, ge=0)  # since this browser was last touched
    saved: dict[str, Saved] = Field({}, max_length=64)
    is_temporary: bool = False  # the browser has no storage, so its token ends with this page
    media: list[Id] = Field([], max_length=4000, fail_fast=True)  # that it could upload again


def update_routes(booth: Booth, names: list[str], build: str) -> APIRouter:
    router = APIRouter()

    @router.post("/updates")
    async def updates(request: Request, visitor: Token, page: PageId) -> Response:
        booth.presence.check_room_for_a_page()
        hello = await read_json(request, Hello)
        if hello.idle_seconds is not None:
            booth.presence.touch(visitor, hello.idle_seconds)
        if (left := booth.presence.seconds_left(visitor)) is not None and left <= 0:
            await booth.visitors.erase(visitor, from_the_log=False)
        views = [View(name, booth.conversations.get(visitor, name), page) for name in names]
        for view in (view for view in views if view.name in hello.saved and not booth.presence.is_erased(visitor)):
            restore(view.conversation, hello.saved[view.name])
        missing = [media_id for media_id in hello.media if not booth.media.find(visitor, media_id)]
        first = {"type": "hello", "build": build, "missing": missing}
        beats = _beats(booth, visitor, views, hello.is_temporary)
        return EventStream(_stream(booth, visitor, views, first, beats, request.app.state.retired))

    @router.post("/touch")
    async def touch(visitor: Token) -> None:
        booth.presence.touch(visitor)

    @router.post("/next-visitor")
    async def next_visitor(visitor: Token) -> None:
        await booth.visitors.erase(visitor, from_the_log=False)

    return router


class View:
    """What one page has been sent of one conversation."""

    def __init__(self, name: str, conversation: Conversation, page: str) -> None:
        self.name, self.conversation, self._page = name, conversation, page
        self._versions: dict[str, int] = {}
        self._changed_at: float | None = None
        # A reply that ended while the page was away is fetched if it is wanted.
        replies = (item for item in conversation.items if isinstance(item, Reply) and not item.is_active)
        self._pieces_sent = {reply.id: len(reply.sound) for reply in replies}

    def sound(self) -> Iterator[str]:
        """Yields JSON. Base64 needs no escapes, and an encoder would search all of it for them."""
        for reply in self.conversation.items:
            if isinstance(reply, Reply) and reply.page == self._page:
                while (index := self._pieces_sent.get(reply.id, 0)) < len(reply.sound):
                    self._pieces_sent[reply.id] = index + 1
                    head = json.dumps({"type": "sound", "id": reply.id, "index": index}).removesuffix("}")
                    yield f'{head}, "pcm": "{to_base64(reply.sound[index])}"}}'

    def changes(self) -> Iterator[Update]:
        conversation, items, before = self.conversation, self.conversation.items, self._versions
        if conversation.changed_at == self._changed_at:
            return
        self._versions, self._changed_at = {item.id: item.version for item in items}, conversation.changed_at
        changed = {
            item.id: {
                "html": render("question" if isinstance(item, Question) else "reply", item=item),
                "saved": save(item),
                **(_for_captions(item) if isinstance(item, Reply) else {}),
            }
            for item in items
            if before.get(item.id) != item.version
        }
        whole = {key: getattr(conversation, key) for key in ("subject", "changed_at", "cleared_at")}
        yield {"type": "conversation", "name": self.name, **whole, "order": list(self._versions), "items": changed}


def _for_captions(reply: Reply) -> Update:
    clauses = [(round(each.start, 2), round(each.end, 2), each.text) for each in reply.clauses]
    return {"clauses": clauses, "progress": reply.progress.label if reply.progress else ""}


async def _stream(
    booth: Booth,
    visitor: str,
    views: list[View],
    hello: Update,
    beats: AsyncGenerator[Update, None],
    retired: asyncio.Event,
) -> AsyncGenerator[str, None]:
    woken = asyncio.Event()
    beat_at = drawn_at = 0.0
    with booth.presence.open_page(visitor):
        try:
            for view in views:
                view.conversation.watchers.add(woken)
            if not booth.presence.is_erased(visitor):
                yield sse(hello)
            while not (booth.presence.is_erased(visitor) or retired.is_set()):
                woken.clear()
                updates: list[Update | str] = [update for view in views for update in view.sound()]
                draw_at = drawn_at + _REDRAW_SECONDS * max(1, len(booth.scheduler.running) / 8)
                if is_drawn := time.monotonic() >= draw_at:
                    drawn_at = time.monotonic()
                    updates += [update for view in views for update in view.changes()]
                if time.monotonic() >= beat_at + _BEAT_SECONDS:
                    beat_at = time.monotonic()
                    updates.append(await anext(beats))
                if updates:
                    yield "".join(map(sse, updates))
                with suppress(TimeoutError):
                    async with asyncio.timeout((beat_at + _BEAT_SECONDS if is_drawn else draw_at) - time.monotonic()):
                        await woken.wait()
            yield sse({"type": "erased" if booth.presence.is_erased(visitor) else "beat"})
        finally:
            for view in views:
                view.conversation.watchers.discard(woken)
            await beats.aclose()


async def _beats(booth: Booth, visitor: str, views: list[View], is_temporary: bool) -> AsyncGenerator[Update, None]:
    """Yields the status whenever it has changed, and otherwise only a sign of life."""
    last: object = None
    while True:
        voices = [(voice.id, voice.name) for voice in await booth.voices.choices(visitor)]
        if is_temporary:
            await booth.visitors.renew_temporary_voices(visitor)
        for view in (view for view in views if view.conversation.changed_at):
            booth.conversations.renew(view.conversation)
        for _ in range(_BEATS_BETWEEN_LOOKS_AT_VOICES):
            engines, notice, left = booth.engines(), booth.turns.pause_notice, booth.presence.seconds_left(visitor)
            countdown = f"Next visitor in {max(0, ceil(left))}" if left is not None and left <= 15 else ""
            state = (
                [(each.name, each.status, each.capabilities, each.card) for each in engines],
                voices,
                notice,
                countdown,
            )
            if state == last:
                yield {"type": "beat"}
                continue
            last, offers = state, hash((*voices, *((engine.name, engine.capabilities) for engine in engines)))
            html = render("models", engines=engines, is_paused=notice)
            yield {"type": "status", "html": html, "offers": str(offers), "notice": notice, "countdown": countdown}
