"""Decodes uploads into clips, pictures and messages, in the helper and within the memory budget."""

import asyncio
import pickle
import subprocess
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from backend.config.settings import Settings
from backend.engines.process import our_module
from backend.errors import BadInput, BoothError
from backend.gate.chat import check_picture_count
from backend.gate.requests import Author, Message
from backend.gate.text import check_length
from backend.helper.client import helper
from backend.media.audio import Samples, decoding_bytes
from backend.media.clip import Clip, decode_clip, make_clip
from backend.media.data_urls import check_size
from backend.media.pictures import Picture, decode_picture, picture_decoding_bytes
from backend.scheduling.memory import MAX_DECODING_BYTES, WAIT_SECONDS, MemoryBudget

Decoded = TypeVar("Decoded")

_MIN_LEASE_BYTES = 32 * 2**20  # counted for any file, which bounds the threads at work
_COPIES = 3  # of a file on its way to the helper
_FULL_CLIPS_A_REQUEST = 3
_SHORT_SECONDS = 30
_PICTURE_BYTES_A_REQUEST = 56 * 2**20


class MediaDecoder:
    def __init__(self, settings: Settings, memory: MemoryBudget) -> None:
        self._settings, self.memory, self.max_clip_seconds = settings, memory, settings.max_clip_seconds

    def check_size(self, data: bytes) -> None:
        check_size(data, self._settings.max_upload_bytes)

    async def message(self, role: Author, text: str, pictures: Sequence[bytes], clips: Sequence[bytes]) -> Message:
        check_length(text, self._settings.max_text_characters, "messages")
        check_picture_count(len(pictures), self._settings)
        if (pictures or clips) and role != "user":
            raise BadInput("Only the user's messages can hold clips and pictures. Move them there.", param="messages")
        heard: list[Clip] = []
        for data in clips:
            heard.append(await self.clip(data))
            self.check_total([Message(role, clips=tuple(heard))])
        return Message(role, text, tuple([await self.picture(data) for data in pictures]), tuple(heard))

    def check_total(self, messages: Sequence[Message]) -> None:
        seconds = sum(clip.seconds for message in messages for clip in message.clips)
        if seconds > _FULL_CLIPS_A_REQUEST * self._settings.max_clip_seconds:
            raise BadInput("These clips are too long together. Send older turns as text.", param="messages")
        if sum(picture.size for message in messages for picture in message.pictures) > _PICTURE_BYTES_A_REQUEST:
            raise BadInput("These pictures are too large together. Leave out those of older turns.", param="messages")

    async def clip(self, data: bytes) -> Clip:
        return self._counted(await self.sound(decode_clip, data))

    async def clip_of(self, samples: Samples) -> Clip:
        return self._counted(await self._in_the_helper(4 * samples.nbytes, make_clip, samples))

    async def sound(self, decode: Callable[..., Decoded], data: bytes, *options: float) -> Decoded:
        return await self._decode(decoding_bytes, decode, data, self._settings.max_clip_seconds, *options)

    async def picture(self, data: bytes) -> Picture:
        picture = await self._decode(picture_decoding_bytes, decode_picture, data, self._settings.max_megapixels)
        self.memory.pictures.add(picture)
        return picture

    async def leased(self, size: int, work: Callable[[], Awaitable[Decoded]]) -> Decoded:
        """Runs work under a lease of the `size` bytes that it needs."""
        lease = await self.memory.decoding.acquire(max(size, _MIN_LEASE_BYTES), WAIT_SECONDS)
        working = asyncio.ensure_future(work())
        # A thread goes on when its caller has left, and so does the helper.
        working.add_done_callback(lambda _: (lease.release(), working.cancelled() or working.exception()))  # type: ignore[func-returns-value]
        return await asyncio.shield(working)

    async def _in_the_helper(self, size: int, work: Callable[..., Decoded], *arguments: object) -> Decoded:
        return await self.leased(size, lambda: helper.run(work, *arguments))

    async def _decode(
        self, measure: Callable[[bytes, float], int], decode: Callable[..., Decoded], data: bytes, *limits: float
    ) -> Decoded:
        self.check_size(data)
        size = await self._in_the_helper(min(_COPIES * len(data), MAX_DECODING_BYTES), measure, data, limits[0])
        if size <= MAX_DECODING_BYTES:
            return await self._in_the_helper(size, decode, data, *limits)
        async with self.memory.child_decoder.hold(seconds=WAIT_SECONDS):
            return await _in_a_child(decode, data, *limits)

    def _counted(self, clip: Clip) -> Clip:
        if clip.seconds > _SHORT_SECONDS:
            self.memory.long_clips.add(clip)
        self.memory.clips.add(clip)
        return clip


async def _in_a_child(decode: Callable[..., Decoded], *arguments: object) -> Decoded:
    """Decodes in a child process, so that all its memory is freed afterwards."""
    command = our_module("backend.media")
    child = await asyncio.create_subprocess_exec(
        *command.arguments, env=command.variables(), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    try:
        output, _ = await child.communicate(pickle.dumps((decode, arguments)))
    finally:
        if child.returncode is None:
            child.kill()
    if child.returncode:
        raise BadInput(
            "This file could not be opened in the memory that is free. Send a smaller one.", code="too_large"
        )
    result: Decoded | BoothError = pickle.loads(output)
    if isinstance(result, BoothError):
        raise result
    return result
