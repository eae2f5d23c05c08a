"""Bounds the memory of WebSocket messages, which the server reads whole before any route can refuse them."""

import asyncio
from typing import ClassVar

from uvicorn._types import ASGIReceiveEvent
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

_SMALL_BYTES = 2**19
_SOUND_BYTES = 2**14  # a piece of live sound is smaller
_TRY_AGAIN_LATER, _SECONDS_TO_LEAVE = 1013, 5


class BoundedSocket(WebSocketsSansIOProtocol):
    """A WebSocket whose large messages share a budget of 1.5 times the largest, until they are handled."""

    _sockets: ClassVar[set["BoundedSocket"]] = set()
    _arriving = _queued = _being_handled = 0
    _is_refused = False

    def data_received(self, data: bytes) -> None:
        if self._is_refused:
            return
        self._arriving += len(data)
        if self._arriving > _SMALL_BYTES:
            self._sockets.add(self)
            held = sum(each._arriving + each._queued + each._being_handled for each in self._sockets)
            if held - self._being_handled > 1.5 * self.config.ws_max_size:
                return self._refuse()
        super().data_received(data)

    def _refuse(self) -> None:
        """Closes with a reason, and discards the rest of the message. Hanging up at once would lose the reason."""
        self.conn.fail(_TRY_AGAIN_LATER, "The booth is busy with other large files. Try again shortly.")
        self.transport.write(b"".join(self.conn.data_to_send()))
        self._is_refused = self.close_sent = True
        self.frames = []
        self._sockets.discard(self)
        self.stop_keepalive()
        self.loop.call_later(_SECONDS_TO_LEAVE, self.transport.close)

    def send_receive_event_to_app(self) -> None:
        self._queued, self._arriving = self._queued + self._arriving, 0
        # uvicorn stops reading at each message until it is taken, which costs two system calls for each piece of sound.
        reads_on = not self.read_paused and self.queue.empty() and self._queued <= _SOUND_BYTES
        self.read_paused |= reads_on  # uvicorn does not pause a socket that it takes for paused
        super().send_receive_event_to_app()
        self.read_paused &= not reads_on

    async def receive(self) -> ASGIReceiveEvent:
        """Returns the next message, and releases the memory of the one before."""
        self._being_handled = 0
        if self._arriving + self._queued <= _SMALL_BYTES:
            self._sockets.discard(self)
        message = await super().receive()
        if self.queue.empty():  # until then, a large one may be among those that are left
            self._being_handled, self._queued = self._queued, 0
        return message

    def on_task_complete(self, task: asyncio.Task[None]) -> None:
        self._sockets.discard(self)
        super().on_task_complete(task)
