"""POST /page/listen: the open microphone of hands-free, a moment at a time.

It is plain HTTP because Safari gives a WebSocket neither the login nor a certificate that was clicked through, and
because a request that fails can be sent again.
"""

import asyncio
import time
from contextlib import aclosing
from typing import Annotated

from cachetools import TTLCache
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from backend.booth import Booth
from backend.errors import BadInput, BoothError, NotFound, TooLarge
from backend.gate.requests import ChatRequest
from backend.media.output import PCM_BYTES_PER_SECOND
from backend.media.turn_detection import BY_MEANING, VadEvent
from backend.scheduling.shares import session_to_evict
from backend.sessions.items import Question, Reply
from backend.sessions.live_words import LiveWords
from backend.sessions.microphone import EVICTED, Listening, Microphone, Withdrawn
from backend.sessions.turn_taker import Playback
from ui.files import Files
from ui.live.requests import Id, PageId, Token, check_conversation
from ui.visitor import Visitor

_DETECTION = BY_MEANING["auto"]
_SECONDS_WITHOUT_A_POST = 30
_MAX_POST_BYTES = 10 * PCM_BYTES_PER_SECOND


class SoundPost(BaseModel):
    conversation: str
    session: Id
    offset: int = Field(ge=0)  # in bytes, since the session began
    voice: str = ""
    language: str = ""
    pictures: tuple[Id, ...] = Field((), max_length=64)
    playing: str = ""  # the id of the reply that the page is playing
    played: float = Field(0, ge=0, allow_inf_nan=False)  # seconds of it
    has_camera: bool = False  # so a question waits for a frame
    wants_words: bool = False  # while they are spoken
    is_last: bool = False  # the microphone has been switched off


class HandsFreeSession:
    """Feeds a page's posts to the turn-taker, and answers each question that ends in them."""

    def __init__(self, visitor: Visitor, microphone: Microphone) -> None:
        self._visitor, self.microphone, self.taker = visitor, microphone, microphone.taker
        self._hearing = asyncio.Lock()
        self.received = 0  # bytes
        self.words = LiveWords(microphone, visitor.booth.turns, visitor.booth.decoder)
        self.lacks_a_frame: Question | None = None

    async def hear(self, pcm: bytes, post: SoundPost) -> bool:
        """Takes sound that may repeat some of the last post's. Returns whether a question has taken the pictures."""
        taker, options = self.taker, self._visitor.options(post.voice, post.language)
        async with self._hearing:
            pcm = pcm[self.received - post.offset :]
            self.received += len(pcm)
            # On a retried post, these pictures are already attached.
            is_asked = bool(post.pictures and taker.conversation.media_ids() & set(post.pictures))
            if post.is_last:  # a pause ends any question that is under way
                pcm += bytes(3 * PCM_BYTES_PER_SECOND)
            playback = Playback(post.playing, post.played)
            how = Listening(_DETECTION, options.language, None if post.has_camera else options, playback, post.pictures)
            async with aclosing(self.microphone.hear(pcm, how)) as heard:
                async for event in heard:
                    if isinstance(event, VadEvent | Withdrawn):
                        self._visitor.booth.presence.touch(self._visitor.token)
                        continue
                    if isinstance(event, Question):
                        is_asked = True
                    elif not isinstance(event, BadInput):  # that is a cough, which may have cut in on a question
                        raise event
                    if isinstance(event, Question) and post.has_camera and not event.picture_ids:
                        self.lacks_a_frame = event
                    else:
                        self._answer(options)
            if post.wants_words:
                self.words.follow(options.language)
            return await self._take_the_frame(post, options) or is_asked

    async def _take_the_frame(self, post: SoundPost, options: ChatRequest) -> bool:
        """Answers a question that waits for its frame, once that has come or cannot. A noise needs none."""
        if not (question := self.lacks_a_frame):
            return False
        if question.transcribing:
            await asyncio.wait([question.transcribing])
        is_the_last = self.taker.conversation.items[-1:] == [question]
        is_a_noise = (
            question.transcribing is None and question.transcript is None and self._visitor.booth.fleet.has("listen")
        )
        if is_the_last and post.has_camera and not (post.pictures or is_a_noise):
            return False
        self.lacks_a_frame = None
        if is_the_last:
            question.picture_ids = post.pictures
            self.taker.conversation.changed(question)
            self._answer(options)
        return is_the_last

    def _answer(self, options: ChatRequest) -> None:
        conversation = self.taker.conversation
        if not (conversation.items and isinstance(question := conversation.items[-1], Question)):
            return
        try:
            reply = self.taker.respond(options, Reply(page=self._visitor.page))
        except BoothError as error:
            return conversation.add_finished(Reply(error=error), "failed")

        def forget_a_noise(_: object) -> None:
            if reply.error and reply.error.code == "no_speech" and not question.picture_ids:
                conversation.remove(reply)
                conversation.remove(question)
                if not self.microphone.is_speaking:
                    self._answer(options)  # it may have cut in on a real question

        assert reply.task
        reply.task.add_done_callback(forget_a_noise)


