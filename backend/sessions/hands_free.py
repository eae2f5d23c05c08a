"""Takes turns with a visitor whose microphone stays open."""

import asyncio
import time
from collections.abc import Callable

from backend.errors import BadInput, BoothError
from backend.gate.requests import ChatRequest
from backend.media.turn_detection import Detection
from backend.scheduling.shares import caller
from backend.sessions.conversation import Conversation
from backend.sessions.items import Question, Reply
from backend.sessions.speech_input import SpeechInput

_DETECTION = Detection(threshold=0.5, prefix_padding_ms=300, silence_duration_ms=500)
# Speech that starts this soon into a reply is the rest of the question, after a pause.
_PAUSE_SECONDS = 1.5


class HandsFree:
    def __init__(self, conversation: Conversation, speech: SpeechInput, on_speech: Callable[[], None]) -> None:
        self._conversation, self._speech, self._on_speech = conversation, speech, on_speech
        self._hearing = asyncio.Lock()
        self.received = 0  # bytes
        self.is_speaking = False
        self.caller, self.spoke_at = caller.get(), time.monotonic()

    @property
    def silent_since(self) -> float | None:
        return None if self.is_speaking or self._conversation.active_replies else self.spoke_at

    async def hear(self, pcm: bytes, offset: int, options: ChatRequest, page: str, pictures: tuple[str, ...]) -> bool:
        """Takes the sound from `offset` on, which may repeat some. Says whether a question took the pictures."""
        async with self._hearing:
            pcm = pcm[self.received - offset :]
            asked = bool(self._conversation.media_ids() & set(pictures))  # and the answer that said so was lost
            self.received += len(pcm)
            for moment in await self._speech.feed(pcm, _DETECTION):
                self.is_speaking, self.spoke_at = moment.kind != "stopped", time.monotonic()
                self._on_speech()
                if moment.kind == "started":
                    await self._give_way()
                try:
                    question = await self._speech.follow(moment, options.language)
                except BadInput:  # a cough is no question
                    question = None
                if question:
                    question.picture_ids, asked = () if asked else pictures, True
                    self._conversation.add(question)
                if moment.kind == "stopped":
                    self._answer(options, page)
            return asked

    async def _give_way(self) -> None:
        conversation = self._conversation
        question = next((item for item in reversed(conversation.items) if isinstance(item, Question)), None)
        barely_begun = [
            reply
            for reply in conversation.active_replies
            if question and question.transcribing and (reply.spoken or not reply.text)
            if reply.seconds_played < _PAUSE_SECONDS
        ]
        await conversation.interrupt()
        for reply in barely_begun:
            conversation.remove(reply)

    def _answer(self, options: ChatRequest, page: str) -> None:
        conversation = self._conversation
        if not (conversation.items and isinstance(question := conversation.items[-1], Question)):
            return
        try:
            reply = conversation.respond(options, Reply(page=page))
        except BoothError as error:
            return conversation.add_finished(Reply(error=error), "failed")

        def forget_a_noise(_: object) -> None:
            if reply.error and reply.error.code == "no_speech" and not question.picture_ids:
                conversation.remove(reply)
                conversation.remove(question)
                if not self.is_speaking:
                    self._answer(options, page)  # it may have cut in on a real question

        assert reply.task
        reply.task.add_done_callback(forget_a_noise)
