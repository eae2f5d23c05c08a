"""A conversation as the Realtime protocol sees it: items that are added, transcribed and deleted."""

import asyncio

from backend.api.realtime.protocol import Item, Send, item_json
from backend.booth import Booth
from backend.conversations.conversation import Conversation
from backend.conversations.items import Question
from backend.errors import BadInput, Full, as_booth_error
from backend.media.data_urls import from_base64, from_data_url
from backend.media.output import wav_header
from backend.turns.outbox import cancel

_MOST_BEING_TRANSCRIBED = 4


class Items:
    def __init__(self, booth: Booth, conversation: Conversation, send: Send) -> None:
        self._booth, self._conversation, self._send = booth, conversation, send
        self._reporting: set[asyncio.Task[None]] = set()

    @property
    def last_id(self) -> str | None:
        return self._conversation.items[-1].id if self._conversation.items else None

    async def create(self, item: Item, language: str | None) -> None:
        booth, visitor = self._booth, self._conversation.visitor
        if self._conversation.find(item.id):
            raise BadInput("The conversation has an item with this id. Use another, or none.", param="item.id")
        text = "\n".join(part.text for part in item.content if part.type.endswith("_text"))
        message = await booth.read_message(item.role, text, *await asyncio.to_thread(_pictures_and_clips, item))
        picture_ids = tuple(booth.keep_media(visitor, picture) for picture in message.pictures)
        question = Question(text, picture_ids, role=item.role, id=item.id)
        for clip in message.clips:
            booth.count_turn(visitor)
            question.clip_id, question.transcribing = (
                booth.keep_media(visitor, clip),
                booth.start_transcript(clip, language),
            )
        await self.add(question)

    async def add(self, question: Question) -> None:
        if question.transcribing and len(self._reporting) >= _MOST_BEING_TRANSCRIBED:
            await cancel(question.transcribing)
            raise Full("Speech is arriving faster than it can be heard. Wait for the transcripts.")
        kind = "output_text" if question.role == "assistant" else "input_text"
        content = [{"type": kind, "text": question.text}] if question.text else []
        content += [{"type": "input_image"}] * len(question.picture_ids)
        content += [{"type": "input_audio"}] * bool(question.clip_id)
        previous, item, transcribing = (
            self.last_id,
            item_json(question.id, question.role, content),
            question.transcribing,
        )
        seconds = self._booth.clip(self._conversation.visitor, question.clip_id).seconds if question.clip_id else 0
        self._conversation.add(question)
        for stage in ("added", "done"):
            await self._send(f"conversation.item.{stage}", item=item, previous_item_id=previous)
        if transcribing:
            self._reporting.add(task := asyncio.create_task(self._report(question, transcribing, seconds)))
            task.add_done_callback(self._reporting.discard)

    def delete(self, item_id: str) -> None:
        if (item := self._conversation.find(item_id)) is None:
            raise BadInput("The conversation has no item with this id.", param="item_id", code="item_not_found")
        self._conversation.remove(item)

    async def close(self) -> None:
        await cancel(*self._reporting)

    async def _report(self, question: Question, transcribing: asyncio.Future[str], seconds: float) -> None:
        kind, place = "conversation.item.input_audio_transcription", {"item_id": question.id, "content_index": 0}
        text = None
        try:
            text = await transcribing
        except Exception as error:
            return await self._send(f"{kind}.failed", **place, **as_booth_error(error).as_openai())
        finally:
            if text is None:  # words that were never heard cannot be part of the conversation
                self._conversation.remove(question)
        await self._send(f"{kind}.completed", **place, transcript=text, usage={"type": "duration", "seconds": seconds})


def _pictures_and_clips(item: Item) -> tuple[list[bytes], list[bytes]]:
    pictures = [from_data_url(part.image_url, "image_url") for part in item.content if part.type == "input_image"]
    pcm = b"".join(from_base64(part.audio, "audio") for part in item.content if part.type == "input_audio")
    return pictures, [wav_header(len(pcm)) + pcm] if pcm else []
