"""Learns what a running server can take: from its metadata, then by asking it, then from its path."""

import asyncio
import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image
from pydantic import TypeAdapter

from backend.admission import identify
from backend.admission.capabilities import Capabilities, Task
from backend.admission.families import FAMILIES, family_names
from backend.admission.identify import Metadata
from backend.admission.jobs import ChatJob, JobMessage
from backend.admission.requests import Sampling
from backend.config.profile import EngineSpec
from backend.engines.client import EngineClient, Lost, error_in
from backend.engines.wire import chat_body
from backend.errors import SetupError
from backend.hub import fetch
from backend.media.audio import LISTEN_RATE
from backend.media.output import to_wav

_FIRST_VLLM_WITH_UNEVEN_CLIPS = (0, 28)
_MEDIA_PROBE = 5  # one more than any family's row allows, so that a server with a lower cap names it


async def local_metadata(spec: EngineSpec) -> Metadata:
    """The config.json of a remote engine's model, where this machine can get at it."""
    if spec.family and spec.role != "speak":
        return {}
    try:
        folder = await asyncio.wait_for(asyncio.to_thread(fetch, spec.model, ["config.json"], lambda *_: None), 10)
    except (SetupError, TimeoutError):
        return {}  # the server is asked next
    return identify.read_metadata(folder)


async def discover(spec: EngineSpec, client: EngineClient, metadata: Metadata) -> Capabilities:
    served = await _served_model(spec, client)
    client.served_model = served["id"]
    if "capabilities" in served:  # the embedded worker describes itself
        return TypeAdapter(Capabilities).validate_python(served["capabilities"])
    paths = [served.get("root") or served["id"], spec.model]
    family = identify.family_from_metadata(spec, metadata)
    family = family or next(filter(None, (identify.family_from_path(path, spec.role) for path in paths)), None)
    if spec.role == "listen":
        return replace(FAMILIES["whisper"].can, model=spec.model)
    if spec.role == "speak":
        return await _speaker(spec, client, metadata, paths)
    can = await _responder(client, family.can if family else None)
    contexts = [served.get("max_model_len"), spec.context]
    return replace(can, model=spec.model, context_tokens=min(filter(None, contexts), default=can.context_tokens))


async def _served_model(spec: EngineSpec, client: EngineClient) -> dict[str, Any]:
    response = await client.ask("/v1/models")
    if response.is_server_error:
        raise Lost(response.text[:200])
    models: list[dict[str, Any]] = response.json()["data"]
    matching = [model for model in models if spec.model in (model["id"], model.get("root"))]
    if not matching and len(models) != 1:
        names = ", ".join(model["id"] for model in models) or "nothing"
        raise SetupError(f'The server of {client.name} serves {names}, not "{spec.model}". Fix "model" in the profile.')
    return (matching or models)[0]


async def _responder(client: EngineClient, can: Capabilities | None) -> Capabilities:
    pictures = await _media_cap(client, "image") if can is None or can.max_pictures else 0
    clips = await _media_cap(client, "audio") if can is None or can.max_clips else 0
    if can is None:
        if clips not in (0, None):
            raise SetupError(
                f"{client.name} hears audio, but nothing says what kind of model it is, and each has its own limits. "
                f"Set family in the profile to one of: {family_names('respond')}."
            )
        # It could be any model, so every family's tokens are kept from it.
        everyones = tuple(sorted({token for family in FAMILIES.values() for token in family.can.placeholders}))
        can = replace(FAMILIES["vision" if pictures else "text"].can, placeholders=everyones)
    can = replace(
        can,
        max_pictures=can.max_pictures if pictures is None else min(pictures, can.max_pictures),
        max_clips=can.max_clips if clips is None else min(clips, can.max_clips),
    )
    if can.max_clips and FAMILIES[can.family].dies_on_uneven_clips:
        await _check_version(client)
    return can


