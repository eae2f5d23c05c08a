"""Discovers a speech server's capabilities."""

import re
from dataclasses import replace

from backend.config.profile import EngineSpec
from backend.engines.client import EngineClient
from backend.errors import SetupError
from backend.gate import identify
from backend.gate.capabilities import Capabilities, Task
from backend.gate.families import FAMILIES
from backend.gate.identify import Metadata

_DEFAULT_OPENAI_VOICE = "alloy"


def describe_openai_speech(spec: EngineSpec, client: EngineClient) -> Capabilities:
    """Describe a server with only OpenAI's speech API. That cannot list voices, so they come from the profile."""
    client.served_model = spec.model
    client.openai_voices = {voice.lower(): voice for voice in spec.voices or (_DEFAULT_OPENAI_VOICE,)}
    return replace(FAMILIES["openai-speech"].capabilities, model=spec.model, presets=tuple(client.openai_voices))


async def discover_qwen3_tts(
    spec: EngineSpec, client: EngineClient, metadata: Metadata, paths: list[str]
) -> Capabilities:
    task = identify.task_from_metadata(spec, metadata)
    answered = await _probe_task(client)
    if task and answered and task != answered:
        raise SetupError(
            f"The server of {client.name} is {answered}, but the profile's model is {task}. Fix the profile."
        )
    task = task or answered or next(filter(None, map(identify.task_from_path, paths)), None)
    if task is None:
        raise SetupError(
            f"Neither {spec.model}'s metadata, nor its server, nor its path says what it is, and the wrong task can "
            'kill Qwen3-TTS. Set variant to "Base", "CustomVoice" or "VoiceDesign" in the profile if it is that, and '
            'otherwise family = "openai-speech" with its voices.'
        )
    voices = await client.ask_json("/v1/audio/voices")
    uploaded = {voice["name"].lower() for voice in voices.get("uploaded_voices", ())}
    names = [name.lower() for name in voices.get("voices", ()) if name.lower() != "default"]
    presets = tuple(name for name in names if name not in uploaded) if task == Task.PRESET else ()
    if task == Task.PRESET and not presets:
        raise SetupError(f"{client.name} should be CustomVoice, but lists no preset. Check variant in the profile.")
    # The 0.6B CustomVoice checkpoint accepts instructions and ignores them.
    is_small = metadata.get("tts_model_size") == "0b6" or any("0.6b" in path.lower() for path in paths)
    return replace(
        FAMILIES["qwen3-tts"].capabilities,
        task=task,
        presets=presets,
        server_voices=tuple(name for name in names if name not in presets),
        takes_instructions=task == Task.DESIGN or (task == Task.PRESET and not is_small),
        takes_x_vector=task == Task.CLONE,
    )


async def _probe_task(client: EngineClient) -> Task | None:
    """Probe for the checkpoint's task with empty input, which never reaches the engine.

    The server rejects a wrong task first, and names the right one.
    Two tasks are tried, because a server that does not know its own variant objects to neither.
    """
    for task in (Task.CLONE, Task.PRESET):
        response = await client.ask("/v1/audio/speech", {"model": client.served_model, "input": "", "task_type": task})
        refusal = str(response.error.get("message"))
        if named := re.search(r"(Base|CustomVoice|VoiceDesign) checkpoint does not support", refusal):
            return Task(named.group(1))
    return None
