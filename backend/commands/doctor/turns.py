"""Runs a turn for doctor, and gathers what came of it."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import dataclass

from backend.booth import Events
from backend.errors import SetupError
from backend.events import Heard, Sound, Text

VISITOR = "doctor"
_PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Outcome:
    heard: str
    text: str
    pcm: bytes
    seconds: float


async def run_turn(events: Events) -> Outcome:
    began = time.monotonic()
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS), aclosing(events):
            results = [event async for event in events]
    except TimeoutError as error:
        raise SetupError("No answer in ten minutes. Use a smaller profile.") from error
    return Outcome(
        " ".join(event.text for event in results if isinstance(event, Heard)),
        "".join(event.delta for event in results if isinstance(event, Text)),
        b"".join(event.pcm for event in results if isinstance(event, Sound)),
        time.monotonic() - began,
    )
