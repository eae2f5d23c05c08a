"""Stops the server gracefully on SIGTERM: it takes no new turn, and finishes those that it has."""

import logging
import signal
import time
from types import FrameType

import uvicorn

from backend.turns.runner import Turns

log = logging.getLogger(__name__)

_MAX_SECONDS = 25  # with the engines' exit, within the 30 that Kubernetes allows by default


class DrainingServer(uvicorn.Server):
    """Ctrl-C, or a second SIGTERM, stops it without waiting."""

    def __init__(self, config: uvicorn.Config, turns: Turns) -> None:
        super().__init__(config)
        self._turns = turns
        self._deadline: float | None = None

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig != signal.SIGTERM or self._deadline is not None:
            return super().handle_exit(sig, frame)
        self._deadline, self._turns.is_draining = time.monotonic() + _MAX_SECONDS, True

    async def on_tick(self, counter: int) -> bool:
        if self._deadline is not None and (not self._turns.unfinished or time.monotonic() > self._deadline):
            if self._turns.unfinished:
                log.warning(
                    "%d turn(s) did not end within %d seconds, and are cut off.", self._turns.unfinished, _MAX_SECONDS
                )
            super().handle_exit(signal.SIGTERM, None)
        return await super().on_tick(counter)
