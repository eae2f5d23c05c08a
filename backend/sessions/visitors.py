"""What is done to all of a visitor's things at once: stopping their replies, and erasing their data."""

import asyncio
import logging
import time
from collections.abc import Callable
from itertools import product

from backend.console.monitor import TurnRecord
from backend.console.question_log import QuestionLog
from backend.errors import BadInput, NotFound
from backend.sessions.presence import Presence
from backend.sessions.store import ConversationStore
from backend.turns.runner import Turns
from backend.voices.store import TEMPORARY_VOICE_DAYS, VoiceStore

log = logging.getLogger(__name__)


class Visitors:
    """Where a method takes None for the visitor, it means everyone."""

    def __init__(
        self, presence: Presence, turns: Turns, conversations: ConversationStore, voices: VoiceStore, log: QuestionLog
    ) -> None:
        self._presence, self._turns, self._conversations = presence, turns, conversations
        self._voices, self._log = voices, log
        self.caches: list[Callable[[str | None], None]] = []  # each forgets a visitor
        self.on_erase: dict[str, Callable[[str], None]] = {}  # the same for the page's parts, which are rebuilt

    async def stop_replies(self, visitor: str | None) -> None:
        """Stops every reply that is being made or played, for the console."""
        for conversation in self._conversations.of(visitor):
            await conversation.stop()
        await self._turns.end(visitor, _stopped())

    async def stop_turn(self, record: TurnRecord) -> bool:
        """Stops one turn and no later one of its visitor. Returns whether it was still being made or played."""
        was_active = record.outcome == "running"
        for conversation in self._conversations.of(record.visitor):
            replies = [reply for reply in conversation.active_replies if reply.id == record.reply_id]
            was_active |= bool(replies)
            await conversation.stop(replies)
        await self._turns.end(record.visitor, _stopped(), record=record)
        return was_active

    async def erase(self, visitor: str | None, from_the_log: bool = True) -> None:
        """Removes all that is kept of a visitor, whose token is then refused.

        Making way for the next visitor leaves the log, which would otherwise stay empty in booth mode.
        """
        await self._erase_from_disk(visitor, from_the_log)  # first, so that a failure is seen and can be retried
        for token in (tokens := self._presence.seen if visitor is None else [visitor]):  # a program's key stays usable
            self._presence.mark_erased(token)
        erased = BadInput("This turn was ended, because its visitor's data was erased.", code="erased")
        await self._turns.end(visitor, erased)  # or one could store more
        for cache in self.caches:
            cache(visitor)
        for forget, token in product(self.on_erase.values(), tokens):
            forget(token)
        for conversation in self._conversations.of(visitor):
            await conversation.clear()
        await self._erase_from_disk(visitor, from_the_log)  # what a turn stored meanwhile

    async def delete_voice(self, visitor: str, voice_id: str) -> None:
        """Deletes a voice and ends any turn in it, whose engine would otherwise learn it again and save that."""
        await asyncio.to_thread(self._voices.delete, visitor, voice_id)
        deleted = NotFound("This voice was deleted. Choose another.", code="voice_not_found")
        await self._turns.end(visitor, deleted, voice_id)
        await asyncio.to_thread(self._voices.remove_orphaned_fits)

    async def renew_temporary_voices(self, visitor: str) -> None:
        """Puts off, by a month, the erasing of voices whose token ends with its client or page."""
        if self._presence.seconds_left(visitor) is None:  # booth mode's clock is the shorter
            await asyncio.to_thread(self._voices.erase_after, visitor, time.time() + TEMPORARY_VOICE_DAYS * 86_400)

    async def tick(self) -> None:
        """Stops the replies of visitors who have left and, in booth mode, erases those who are idle."""
        for visitor in self._presence.take_departed():
            for conversation in self._conversations.of(visitor):
                await conversation.stop([reply for reply in conversation.active_replies if reply.page])
        for visitor in self._presence.timed:
            try:
                await self._erase_if_idle(visitor)
            except Exception:  # the others' turn must still come
                log.exception("An idle visitor could not be erased")

    async def _erase_if_idle(self, visitor: str) -> None:
        if self._turns.is_serving(visitor) or any(each.active_replies for each in self._conversations.of(visitor)):
            self._presence.touch(visitor)
        if (left := self._presence.seconds_left(visitor)) is not None and left <= 0:
            await self.erase(visitor, from_the_log=False)
        elif left is not None:  # on disk too, for the voices of a visitor who leaves during a restart
            await asyncio.to_thread(self._voices.erase_after, visitor, time.time() + left)

    async def _erase_from_disk(self, visitor: str | None, from_the_log: bool) -> None:
        if from_the_log:
            await self._log.erase(visitor)
        await asyncio.to_thread(self._voices.erase, visitor)
        await asyncio.to_thread(self._voices.remove_orphaned_fits)


def _stopped() -> BadInput:
    return BadInput("The booth's host stopped this reply.", code="stopped")
