"""Calls functions in the helper's process.

The helper keeps nothing of a visitor's between calls. So when it dies or freezes, a new one is started and given the
unanswered calls again.
"""

import asyncio
import logging
import pickle
import socket
import struct
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, TypeVar

from backend.engines.process import our_module
from backend.errors import EngineFailed

log = logging.getLogger(__name__)
Result = TypeVar("Result")

FROZEN_SECONDS = 20  # with no heartbeat
_TRIES = 2  # a call that two helpers died on may be what kills them
# glibc would otherwise keep a large file's memory.
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(2**20), "MALLOC_TRIM_THRESHOLD_": str(2**22)}


@dataclass
class _Call:
    pickled: bytes
    tries: int = 0
    result: Future[Any] = field(default_factory=Future)


class _Process:
    def __init__(self, on_end: Callable[[], None]) -> None:
        self.calls: dict[int, _Call] = {}
        self.outbox: SimpleQueue[tuple[int, bytes] | None] = SimpleQueue()
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", FROZEN_SECONDS, 0))
        self._connection: Connection[Any, Any] = Connection(ours.detach())
        command = our_module("backend.helper", str(theirs.fileno()))
        with theirs:
            self.child = subprocess.Popen(
                command.arguments,
                env=replace(command, defaults=_MALLOC).variables(),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # so that it outlasts a signal to the app, whose last turns need it
            )
        threading.Thread(target=self._write, daemon=True).start()
        threading.Thread(target=self._read, args=[on_end], daemon=True).start()

    def _write(self) -> None:
        with suppress(OSError):
            while message := self.outbox.get():
                self._connection.send(message)
                del message

    def _read(self, on_end: Callable[[], None]) -> None:
        try:
            with suppress(EOFError, OSError):  # it has died, or is frozen
                while True:
                    self._deliver(self._connection.recv())
        finally:
            self.child.kill()
            self.outbox.put(None)
            log.warning("The helper process ended with status %s, and will be started again.", self.child.wait())
            on_end()

    def _deliver(self, message: tuple[int, object, Exception | None] | None) -> None:
        if message:  # and not a heartbeat
            number, value, error = message
            result = self.calls.pop(number).result
            result.set_exception(error) if error else result.set_result(value)


class Helper:
    """It starts at the first call. A function travels by its name, so it must be one at the top of its module."""

    def __init__(self) -> None:
        self._process: _Process | None = None
        self._lock, self._numbers = threading.RLock(), count()

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Waits for the result, so it is for threads. On the event loop, use `run`."""
        return self.submit(function, *arguments).result()

    async def run(self, function: Callable[..., Result], *arguments: object) -> Result:
        return await asyncio.wrap_future(self.submit(function, *arguments))

    def submit(self, function: Callable[..., Result], *arguments: object) -> Future[Result]:
        call = _Call(pickle.dumps((function, arguments)))
        call.result.set_running_or_notify_cancel()  # the helper goes on when a caller has left
        self._send(call)
        return call.result

    def _send(self, call: _Call) -> None:
        with self._lock:
            process = self._process = self._process or _Process(self._restart)
            call.tries += 1
            process.calls[number := next(self._numbers)] = call
            process.outbox.put((number, call.pickled))

    def _restart(self) -> None:
        with self._lock:
            ended, self._process = self._process, None
        for call in ended.calls.values() if ended else ():
            try:
                if call.tries == _TRIES:
                    raise EngineFailed("Something went wrong on our side. Try again.")
                self._send(call)
            except (EngineFailed, OSError) as error:
                call.result.set_exception(error)


helper = Helper()
