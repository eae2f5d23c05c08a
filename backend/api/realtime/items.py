"""A line's conversation. It lives in the booth's store, where the page's other mode and a later line find it."""

import asyncio
from dataclasses import replace

from backend.admission.requests import Message
from backend.api.realtime.protocol import Item, Send, item_json, new_id
from backend.booth import Booth
from backend.errors import BadInput, Full, as_booth_error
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
        if any(message.id == item.id for message in self.messages):
            raise BadInput("The conversation has an item with this id. Use another, or none.", param="item.id")
        text = "\n".join(part.text for part in item.content if part.type.endswith("_text"))
        pictures = [from_data_url(part.image_url, "image_url") for part in item.content if part.type == "input_image"]
        pcm = b"".join(from_base64(part.audio, "audio") for part in item.content if part.type == "input_audio")
        clips = [wav_header(len(pcm)) + pcm] if pcm else []
        message = replace(await self._booth.decode.message(item.role, text, pictures, clips), id=item.id)
        if message.clips:
            self._booth.rate.count(self._visitor)
            await self.add_speech(
                replace(message, transcribing=self._booth.start_transcript(message.clips[0], language))
            )
        else:
            await self._announce(message)

    async def add_speech(self, message: Message) -> None:
        if len(self._transcribing) >= _MOST_BEING_TRANSCRIBED:
            await cancel(message.transcribing)
            raise Full("Speech is arriving faster than it can be heard. Wait for the transcripts.")
        self._with_audio = {key: old for key, old in self._with_audio.items() if _is_pending(old)}
        self._with_audio[message.id] = message
        await self._announce(message)
        if message.transcribing:
            self._transcribing.add(task := asyncio.create_task(self._report(message, message.transcribing)))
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

    async def _announce(self, message: Message) -> None:
        kind = "output_text" if message.role == "assistant" else "input_text"
        content = [{"type": kind, "text": message.text}] if message.text else []
        content += [{"type": "input_image"}] * len(message.pictures) + [{"type": "input_audio"}] * len(message.clips)
        previous, item = self.last_id, item_json(message.id, message.role, content)
        self._booth.conversations.put(self._key, message, starts=True)
        for stage in ("added", "done"):
            await self._send(f"conversation.item.{stage}", item=item, previous_item_id=previous)

    async def _report(self, message: Message, transcribing: asyncio.Future[str]) -> None:
        kind, place = "conversation.item.input_audio_transcription", {"item_id": message.id, "content_index": 0}
        conversations, text = self._booth.conversations, None
        try:
            text = await transcribing
        except Exception as error:
            return await self._send(f"{kind}.failed", **place, **as_booth_error(error).as_openai())
        finally:
            if text is None:  # words that were never heard cannot be part of the conversation
                conversations.remove(self._key, message.id)
        if any(each.id == message.id for each in self.messages):  # unless it was deleted meanwhile
            conversations.put(self._key, replace(message, transcript=text))
        usage = {"type": "duration", "seconds": message.clips[0].seconds}
        await self._send(f"{kind}.completed", **place, transcript=text, usage=usage)


def _is_pending(message: Message) -> bool:
    return message.transcribing is not None and not message.transcribing.done()
