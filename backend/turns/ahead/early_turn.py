"""A turn that starts in a pause of the visitor's speech. If they go on, it is dropped and leaves no trace."""

import asyncio
from contextlib import aclosing

from backend.scheduling.tasks import cancel
from backend.turns.turn import Events, Turn

_MAX_SECONDS = 12  # a client that falls silent must not hold a place for ever


class EarlyTurn:
    def __init__(self, turn: Turn, events: Events, reply_id: str, basis: object) -> None:
        """`basis` is the conversation and the options that it answers."""
        self._turn, self._events, self.reply_id, self._basis = turn, events, reply_id, basis
        self._first = asyncio.ensure_future(anext(events))  # reading is what starts it
        self._first.add_done_callback(lambda first: first.cancelled() or first.exception())
        self._expiry = asyncio.get_running_loop().call_later(_MAX_SECONDS, self._first.cancel)

    def answers(self, basis: object) -> bool:
        """Whether it can be kept. One that has failed cannot, and the turn that takes its place says why."""
        return basis == self._basis and not self._first.done() and self._turn.ticket in self._turn.scheduler.running

    def keep(self) -> Events:
        """Counts it, which may raise, and returns its events from the first."""
        self._turn.keep()
        self._expiry.cancel()
        return self._rest()

    def drop(self) -> None:
        self._expiry.cancel()
        if not self._first.cancel():
            self._closing = asyncio.ensure_future(self._events.aclose())

    async def _rest(self) -> Events:
        async with aclosing(self._events) as events:
            try:
                yield await self._first
            finally:
                await cancel(self._first)
            async for event in events:
                yield event
