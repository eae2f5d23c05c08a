"""A conversation as the Realtime protocol sees it: items that are added, transcribed and deleted."""

import asyncio

from backend.api.realtime.protocol import CallItem, Creation, MessageItem, ResultItem, Send, item_json
from backend.booth import Booth
from backend.errors import BadInput, BoothError, as_booth_error
from backend.events import Heard
from backend.gate.text import check_length
from backend.gate.tools import check_arguments
from backend.media.data_urls import from_base64, from_data_url
from backend.media.output import wav_header
from backend.scheduling.tasks import cancel
from backend.sessions.items import Question, Reply
from backend.sessions.turn_taker import TurnTaker


class Items:
    def __init__(self, booth: Booth, taker: TurnTaker, send: Send) -> None:
        self._booth, self._taker, self._conversation, self._send = booth, taker, taker.conversation, send
        self._reporting: set[asyncio.Task[None]] = set()

    def id_before(self, item: Question) -> str | None:
        at = self._conversation.items.index(item)
        return self._conversation.items[at - 1].id if at else None

    async def create(self, creation: Creation, language: str | None) -> None:
        item = creation.item
        if self._conversation.find(item.id):
            raise BadInput(
                "The conversation has an item with this id. Use another, or none.",
                param="item.id",
                code="item_create_duplicate_item_id",
            )
        self._place_after(creation.previous_item_id)  # refused before any media is kept
        question = await self._message(item) if isinstance(item, MessageItem) else self._call_or_result(item)
        try:
            at = self._place_after(creation.previous_item_id)
            self._taker.start_transcript(question, language)
            await self._taker.add(question, at)
        except BoothError:
            for media_id in (question.clip_id, *question.picture_ids):
                self._booth.media.remove(self._conversation.visitor, media_id)
            raise
        await self.announce(question)

    async def announce(self, question: Question) -> None:
        """Tells the client of an item that has been added, and later of its transcript."""
        previous, transcribing = self.id_before(question), question.transcribing
        seconds = (
            self._booth.media.clip(self._conversation.visitor, question.clip_id).seconds
            if transcribing and question.clip_id
            else 0
        )
        for stage in ("added", "done"):
            await self._send(f"conversation.item.{stage}", item=item_json(question), previous_item_id=previous)
        if transcribing:
            self._reporting.add(task := asyncio.create_task(self._report(question, transcribing, seconds)))
            task.add_done_callback(self._reporting.discard)

    def find(self, item_id: str, param: str = "item_id", code: str = "item_not_found") -> Question | Reply:
        if (item := self._conversation.find(item_id)) is None:
            raise BadInput("The conversation has no item with this id.", param=param, code=code)
        return item

    def _place_after(self, item_id: str | None) -> int:
        items = self._conversation.items
        if item_id in (None, "", "root"):
            return 0 if item_id == "root" else len(items)
        return 1 + items.index(self.find(str(item_id), "previous_item_id"))

    async def _message(self, item: MessageItem) -> Question:
        booth, visitor = self._booth, self._conversation.visitor
        # Sound that comes back with only its transcript is those words.
        words = (
            part.text or (None if part.type == "input_audio" and part.audio else part.transcript)
            for part in item.content
        )
        text = "\n".join(filter(None, words))
        message = await booth.decoder.message(item.role, text, *await asyncio.to_thread(_pictures_and_clips, item))
        picture_ids = tuple(booth.media.put(visitor, picture) for picture in message.pictures)
        question = Question(text, picture_ids, role=item.role, id=item.id)
        for clip in message.clips:
            booth.turns.count(visitor)
            question.clip_id = booth.media.put(visitor, clip)
        return question

    def _call_or_result(self, item: CallItem | ResultItem) -> Question:
        text = item.arguments if isinstance(item, CallItem) else item.output or ""
        check_length(text, self._booth.settings.max_text_characters, "item")
        if isinstance(item, CallItem):
            check_arguments(text)
            return Question(text, role="assistant", id=item.id, call_id=item.call_id, function=item.name)
        if not any(isinstance(each, Question) and each.call_id == item.call_id for each in self._conversation.items):
            raise BadInput("The conversation has no call with this call_id.", param="item.call_id")
        return Question(text, role="tool", id=item.id, call_id=item.call_id)

    async def close(self) -> None:
        await cancel(*self._reporting)

    async def _report(self, question: Question, transcribing: asyncio.Future[Heard], seconds: float) -> None:
        kind, place = "conversation.item.input_audio_transcription", {"item_id": question.id, "content_index": 0}
        heard = None
        try:
            heard = await transcribing
        except Exception as error:
            return await self._send(f"{kind}.failed", **place, **as_booth_error(error).as_openai())
        finally:
            if heard is None:  # the item stays, because clients go on naming it
                question.is_unheard = True
        extras = {"usage": {"type": "duration", "seconds": seconds}, "omnibooth": {"notes": heard.notes}}
        await self._send(f"{kind}.completed", **place, transcript=heard.text, **extras)


def _pictures_and_clips(item: MessageItem) -> tuple[list[bytes], list[bytes]]:
    pictures = [from_data_url(part.image_url or "", "image_url") for part in item.content if part.type == "input_image"]
    pcm = b"".join(from_base64(part.audio or "", "audio") for part in item.content if part.type == "input_audio")
    return pictures, [wav_header(len(pcm)) + pcm] if pcm else []