async def _media_cap(client: EngineClient, modality: str) -> int | None:
    """How many of a kind of media fit in one prompt, read from the refusal of too many."""
    if modality == "audio":
        # Never empty or very short: that kills some engines.
        message = JobMessage(
            "user", "Hi", wavs=(to_wav(np.zeros(LISTEN_RATE, np.float32), LISTEN_RATE),) * _MEDIA_PROBE
        )
    else:
        Image.new("RGB", (64, 64), "white").save(jpeg := io.BytesIO(), "JPEG")
        message = JobMessage("user", "Hi", jpegs=(jpeg.getvalue(),) * _MEDIA_PROBE)
    # vLLM counts media before it checks max_tokens, so a prompt within the cap is refused too, and never run.
    body = chat_body(ChatJob(client.name, (message,), Sampling(max_tokens=10**9)))
    response = await client.ask("/v1/chat/completions", {**body, "model": client.served_model})
    refusal = error_in(response) if response.is_client_error else {}
    if cap := re.search(r"At most (\d+) ", str(refusal.get("message"))):
        return int(cap.group(1))
    if "not a multimodal model" in str(refusal.get("message")):
        return 0
    return _MEDIA_PROBE if refusal.get("param") in ("max_tokens", "input_tokens") else None


async def _check_version(client: EngineClient) -> None:
    response = await client.ask("/version")
    version = re.match(r"(\d+)\.(\d+)", str(response.json().get("version"))) if response.is_success else None
    if version and (0, 1) < tuple(map(int, version.groups())) < _FIRST_VLLM_WITH_UNEVEN_CLIPS:
        raise SetupError(
            f"{client.name} runs on vLLM {version.group()}, which dies when Gemma gets clips of mixed length: "
            "upgrade it to 0.28 or later."
        )


async def _speaker(spec: EngineSpec, client: EngineClient, metadata: Metadata, paths: list[str]) -> Capabilities:
    listing = await client.ask("/v1/audio/voices")
    voices = listing.json() if listing.is_success else {}
    uploaded = {voice["name"].lower() for voice in voices.get("uploaded_voices", ())}
    names = [name.lower() for name in voices.get("voices", ()) if name.lower() != "default"]

    task = identify.task_from_metadata(spec, metadata)
    answered = await _task_by_asking(client)
    if task and answered and task != answered:
        raise SetupError(
            f"The server of {client.name} is {answered}, but the profile's model is {task}. Fix the profile."
        )
    task = task or answered or next(filter(None, map(identify.task_from_path, paths)), None)
    if task is None:
        raise SetupError(
            f"Neither {spec.model}'s metadata, nor its server, nor its path says which variant it is, and the wrong "
            'task can kill it. Set variant to "Base", "CustomVoice" or "VoiceDesign" in the profile.'
        )
    presets = tuple(name for name in names if name not in uploaded) if task == Task.PRESET else ()
    if task == Task.PRESET and not presets:
        raise SetupError(f"{client.name} should be CustomVoice, but lists no preset. Check variant in the profile.")
    # The 0.6B CustomVoice checkpoint accepts instructions and ignores them.
    is_small = metadata.get("tts_model_size") == "0b6" or any("0.6b" in path.lower() for path in paths)
    return replace(
        FAMILIES["qwen3-tts"].can,
        model=spec.model,
        task=task,
        presets=presets,
        server_voices=tuple(name for name in names if name not in presets),
        takes_instructions=task == Task.DESIGN or (task == Task.PRESET and not is_small),
        takes_x_vector=task == Task.CLONE,
    )


async def _task_by_asking(client: EngineClient) -> Task | None:
    """Empty input never reaches the engine, and a wrong task is refused first, with the right one's name.

    Two tasks are tried, because a server that does not know its own variant objects to neither.
    """
    for task in (Task.CLONE, Task.PRESET):
        response = await client.ask("/v1/audio/speech", {"model": client.served_model, "input": "", "task_type": task})
        refusal = str(error_in(response).get("message"))
        if named := re.search(r"(Base|CustomVoice|VoiceDesign) checkpoint does not support", refusal):
            return Task(named.group(1))
    return None
