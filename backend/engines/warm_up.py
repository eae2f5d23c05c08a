"""The warm-up: one real request of each kind, which checks an engine and spares the first visitor its compiling."""

import io
from collections.abc import AsyncIterator
from dataclasses import replace

from PIL import Image

from assets import ASSETS
from backend.config.profile import Role
from backend.engines.client import EngineClient, ServerError
from backend.errors import BoothError, SetupError
from backend.gate.capabilities import Capabilities, Task
from backend.gate.jobs import ChatJob, JobMessage, ListenJob, ReadJob, Reference, RetrievalJob, SpeechJob, Voicing
from backend.gate.requests import Sampling, Tools
from backend.media.audio import LISTEN_RATE, decode_audio
from backend.media.output import PCM_BYTES_PER_SECOND, to_wav

TEXT = "Hello there, and welcome."
CLIP = to_wav(decode_audio((ASSETS / "examples" / "capital.flac").read_bytes(), 30), LISTEN_RATE)
# A thin strip, because models that tile a picture make the fewest tiles of that shape.
Image.new("RGB", (256, 64), "white").save(_jpeg := io.BytesIO(), "JPEG")
PICTURE = _jpeg.getvalue()

_MAX_SPEECH_SECONDS = 20
_SAMPLING = Sampling(max_tokens=2, temperature=0.7, top_p=0.9)  # not greedy, so that the sampler is warmed up too
_NO_TOOLS = Tools()
_A_TOOL = Tools(({"name": "wave", "description": "Waves.", "parameters": {"type": "object", "properties": {}}},))


async def warm_up(role: Role, client: EngineClient, capabilities: Capabilities, reference: Reference) -> Capabilities:
    """Warm up an engine, and return its capabilities without the pictures, clips or tools that it failed on."""
    if role == "listen":
        failure = await _failure_of(client, client.transcribe(ListenJob(client.name, CLIP, None)))
    elif role in ("retrieve", "check"):
        failure = await _failure_of(client, client.retrieve(RetrievalJob((TEXT,), TEXT)))
    elif role == "read":
        failure = await _failure_of(client, client.read(ReadJob(PICTURE)))
    elif role == "speak":
        failure = await _failure_of(client, _speech(client, capabilities, reference))
    else:
        failure = await _ask(client, JobMessage("user", TEXT))
    if failure:
        raise SetupError(f"Its first request failed ({failure}). Check its model and its URL in the profile.")
    if role != "respond":
        return capabilities
    if capabilities.max_pictures and (failure := await _ask(client, JobMessage("user", TEXT, jpegs=(PICTURE,)))):
        capabilities = replace(
            capabilities,
            max_pictures=0,
            advice=(*capabilities.advice, f"It gets no pictures, as one failed ({failure})."),
        )
    if capabilities.max_clips and (failure := await _ask(client, JobMessage("user", TEXT, wavs=(CLIP,)))):
        capabilities = replace(
            capabilities,
            max_clips=0,
            advice=(*capabilities.advice, f"It gets transcripts, as a clip failed ({failure})."),
        )
    if capabilities.takes_tools and await _ask(client, JobMessage("user", TEXT), _A_TOOL):
        capabilities = replace(capabilities, takes_tools=False)  # most models lack tools, so the owner gets no advice
    return capabilities


async def _ask(client: EngineClient, message: JobMessage, tools: Tools = _NO_TOOLS) -> str | None:
    """Send a chat request and return its error. Retry once, so that a transient fault does not disable a capability."""
    job = ChatJob(client.name, (message,), _SAMPLING, tools=tools)
    return await _failure_of(client, client.chat(job)) and await _failure_of(client, client.chat(job))


async def _speech(client: EngineClient, capabilities: Capabilities, reference: Reference) -> AsyncIterator[None]:
    assert capabilities.task
    voicing = Voicing(
        client.name,
        capabilities.task,
        label=capabilities.presets[0] if capabilities.task == Task.PRESET else None,
        reference=reference if capabilities.task == Task.CLONE else None,
        instructions="A calm, clear voice." if capabilities.task == Task.DESIGN else None,
        speed=1,
        language=None,
        languages=(),
    )
    size, results = 0, client.speak(SpeechJob(voicing, TEXT, None, _MAX_SPEECH_SECONDS), None)
    async for result in results:
        size += len(result) if isinstance(result, bytes) else 0
        if size > _MAX_SPEECH_SECONDS * PCM_BYTES_PER_SECOND:  # stop a runaway generation: it has shown that it speaks
            await results.aclose()
        yield
    if not size:
        raise BoothError("it gave no sound")


async def _failure_of(client: EngineClient, results: AsyncIterator[object]) -> str | None:
    """Consume `results`, and return the error message if a live server failed. Lost and Busy propagate, for a retry."""
    try:
        async for _ in results:
            pass
    except BoothError as error:
        return (error.advice or error.message).rstrip(".")
    except ServerError as error:
        if not await client.healthy():
            raise
        return str(error).rstrip(".")
    return None
