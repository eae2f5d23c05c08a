"""Every visitor's conversations. They live in memory, within a budget."""

from collections.abc import Callable
from weakref import WeakKeyDictionary, WeakValueDictionary

from cachetools import TTLCache

from backend.admission.requests import ChatRequest
from backend.conversations.conversation import Conversation, Events
from backend.conversations.items import Reply
from backend.conversations.media import IDLE_SECONDS, MediaStore

_TEXT_BYTES = 30 * 2**20
_SOUND_BYTES = 90 * 2**20  # of replies, kept so that a reloaded page can play and download them
_PIECES_ON_THEIR_WAY = 8


class ConversationStore:
    def __init__(self, media: MediaStore, chat: Callable[[ChatRequest, str], Events]) -> None:
        self._media, self._chat = media, chat
        # One that is open somewhere stays the same object, whatever the budget lets go.
        self._named: WeakValueDictionary[tuple[str, str], Conversation] = WeakValueDictionary()
        self._kept: TTLCache[Conversation, int] = TTLCache(_TEXT_BYTES, IDLE_SECONDS, getsizeof=int)
        self._sounds: WeakKeyDictionary[Reply, int] = WeakKeyDictionary()  # their sizes, oldest first

    def get(self, visitor: str, name: str) -> Conversation:
        conversation = self._named.get((visitor, name)) or Conversation(visitor, self._media, self._chat, self.keep)
        self._named[visitor, name] = conversation
        return conversation

    def of(self, visitor: str | None) -> list[Conversation]:
        """One visitor's, or everyone's."""
        return [conversation for (owner, _), conversation in list(self._named.items()) if visitor in (None, owner)]

    def keep(self, conversation: Conversation) -> None:
        """Counts what it holds now, and starts its hour again."""
        size = 1000 + sum(500 + len(item.text) for item in conversation.items)
        self._kept[conversation] = min(size, _TEXT_BYTES)
        for reply in conversation.items[-2:]:
            if isinstance(reply, Reply) and self._sounds.get(reply, 0) != (size := sum(map(len, reply.sound))):
                self._sounds[reply] = size
                self._let_old_sound_go()

    def expire(self) -> None:
        self._kept.expire()

    def _let_old_sound_go(self) -> None:
        excess = sum(self._sounds.values()) - _SOUND_BYTES
        for reply, size in list(self._sounds.items()) if excess > 0 else ():
            count = max(0, len(reply.sound) - _PIECES_ON_THEIR_WAY * (reply.outcome == "running"))
            reply.sound[:count] = [b""] * count
            self._sounds[reply] = sum(map(len, reply.sound))
            if (excess := excess - size + self._sounds[reply]) <= 0:
                return
