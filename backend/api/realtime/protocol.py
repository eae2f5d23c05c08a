"""What a client may say on a line. A setting that we cannot honour is refused, never ignored."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PositiveInt

from backend.api.bodies import VoiceName
from backend.api.plumbing import validated
from backend.config.toml_files import Strict
from backend.conversations.items import new_id
from backend.errors import BadInput
from backend.media.languages import language_code

Json = dict[str, Any]
Send = Callable[..., Awaitable[None]]
Modalities = Annotated[tuple[Literal["text", "audio"], ...], Field(min_length=1)]


class Pcm(Strict):
    type: Literal["audio/pcm"] = "audio/pcm"
    rate: Literal[24000] = 24000


class ServerVad(Strict):
    type: Literal["server_vad"] = "server_vad"
    threshold: float = Field(0.5, gt=0, lt=1)
    prefix_padding_ms: int = Field(300, ge=0, le=5000)
    silence_duration_ms: int = Field(500, ge=32, le=10_000)
    create_response: bool = True
    interrupt_response: bool = True
    idle_timeout_ms: None = None


class Transcription(Strict):
    model: str = "default"
    language: str | None = None


class AudioInput(Strict):
    format: Pcm = Pcm()
    transcription: Transcription | None = Transcription()
    turn_detection: ServerVad | None = ServerVad()
    noise_reduction: None = None


class AudioOutput(Strict):
    format: Pcm = Pcm()
    voice: VoiceName = "default"
    speed: float = Field(1, ge=0.25, le=4)


class Audio(Strict):
    input: AudioInput = AudioInput()
    output: AudioOutput = AudioOutput()


class SessionConfig(Strict):
    type: Literal["realtime"] = "realtime"
    model: str = "default"
    instructions: str | None = None
    output_modalities: Modalities = ("audio",)
    max_output_tokens: PositiveInt | Literal["inf"] = "inf"
    audio: Audio = Audio()
    tools: tuple[()] = ()
    tool_choice: Literal["auto", "none"] = "auto"

    @property
    def language(self) -> str | None:
        transcription = self.audio.input.transcription
        return language_code(transcription.language) if transcription else None

    def updated(self, changes: object) -> "SessionConfig":
        if not isinstance(changes, dict):
            raise BadInput("The settings must be a JSON object.", param="session")
        return validated(SessionConfig, _merged(self.model_dump(), changes))


class Part(BaseModel):
    type: Literal["input_text", "output_text", "input_image", "input_audio"]
    text: str = ""
    image_url: str = ""
    audio: str = ""


class Item(BaseModel):
    type: Literal["message"]
    role: Literal["system", "user", "assistant"]
    content: list[Part] = Field(min_length=1, max_length=64)
    id: str = Field(default_factory=new_id, min_length=1, max_length=64)


class Truncation(BaseModel):
    item_id: str
    content_index: Literal[0] = 0
    audio_end_ms: int = Field(ge=0)


def item_json(item_id: str, role: str, content: list[Json], status: str = "completed") -> Json:
    return {
        "id": item_id,
        "object": "realtime.item",
        "type": "message",
        "role": role,
        "status": status,
        "content": content,
    }


def _merged(old: Json, changes: Json) -> Json:
    return old | {
        key: _merged(old[key], value) if isinstance(value, dict) and isinstance(old.get(key), dict) else value
        for key, value in changes.items()
    }
