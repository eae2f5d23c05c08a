"""Runs a turn for doctor, and gathers what came of it."""

import asyncio
import time
from dataclasses import dataclass

from backend.errors import SetupError
from backend.events import TurnResult, drain
from backend.turns.turn import Events

VISITOR = "doctor"
_PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Outcome(TurnResult):
    seconds: float


async def run_turn(events: Events) -> Outcome:
    began = time.monotonic()
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            return Outcome(await drain(events), time.monotonic() - began)
    except TimeoutError as error:
        raise SetupError("No answer in ten minutes. Use a smaller profile.") from error
