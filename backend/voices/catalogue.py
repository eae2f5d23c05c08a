"""Lists the voices that a visitor can choose from, using the same capabilities as the gate."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from assets import ASSETS
from backend.config.showcase import is_voice_file
from backend.errors import BadInput, SetupError
from backend.gate.capabilities import CapabilitiesByEngine, Task
from backend.gate.jobs import Reference
from backend.media.audio import decode_audio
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
    """Load the synthetic voices that everyone may use. A Base checkpoint needs them, as it has no presets."""
    voices = [from_file(path.read_bytes()) for path in sorted((ASSETS / "voices").glob("*.json"))]
    return {voice.id: voice for voice in voices}


def default_reference() -> Reference:
    return next(iter(bundled_voices().values())).reference


def showcase_voice(named: str | None) -> Voice | None:
    """Load the exported voice file that the showcase names, if it names one. Every visitor may use it."""
    if not (named and is_voice_file(named)):
        return None
    try:
        voice = from_file(Path(named).read_bytes())
        decode_audio(voice.reference.wav, 60)
    except (OSError, BadInput) as error:
        raise SetupError(f"The voice {named} cannot be used: {error}") from error
    return replace(voice, id="showcase")


def voice_choices(loaded: CapabilitiesByEngine, own: list[Entry], owners: Voice | None = None) -> list[VoiceChoice]:
    """List a visitor's voices, in the order in which the gate resolves a name."""
    engines = loaded.values()
    choices = [
        VoiceChoice(name, _title(name), "preset", Task.PRESET)
        for capabilities in engines
        for name in capabilities.presets
    ]
    if cloners := [capabilities for capabilities in engines if capabilities.task == Task.CLONE]:
        shared = filter(None, [owners, *bundled_voices().values()])
        choices += [VoiceChoice(voice.id, voice.name, "bundled", Task.CLONE) for voice in shared]
        choices += [VoiceChoice(name, _title(name), "server", Task.CLONE) for c in cloners for name in c.server_voices]
    choices += [VoiceChoice(entry.id, entry.name, "own", Task.CLONE) for entry in own]
    first_of_each: dict[str, VoiceChoice] = {}
    for choice in choices:
        first_of_each.setdefault(choice.id, choice)
    told_apart, times = [], Counter[str]()
    for choice in first_of_each.values():  # an imported voice may have the name of another
        times[choice.name] += 1
        told_apart.append(replace(choice, name=f"{choice.name} ({n})") if (n := times[choice.name]) > 1 else choice)
    return told_apart


def _title(name: str) -> str:
    return "LJ Speech" if name == "ljspeech" else name.replace("_", " ").title()
