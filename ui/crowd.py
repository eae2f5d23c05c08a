"""A simulated crowd: real spoken turns, of mixed length, that nobody hears."""

import asyncio

import numpy as np

from assets import ASSETS
from backend.booth import Booth
from backend.errors import BoothError
from backend.events import Timings
from backend.gate.requests import ChatRequest, Message, Sampling, VoiceRequest
from backend.helper.client import helper
from backend.media.audio import LISTEN_RATE, decode_audio
from backend.media.clip import Clip, make_clip
from backend.scheduling.tasks import all_of, cancel

# Each visitor's clip is these examples, one after another.
_QUESTIONS = "capital sky bridge sky bridge sky+capital bridge+sky capital+bridge+sky".split()
VISITORS = len(_QUESTIONS)
_REPLY_TOKENS = 32


class Crowd:
    def __init__(self, booth: Booth) -> None:
        self._booth = booth
        self._task: asyncio.Task[None] | None = None
        self.outcome = ""  # of the last crowd, as a sentence

    @property
    def is_here(self) -> bool:
        return bool(self._task and not self._task.done())

    def arrive(self) -> None:
        if not self.is_here:
            self._task = asyncio.create_task(self._run())

    async def stop(self) -> None:
        if self.is_here:
            await cancel(self._task)
            self.outcome = "The crowd was stopped."

    async def _run(self) -> None:
        clips = await asyncio.to_thread(lambda: [_clip(question) for question in _QUESTIONS])
        try:
            waits = await all_of([self._ask(clip) for clip in clips])
            self.outcome = f"{len(waits)} answers began after {min(waits):.1f} to {max(waits):.1f} s."
        except BoothError as error:
            self.outcome = error.message

    async def _ask(self, clip: Clip) -> float:
        booth = self._booth
        request = ChatRequest(
            (Message("user", clips=(clip,)),),
            sampling=Sampling(_REPLY_TOKENS),
            default_system_prompt=booth.showcase.system_prompt,
            voice=VoiceRequest() if booth.fleet.has("speak") else None,
        )
        (timings,) = [event.seconds async for event in booth.turns.chat(request, "crowd") if isinstance(event, Timings)]
        return timings.get("first_sound", timings["written"])


def _clip(question: str) -> Clip:
    files = [ASSETS / "examples" / f"{name}.flac" for name in question.split("+")]
    pause = np.zeros(LISTEN_RATE // 2, np.float32)
    return helper.call(
        make_clip, np.concatenate([part for file in files for part in (decode_audio(file.read_bytes(), 30), pause)])
    )
