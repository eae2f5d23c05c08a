"""The conversations of the page and of open lines. They live in memory, and each belongs to one visitor."""

import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from cachetools import TTLCache

from backend.admission.requests import Message
from backend.errors import NotFound
from backend.events import Event, Heard, Text

Key = tuple[str, str]  # the visitor, and their name for the conversation

_MOST_BYTES = 160 * 2**20
_IDLE_SECONDS = 3600
_MOST_MESSAGES = 2000  # far more than any model's context, so the gate has said that turns were left out


class Conversations:
    def __init__(self, most_pictures: int) -> None:
        self._most_pictures = most_pictures
        self._kept: TTLCache[Key, tuple[Message, ...]] = TTLCache(_MOST_BYTES, _IDLE_SECONDS, getsizeof=_size)

    def history(self, key: Key, expected: bool) -> tuple[Message, ...]:
        if expected and key not in self._kept:
            raise NotFound(
                "The earlier turns were forgotten, after a restart or a long pause. This starts a new conversation.",
                code="conversation_expired",
            )
        return self._kept.get(key, ())

    def put(self, key: Key, message: Message, starts: bool = False) -> None:
        """Replace the message of this id, or add it. Only `starts` revives a conversation that was erased."""
        if message.clips:  # sound is never kept
            message = replace(message, clips=(), transcribing=None, transcript=message.transcript or "(a recording)")
        if starts or key in self._kept:
            messages = self._kept.get(key, ())
            if any(old.id == message.id for old in messages):
                self._kept[key] = tuple(message if old.id == message.id else old for old in messages)
            else:
                self._kept[key] = self._trimmed((*messages, message))

    def remove(self, key: Key, message_id: str) -> None:
        if key in self._kept:
            self._kept[key] = tuple(message for message in self._kept[key] if message.id != message_id)

    async def recording(
        self, key: Key, question: Message, events: AsyncGenerator[Event, None]
    ) -> AsyncGenerator[Event, None]:
        """Pass a turn's events on, and keep the turn as far as it gets. One with no answer leaves no trace."""
        question = replace(question, id=secrets.token_hex(8))
        answer = Message("assistant", id=secrets.token_hex(8))
        async with aclosing(events):
            async for event in events:
                if isinstance(event, Heard):
                    question = replace(question, transcript=event.text)
                    if answer.text:  # the responder heard the clip itself, and was quicker
                        self.put(key, question)
                elif isinstance(event, Text):
                    if not answer.text:
                        self.put(key, question, starts=True)
                    self.put(key, answer := replace(answer, text=answer.text + event.delta))
                yield event

    def forget(self, visitor: str, conversation: str | None = None) -> None:
        for key in [key for key in self._kept if key[0] == visitor and conversation in (None, key[1])]:
            self._kept.pop(key, None)

    def expire(self) -> None:
        self._kept.expire()

    def _trimmed(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        """Pictures that no model will be shown again are let go, once the gate has had one too many to mention."""
        kept, pictures = [], 0
        for message in reversed(messages[-_MOST_MESSAGES:]):
            if message.pictures and pictures > self._most_pictures:
                message = replace(message, pictures=(), text=f"(an earlier picture)\n{message.text}")
            pictures += len(message.pictures)
            kept.append(message)
        return tuple(reversed(kept))


def _size(messages: tuple[Message, ...]) -> int:
    return sum(300 + len(m.text) + len(m.transcript or "") + sum(len(p.jpeg) for p in m.pictures) for m in messages)
