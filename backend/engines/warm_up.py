"""One real request of each kind. It proves an engine, and the first visitor does not pay for its compiling."""

import io
from collections.abc import AsyncIterator
from dataclasses import replace

from PIL import Image

from assets import ASSETS
from backend.config.profile import Role
from backend.engines.client import EngineClient, ServerError
from backend.errors import BoothError, SetupError
from backend.gate.capabilities import Capabilities, Task
from backend.gate.jobs import ChatJob, JobMessage, ListenJob, Reference, RetrievalJob, SpeechJob, Voicing
from backend.gate.requests import Sampling, Tools
from backend.media.audio import LISTEN_RATE, decode_audio
from backend.media.output import PCM_BYTES_PER_SECOND, to_wav

TEXT = "Hello there, and welcome."
CLIP = to_wav(decode_audio((ASSETS / "examples" / "capital.flac").read_bytes(), 30), LISTEN_RATE)
# A strip, because models that cut a picture into tiles make the fewest of that.
Image.new("RGB", (256, 64), "white").save(_jpeg := io.BytesIO(), "JPEG")
PICTURE = _jpeg.getvalue()

_LONGEST_SPEECH_SECONDS = 20
_SAMPLING = Sampling(max_tokens=2, temperature=0.7, top_p=0.9)  # greedy decoding would leave the sampler cold
_NO_TOOLS = Tools()
_A_TOOL = Tools(({"name": "wave", "description": "Waves.", "parameters": {"type": "object", "properties": {}}},))


async def warm_up(role: Role, client: EngineClient, capabilities: Capabilities, reference: Reference) -> Capabilities:
    """The capabilities that held. A responder that refuses pictures, clips or tools is used without them."""
    if role == "listen":
        refusal = await _refusal(client, client.transcribe(ListenJob(client.name, CLIP, None)))
    elif role == "retrieve":
        refusal = await _refusal(client, client.retrieve(RetrievalJob((TEXT,))))
        refusal = refusal or await _refusal(client, client.retrieve(RetrievalJob((TEXT,), TEXT)))
    elif role == "speak":
        refusal = await _refusal(client, _speech(client, capabilities, reference))
    else:
        refusal = await _ask(client, JobMessage("user", TEXT))
    if refusal:
        raise SetupError(f"Its first request failed ({refusal}). Check its model and its URL in the profile.")
    if role != "respond":
        return capabilities
    if capabilities.max_pictures and (refusal := await _ask(client, JobMessage("user", TEXT, jpegs=(PICTURE,)))):
        capabilities = replace(
            capabilities,
            max_pictures=0,
            advice=(*capabilities.advice, f"It gets no pictures, as one failed ({refusal})."),
        )
    if capabilities.max_clips and (refusal := await _ask(client, JobMessage("user", TEXT, wavs=(CLIP,)))):
        capabilities = replace(
            capabilities,
            max_clips=0,
            advice=(*capabilities.advice, f"It gets transcripts, as a clip failed ({refusal})."),
        )
    if capabilities.takes_tools and await _ask(client, JobMessage("user", TEXT), _A_TOOL):
        capabilities = replace(capabilities, takes_tools=False)  # as most are, so the owner is not told
    return capabilities


async def _ask(client: EngineClient, message: JobMessage, tools: Tools = _NO_TOOLS) -> str | None:
    """A refusal counts the second time, so that a passing fault does not cost the engine its sight or hearing."""
    job = ChatJob(client.name, (message,), _SAMPLING, tools=tools)
    return await _refusal(client, client.chat(job)) and await _refusal(client, client.chat(job))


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
    size, results = 0, client.speak(SpeechJob(voicing, TEXT, None, _LONGEST_SPEECH_SECONDS), None)
    async for result in results:
        size += len(result) if isinstance(result, bytes) else 0
        if size > _LONGEST_SPEECH_SECONDS * PCM_BYTES_PER_SECOND:  # a runaway has shown enough
            await results.aclose()
        yield
    if not size:
        raise BoothError("it gave no sound")


async def _refusal(client: EngineClient, results: AsyncIterator[object]) -> str | None:
    """Why a living server did not answer. Lost and Busy pass through, to be tried again."""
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
