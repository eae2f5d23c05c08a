"""The voices that one visitor can choose from, read from the same capabilities as the gate reads."""

from dataclasses import dataclass
from typing import Literal

from backend.admission.capabilities import Loaded, Task


@dataclass(frozen=True)
class VoiceChoice:
    id: str
    name: str
    kind: Literal["preset", "bundled", "server", "own"]
    task: Task


def voice_choices(loaded: Loaded) -> list[VoiceChoice]:
    choices = [
        VoiceChoice(name, _title(name), "preset", Task.PRESET) for can in loaded.values() for name in can.presets
    ]
    return list({choice.id: choice for choice in choices}.values())


def _title(name: str) -> str:
    return {"ljspeech": "LJ Speech"}.get(name) or name.replace("_", " ").title()
