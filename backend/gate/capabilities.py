"""What one loaded engine can take. The gate checks against it and the page builds its choices from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class Task(StrEnum):
    """How a speech model gets its voice. The values are vLLM-Omni's task types."""

    PRESET = "CustomVoice"
    CLONE = "Base"
    DESIGN = "VoiceDesign"


@dataclass(frozen=True)
class Capabilities:
    family: str
    model: str = ""  # the model that is loaded, which after a fallback differs from the profile's
    note: str = ""  # something that visitors should know about it
    advice: tuple[str, ...] = ()  # what the owner could fix; visitors never see it
    languages: tuple[str, ...] = ()  # empty when unknown

    context_tokens: int = 8192
    placeholders: tuple[str, ...] = ()  # media placeholders and control tokens, to escape in input
    takes_system_prompt: bool = True
    recites_its_prompt: bool = False  # so small that facts in its system prompt turn up in unrelated answers
    reading_speed: float = 0  # tokens of a prompt a second, if it passed the reading check
    takes_tools: bool = False
    takes_response_format: bool = False
    repeats_a_bare_clip: bool = False  # given a clip with no text, it transcribes instead of answering
    max_pictures: int = 0
    picture_tokens: int = 0
    needs_ocr: bool = False  # it misreads print, so it is given a picture's text and its figures are checked
    max_clips: int = 0
    shortest_clip_seconds: float = 0.5
    longest_clip_seconds: float = 30
    clip_tokens_per_second: float = 0
    clip_tokens_at_least: int = 0
    takes_hints: bool = False  # a listener that takes a prompt and a language, and says which language it heard

    task: Task | None = None  # one checkpoint does one task
    presets: tuple[str, ...] = ()
    preset_languages: tuple[str, ...] = ()  # one for each preset, where a preset speaks only its own
    languages_on_demand: tuple[str, ...] = ()  # for which our worker can download a preset
    server_voices: tuple[str, ...] = ()  # stored on the server itself, so their task is clone
    takes_instructions: bool = False
    takes_x_vector: bool = False  # can clone without the words of the reference
    takes_speed: bool = True
    resemblance_only: bool = False
    is_slow_to_start: bool = False  # it is slow, and a clause plays only once all of it is synthesised


# The engines of one role whose capabilities are known, by name, in the profile's order.
CapabilitiesByEngine = Mapping[str, Capabilities]
