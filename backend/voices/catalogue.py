"""The voices that one visitor can choose from, read from the same capabilities as the gate reads."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from assets import ASSETS
from backend.admission.capabilities import Loaded, Task
from backend.admission.jobs import Reference
from backend.voices.store import Entry
from backend.voices.voice import Voice, from_file


@dataclass(frozen=True)
class VoiceChoice:
    id: str
    name: str
    kind: Literal["preset", "bundled", "server", "own"]
    task: Task


@cache
def bundled_voices() -> dict[str, Voice]:
    """Synthetic references that everyone may use. They give a Base checkpoint, which has no presets, a voice."""
    voices = [from_file(path.read_bytes()) for path in sorted((ASSETS / "voices").glob("*.json"))]
    return {voice.id: voice for voice in voices}


def default_reference() -> Reference:
    return next(iter(bundled_voices().values())).reference


def voice_choices(loaded: Loaded, own: list[Entry]) -> list[VoiceChoice]:
    """In the order in which the gate resolves a name."""
    engines = loaded.values()
    choices = [
        VoiceChoice(name, _title(name), "preset", Task.PRESET)
        for capabilities in engines
        for name in capabilities.presets
    ]
    if cloners := [capabilities for capabilities in engines if capabilities.task == Task.CLONE]:
        choices += [VoiceChoice(voice.id, voice.name, "bundled", Task.CLONE) for voice in bundled_voices().values()]
        choices += [VoiceChoice(name, _title(name), "server", Task.CLONE) for c in cloners for name in c.server_voices]
    choices += [VoiceChoice(entry.id, entry.name, "own", Task.CLONE) for entry in own]
    first_of_each: dict[str, VoiceChoice] = {}
    for choice in choices:
        first_of_each.setdefault(choice.id, choice)
    return list(first_of_each.values())


def _title(name: str) -> str:
    return "LJ Speech" if name == "ljspeech" else name.replace("_", " ").title()
