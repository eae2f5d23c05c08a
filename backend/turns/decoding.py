"""Uploads to clips, pictures and messages: off the event loop, and within a budget of memory."""

import asyncio
import gc
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakSet

from backend.admission.chat import check_picture_count
from backend.admission.requests import Author, Message
from backend.admission.text import check_length
from backend.config.settings import Settings
from backend.errors import BadInput, Full
from backend.media.clip import Clip, decode_clip
from backend.media.data_urls import check_size
from backend.media.pictures import Picture, decode_picture
from backend.turns.waiting_room import WaitingRoom

Decoded = TypeVar("Decoded")

_FULL_CLIPS_A_REQUEST = 3
_FULL_CLIPS_IN_MEMORY = 6
_LONG_SECONDS = 30


class MediaDecoder:
    def __init__(self, settings: Settings, room: WaitingRoom) -> None:
        self._settings, self._room = settings, room
        # A large picture takes half a gigabyte while it is decoded, so only a few files are open at once.
        self._decoders = ThreadPoolExecutor(3, "decode")
        self._long_clips: WeakSet[Clip] = WeakSet()

    async def message(self, role: Author, text: str, pictures: Sequence[bytes], clips: Sequence[bytes]) -> Message:
        check_length(text, self._settings.max_text_characters, "messages")
        check_picture_count(len(pictures), self._settings)
        if (pictures or clips) and role != "user":
            raise BadInput("Only the user's messages can hold clips and pictures. Move them there.", param="messages")
        heard: list[Clip] = []
        for data in clips:
            heard.append(await self.clip(data))
            self.check_total(heard)
        return Message(role, text, tuple([await self.picture(data) for data in pictures]), tuple(heard))

    def check_total(self, clips: Sequence[Clip]) -> None:
        if sum(clip.seconds for clip in clips) > _FULL_CLIPS_A_REQUEST * self._settings.max_clip_seconds:
            raise BadInput("These clips are too long together. Send older turns as text.", param="messages")

    async def clip(self, data: bytes) -> Clip:
        self._room.check_space()
        clip = await self.in_a_thread(decode_clip, data, self._settings.max_clip_seconds)
        if clip.seconds > _LONG_SECONDS:  # a short question always gets in
            if self._holds_too_much():
                gc.collect()  # a failed turn's traceback may still hold its clip
            if self._holds_too_much():
                raise Full("The booth is busy with other long recordings. Try again shortly, or send a shorter one.")
            self._long_clips.add(clip)
        return clip

    async def picture(self, data: bytes) -> Picture:
        self._room.check_space()
        return await self.in_a_thread(decode_picture, data, self._settings.max_megapixels)

    async def in_a_thread(self, decode: Callable[..., Decoded], data: bytes, *limits: float) -> Decoded:
        check_size(data, self._settings.max_upload_bytes)
        return await asyncio.get_running_loop().run_in_executor(self._decoders, decode, data, *limits)

    def _holds_too_much(self) -> bool:
        return sum(clip.seconds for clip in self._long_clips) > _FULL_CLIPS_IN_MEMORY * self._settings.max_clip_seconds
