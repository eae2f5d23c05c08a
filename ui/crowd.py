"""A simulated crowd: real spoken turns, of mixed length, that nobody hears."""

import asyncio

import numpy as np

from assets import ASSETS
from backend.gate.requests import ChatRequest, Message, Sampling, VoiceRequest
from backend.booth import Booth
from backend.errors import Forbidden, Full
from backend.events import Timings
from backend.media.audio import LISTEN_RATE, decode_audio
from backend.media.clip import Clip, make_clip
from backend.turns.outbox import all_of

# Each visitor's clip is these examples, one after another.
_QUESTIONS = "capital sky bridge sky bridge sky+capital bridge+sky capital+bridge+sky".split()
VISITORS = len(_QUESTIONS)
_REPLY_TOKENS = 32


class Crowd:
    def __init__(self, booth: Booth) -> None:
        self._booth = booth
        self._present = asyncio.Lock()

    async def arrive(self) -> list[float]:
        """How long each waited for the start of an answer."""
        if self._booth.settings.public:
            raise Forbidden("A public booth has no simulated crowd. Run it locally for that.", code="public")
        if self._present.locked():
            raise Full("A crowd is here already. Wait until it has left.")
        async with self._present:
            clips = await asyncio.to_thread(lambda: [_clip(question) for question in _QUESTIONS])
            return await all_of([self._ask(clip) for clip in clips])

    async def _ask(self, clip: Clip) -> float:
        booth = self._booth
        request = ChatRequest(
            (Message("user", clips=(clip,)),),
            sampling=Sampling(_REPLY_TOKENS),
            default_system_prompt=booth.showcase.system_prompt,
            voice=VoiceRequest() if booth.has("speak") else None,
        )
        (timings,) = [event.seconds async for event in booth.chat(request, "crowd") if isinstance(event, Timings)]
        return timings.get("first_sound", timings["written"])


def _clip(question: str) -> Clip:
    files = [ASSETS / "examples" / f"{name}.flac" for name in question.split("+")]
    pause = np.zeros(LISTEN_RATE // 2, np.float32)
    return make_clip(np.concatenate([part for file in files for part in (decode_audio(file.read_bytes(), 30), pause)]))
