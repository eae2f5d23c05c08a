"""What one loaded engine can take. The gate checks against it and the page builds its choices from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class Task(StrEnum):
    """The values are vLLM-Omni's names for them."""

    PRESET = "CustomVoice"
    CLONE = "Base"
    DESIGN = "VoiceDesign"


@dataclass(frozen=True)
class Capabilities:
    family: str
    model: str = ""  # what is really loaded, which a fallback can make differ from the profile
    note: str = ""  # something that visitors should know about it
    advice: tuple[str, ...] = ()  # what its owner could mend, which visitors never see
    languages: tuple[str, ...] = ()  # empty when unknown

    context_tokens: int = 8192
    placeholders: tuple[str, ...] = ()  # text that the model would take for media or for its template
    takes_system_prompt: bool = True
    takes_tools: bool = False
    takes_response_format: bool = False
    repeats_a_bare_clip: bool = False  # it transcribes a clip that comes with no words
    max_pictures: int = 0
    picture_tokens: int = 0
    max_clips: int = 0
    shortest_clip_seconds: float = 0.5
    longest_clip_seconds: float = 30
    clip_tokens_per_second: float = 0
    clip_tokens_at_least: int = 0

    task: Task | None = None  # one checkpoint does one task
    presets: tuple[str, ...] = ()
    preset_languages: tuple[str, ...] = ()  # one for each preset, where a preset speaks only its own
    server_voices: tuple[str, ...] = ()  # stored on the server itself, so their task is clone
    takes_instructions: bool = False
    takes_x_vector: bool = False  # can clone without the words of the reference
    takes_speed: bool = True
    resemblance_only: bool = False
    is_slow_to_start: bool = False  # nothing of a clause is heard until all of it is made, which takes long


# The engines of one role whose capabilities are known, by name, in the profile's order.
CapabilitiesByEngine = Mapping[str, Capabilities]
