"""Recognises OpenAI's model and voice names, which third-party clients send by default."""

import re
from dataclasses import replace

from backend.config.profile import Role
from backend.gate.capabilities import CapabilitiesByEngine, Task
from backend.gate.requests import VoiceRequest

VOICES = tuple("alloy ash ballad cedar coral echo fable marin nova onyx sage shimmer verse".split())

# Patterns, not a list, because clients' defaults change with each version. The open model gpt-oss must not match.
_REST = r"(?:-[a-z0-9.]+)*"
_MODELS = {
    "listen": rf"whisper-1|gpt-(?:[a-z0-9.]+-)*(?:transcribe|whisper){_REST}",
    "respond": rf"(?:(?:chat)?gpt-(?:\d+(?:\.\d+)?o?|realtime|audio)|o[1-9]){_REST}",
    "speak": rf"tts-1(?:-hd)?(?:-\d{{4}})?|gpt-(?:[a-z0-9.]+-)*tts{_REST}",
}


def is_openai_model(name: str | None, role: Role) -> bool:
    return bool(name and len(name) < 80 and role in _MODELS and re.fullmatch(_MODELS[role], name))


def is_openai_voice(name: str | None, loaded: CapabilitiesByEngine) -> bool:
    """Whether a name is one of OpenAI's voices, and not also that of a loaded voice."""
    label = (name or "").lower()
    return label in VOICES and not any(label in (*each.presets, *each.server_voices) for each in loaded.values())


def with_our_voice(request: VoiceRequest, named: CapabilitiesByEngine) -> VoiceRequest:
    """Replace an OpenAI voice with a preset that suits the request. They map in rotation, from the default preset."""
    presets = [
        (preset, (own,) if own else each.languages)
        for each in named.values()
        if each.takes_instructions or not request.instructions
        for preset, own in zip(each.presets, each.preset_languages or [""] * len(each.presets), strict=True)
    ]
    wanted = {request.language} if request.language else set(presets[0][1] if presets else ())
    fitting = [preset for preset, languages in presets if not languages or wanted <= set(languages)]
    at = VOICES.index(str(request.voice).lower())
    takes_a_preset = fitting and request.task in (None, Task.PRESET) and not request.x_vector_only
    return replace(request, voice=fitting[at % len(fitting)] if takes_a_preset else "default")
