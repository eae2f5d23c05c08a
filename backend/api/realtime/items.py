"""A line's conversation. It lives in the booth's store, where the page's other mode and a later line find it."""

import asyncio
from dataclasses import replace

from backend.admission.chat import check_picture_count
from backend.admission.requests import Message
from backend.admission.text import check_length
from backend.api.realtime.protocol import Item, item_json, new_id
from backend.api.realtime.response import Send
from backend.booth import Booth
from backend.errors import BadInput, BoothError, Full, as_booth_error
from backend.media.clip import Clip
from backend.media.data_urls import from_base64, from_data_url
from backend.media.output import wav_header
from backend.turns.outbox import cancel

_MOST_BEING_TRANSCRIBED = 4


class Items:
    def __init__(self, booth: Booth, visitor: str, conversation: str, send: Send) -> None:
        self._booth, self._visitor, self._send = booth, visitor, send
        self._is_kept = bool(conversation)  # one with no name ends with its line
        self.name = conversation or new_id("conv")
        self._key = (visitor, self.name)
        self._with_audio: dict[str, Message] = {}  # the store keeps no sound, and a responder may want to hear it
        self._transcribing: set[asyncio.Task[None]] = set()

    @property
    def messages(self) -> tuple[Message, ...]:
        stored = self._booth.conversations.history(self._key, expected=False)
        return tuple(self._with_audio.get(message.id, message) for message in stored)

    @property
    def last_id(self) -> str | None:
        return next((message.id or None for message in reversed(self.messages)), None)

    async def add(self, item: Item, language: str | None) -> None:
        booth, parts = self._booth, item.content
        text = "\n".join(part.text for part in parts if part.type.endswith("_text"))
        urls = [part.image_url for part in parts if part.type == "input_image"]
        pcm = b"".join(from_base64(part.audio, "audio") for part in parts if part.type == "input_audio")
        if any(message.id == item.id for message in self.messages):
            raise BadInput("The conversation has an item with this id. Use another, or none.", param="item.id")
        if (urls or pcm) and item.role != "user":
            raise BadInput("Only the user's items can hold sound and pictures.", param="item.content")
        check_length(text, booth.settings.max_text_characters, "item.content")
        check_picture_count(len(urls), booth.settings)
        pictures = tuple([await booth.read_picture(from_data_url(url, "image_url")) for url in urls])
        message = Message(item.role, text, pictures, id=item.id)
        content = [{"type": part.type, **({"text": part.text} if part.text else {})} for part in parts]
        if pcm:
            clip = await booth.read_clip(wav_header(len(pcm)) + pcm)
            return await self.add_speech(message, clip, booth.start_transcript(clip, language), content)
        await self._announce(message, content)

    async def add_speech(
        self, message: Message, clip: Clip, transcript: asyncio.Task[str] | None, content: list[dict[str, str]]
    ) -> None:
        try:
            if len(self._transcribing) >= _MOST_BEING_TRANSCRIBED:
                raise Full("Speech is arriving faster than it can be heard. Wait for the transcripts.")
            self._booth.rate.count(self._visitor)
        except BoothError:
            await cancel(transcript)
            raise
        self._with_audio = {key: old for key, old in self._with_audio.items() if _is_pending(old)}
        self._with_audio[message.id] = replace(message, clips=(clip,), transcribing=transcript)
        await self._announce(replace(message, transcript="(a recording)"), content)
        if transcript:
            self._transcribing.add(task := asyncio.create_task(self._report(message, clip, transcript)))
            task.add_done_callback(self._transcribing.discard)

    def remember_answer(self, item_id: str, text: str) -> None:
        if text:
            self._booth.conversations.put(self._key, Message("assistant", text, id=item_id))
        else:
            self._booth.conversations.remove(self._key, item_id)

    def remove(self, item_id: str) -> None:
        if not any(message.id == item_id for message in self.messages):
            raise BadInput("The conversation has no item with this id.", param="item_id", code="item_not_found")
        self._booth.conversations.remove(self._key, item_id)

    async def close(self) -> None:
        await cancel(*self._transcribing)
        if not self._is_kept:
            self._booth.conversations.forget(*self._key)

    async def _announce(self, message: Message, content: list[dict[str, str]]) -> None:
        previous, item = self.last_id, item_json(message.id, message.role, list(content))
        self._booth.conversations.put(self._key, message, starts=True)
        for kind in ("added", "done"):
            await self._send(f"conversation.item.{kind}", item=item, previous_item_id=previous)

    async def _report(self, message: Message, clip: Clip, transcript: asyncio.Task[str]) -> None:
        kind, place = "conversation.item.input_audio_transcription", {"item_id": message.id, "content_index": 0}
        try:
            text = await transcript
        except Exception as raised:
            if (error := as_booth_error(raised)).code == "no_speech":
                self._booth.conversations.remove(self._key, message.id)
            return await self._send(f"{kind}.failed", **place, **error.as_openai())
        if any(each.id == message.id for each in self.messages):  # unless it was deleted meanwhile
            self._booth.conversations.put(self._key, replace(message, transcript=text))
        await self._send(
            f"{kind}.completed", **place, transcript=text, usage={"type": "duration", "seconds": clip.seconds}
        )


def _is_pending(message: Message) -> bool:
    return message.transcribing is not None and not message.transcribing.done()