def listening_routes(booth: Booth, files: Files, conversations: list[str]) -> APIRouter:
    router, settings = APIRouter(), booth.settings
    sessions: TTLCache[tuple[str, str], HandsFreeSession] = TTLCache(10_000, _SECONDS_WITHOUT_A_POST)
    evicted: TTLCache[tuple[str, str], None] = TTLCache(10_000, _SECONDS_WITHOUT_A_POST)

    def forget(visitor: str) -> None:
        for key in [key for key in sessions if key[0] == visitor]:
            del sessions[key]

    booth.visitors.on_erase["microphones"] = forget

    def session_for(visitor: Visitor, post: SoundPost) -> HandsFreeSession:
        if (key := (visitor.token, post.session)) in evicted:
            raise BadInput(EVICTED)
        if key not in sessions and not post.offset:
            forget(visitor.token)  # a browser has one microphone
            if len(sessions) >= settings.open_microphones:
                states = {
                    its_key: (each.taker.caller, each.microphone.silent_since) for its_key, each in sessions.items()
                }
                silent = session_to_evict(states, "Every hands-free place is taken. The microphone button still works.")
                del sessions[silent]
                evicted[silent] = None
            name = check_conversation(post.conversation, conversations)
            sessions[key] = HandsFreeSession(visitor, booth.microphone(visitor.conversation(name)))
        if key not in sessions and any(owner == visitor.token for owner, _ in sessions):
            raise BadInput("Hands-free has been switched on in another window, so it is off here.")
        if (session := sessions.get(key)) is None or post.offset > session.received:
            raise NotFound("The booth has lost this microphone's sound. Start a new session.", code="session_lost")
        sessions[key] = session
        return session

    @router.post("/listen")
    async def listen(
        request: Request, post: Annotated[SoundPost, Query()], token: Token, page: PageId
    ) -> dict[str, bool | str]:
        booth.presence.check_not_erased(token)
        if len(pcm := await request.body()) > _MAX_POST_BYTES:
            raise TooLarge("This is too much sound at once. Send it in smaller pieces.")
        session = session_for(Visitor(booth, files, token, page), post)
        taker, microphone = session.taker, session.microphone
        if microphone.silent_since is None:
            taker.active_at = time.monotonic()
        elif time.monotonic() - taker.active_at > settings.line_idle_seconds:
            raise BadInput(f"Nobody has spoken for {settings.line_idle_seconds:g} seconds, so hands-free is off.")
        is_asked = await session.hear(pcm, post)
        states = {"cut_in": microphone.has_the_floor, "too_loud": microphone.is_too_loud}
        call: dict[str, bool | str] = {"wants_frame": bool(session.lacks_a_frame), "words": session.words.text}
        return {"speaking": microphone.is_speaking, "asked": is_asked, **states, **call}

    return router
