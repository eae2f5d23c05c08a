"""Discovers a running server's capabilities from the checkpoint's metadata, by probing it, and from its names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from backend.config.profile import ANY_MODEL, EngineSpec
from backend.engines.client import EngineClient
from backend.engines.discovery.chat import discover_responder
from backend.engines.discovery.speech import describe_openai_speech, discover_qwen3_tts
from backend.errors import SetupError
from backend.gate import identify
from backend.gate.capabilities import Capabilities
from backend.gate.families import FAMILIES
from backend.gate.identify import Metadata


async def discover(
    spec: EngineSpec, client: EngineClient, metadata: Metadata, file_names: Sequence[str] = ()
) -> Capabilities:
    family = identify.family_from_metadata(spec, metadata)
    # Only a server with nothing but OpenAI's route needs the profile to list its voices.
    if family.speech_api == "openai" if spec.family and family else spec.urls and spec.voices:
        return describe_openai_speech(spec, client)  # the profile's model is requested, whatever the server lists
    served = await _served_model(spec, client)
    client.served_model = served["id"]
    if "capabilities" in served and "family" in served["capabilities"]:  # the embedded worker describes itself
        return TypeAdapter(Capabilities).validate_python(served["capabilities"])
    names = [*file_names, served.get("root") or served["id"], spec.model]
    if spec.role == "listen":
        capabilities = FAMILIES["whisper"].capabilities  # OpenAI's route takes a prompt and a language
    elif spec.role == "speak" and spec.model == ANY_MODEL and served.get("owned_by") != "vllm":
        voices = (await client.ask_json("/v1/audio/voices")).get("voices") or ()
        listed = tuple(each for each in voices if isinstance(each, str))
        return describe_openai_speech(spec.model_copy(update={"model": served["id"], "voices": listed}), client)
    elif spec.role == "speak":
        capabilities = await discover_qwen3_tts(spec, client, metadata, names)
    else:
        capabilities = await discover_responder(spec, client, family, served, names)
    serves_other_model = spec.urls and not _is_named(served, spec.model)
    return replace(capabilities, model=Path(served["id"]).name if serves_other_model else spec.model)  # hide paths


async def _served_model(spec: EngineSpec, client: EngineClient) -> dict[str, Any]:
    """Return the /v1/models entry for the profile's model, or the only entry. Some servers list none."""
    listing = await client.ask_json("/v1/models")
    if "data" not in listing:
        return {"id": spec.model}
    models: list[dict[str, Any]] = listing["data"] or []
    matching = [model for model in models if _is_named(model, spec.model)]
    if not matching and len(models) != 1:
        names = ", ".join(model["id"] for model in models[:20]) or "nothing"
        if spec.model == ANY_MODEL:
            raise SetupError(f"The server of {client.name} serves {names}. Name one after its URL, as URL#MODEL.")
        raise SetupError(f'The server of {client.name} serves {names}, not "{spec.model}". Fix the model\'s name.')
    return (matching or models)[0]


def _is_named(model: dict[str, Any], name: str) -> bool:
    return name in (model["id"], model.get("root"), model["id"].removesuffix(":latest"))  # Ollama's default tag
