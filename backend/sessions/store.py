"""Every visitor's conversations. They live in memory, within a limit for each visitor and a budget for all."""

import hashlib
from collections import Counter
from weakref import WeakKeyDictionary, WeakValueDictionary

from backend.errors import Full, TooLarge
from backend.scheduling.memory import MemoryBudget
from backend.sessions.conversation import Conversation
from backend.sessions.items import Item, Reply
from backend.sessions.media import MediaStore

_LIGHT_BYTES, _SHARE_FOR_HEAVY = 2**15, 0.75  # the rest of the budget is for visitors who hold little
_PIECES_ON_THEIR_WAY = 8


class ConversationStore:
    def __init__(self, memory: MemoryBudget, media: MediaStore) -> None:
        self._memory, self._media, self._kept = memory, media, memory.kept_text
        self._named: WeakValueDictionary[tuple[str, bytes], Conversation] = WeakValueDictionary()
        self._sounds: WeakKeyDictionary[Reply, tuple[str, int]] = WeakKeyDictionary()  # owner and size, oldest first

    def get(self, visitor: str, name: str) -> Conversation:
        key = visitor, hashlib.sha256(name.encode(errors="surrogatepass")).digest()  # a name can be long
        if (conversation := self._named.get(key)) is None:
            conversation = Conversation(visitor, self._media, self._count, self._make_room)
            self._named[key] = conversation
        return conversation

    def of(self, visitor: str | None) -> list[Conversation]:
        """One visitor's, or everyone's."""
        return [conversation for (owner, _), conversation in list(self._named.items()) if visitor in (None, owner)]

    def keep(self, conversation: Conversation) -> None:
        """Counts the text that it holds now, and starts its hour again."""
        self._kept.put(conversation.visitor, conversation.id, conversation, conversation.size)

    def renew(self, conversation: Conversation) -> None:
        """Starts the hour of a conversation that is on show again, and of its media."""
        self.keep(conversation)
        for media_id in conversation.media_ids():
            self._media.find(conversation.visitor, media_id)

    def discard(self, conversation: Conversation) -> None:
        self._kept.pop(conversation.visitor, conversation.id)

    def _make_room(self, visitor: str, size: int) -> None:
        """Finds room for `size` more bytes of a visitor's text, or refuses them. An open conversation never goes."""
        kept, wanted = self._kept, self._kept.held[visitor] + size
        if wanted > (limit := self._memory.text_bytes_a_visitor):
            raise TooLarge(
                f"One visitor's conversations can hold {limit // 2**20} MB of text, and this would "
                "be more. Start over, or delete some messages.",
                code="conversation_too_large",
            )
        is_light = wanted <= _LIGHT_BYTES
        room = kept.capacity * (1 if is_light else _SHARE_FOR_HEAVY) - size
        for holder, held in kept.held.most_common() if kept.total > room else ():
            for conversation in kept.values(holder) if holder != visitor and (is_light or held > wanted) else ():
                if kept.total > room and not conversation.is_open:
                    self.discard(conversation)
        if kept.total > room and not is_light:
            raise Full("The booth has no room for more long conversations. Start over, or delete some messages.")

    def _count(self, conversation: Conversation, changed: Item | None) -> None:
        is_being_written = isinstance(changed, Reply) and changed.outcome == "running" and bool(changed.text)
        if not is_being_written:  # adding up every item for every word would be slow
            self.keep(conversation)
        if (
            isinstance(changed, Reply)
            and (size := sum(map(len, changed.sound))) > self._sounds.get(changed, ("", 0))[1]
        ):
            self._sounds[changed] = conversation.visitor, size
            self._evict_sound()

    def _evict_sound(self) -> None:
        """Past the budget, whoever holds most loses the sound of their oldest replies."""
        held: Counter[str] = Counter()
        for visitor, size in self._sounds.values():
            held[visitor] += size
        replies = dict(self._sounds) if held.total() > self._memory.reply_sound_bytes else {}
        while replies and held.total() > self._memory.reply_sound_bytes:
            visitor, size = replies.pop(reply := max(replies, key=lambda each: held[replies[each][0]]))
            count = max(0, len(reply.sound) - _PIECES_ON_THEIR_WAY * (reply.outcome == "running"))
            reply.sound[:count] = [b""] * count
            self._sounds[reply] = visitor, (left := sum(map(len, reply.sound)))
            held[visitor] -= size - left
            if not left:
                del self._sounds[reply]
