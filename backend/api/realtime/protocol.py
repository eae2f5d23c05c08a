"""The events that a Realtime client may send. A setting is honoured, mapped with a note, or refused."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, PositiveInt

from backend.api.bodies import VoiceName
from backend.api.plumbing import unsupported, validated
from backend.api.realtime.near_settings import in_our_terms
from backend.api.tools import MOST_TOOLS, CallId, Function, FunctionName, ToolChoice, offered
from backend.config.toml_files import Strict
from backend.errors import BadInput
from backend.gate.requests import Tools
from backend.media.turn_detection import BY_MEANING, Detection
from backend.sessions.items import Question, Reply, new_id
from backend.text.languages import language_code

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

    @property
    def detection(self) -> Detection:
        return Detection(self.threshold, self.prefix_padding_ms, self.silence_duration_ms, self.interrupt_response)


class SemanticVad(Strict):
    type: Literal["semantic_vad"]
    eagerness: Literal["low", "medium", "high", "auto"] = "auto"
    create_response: bool = True
    interrupt_response: bool = True

    @property
    def detection(self) -> Detection:
        return replace(BY_MEANING[self.eagerness], barges_in=self.interrupt_response)


class Transcription(Strict):
    model: Literal["default"] = "default"
    language: str | None = None


class AudioInput(Strict):
    format: Pcm = Pcm()
    transcription: Transcription | None = Transcription()
    turn_detection: Annotated[ServerVad | SemanticVad, Field(discriminator="type")] | None = ServerVad()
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
    tools: tuple[Function, ...] = Field((), max_length=MOST_TOOLS)
    tool_choice: ToolChoice = "auto"
    parallel_tool_calls: bool | None = None
    tracing: None = None

    @property
    def offered_tools(self) -> Tools:
        return offered(self.tools, self.tool_choice, self.parallel_tool_calls)

    @property
    def language(self) -> str | None:
        transcription = self.audio.input.transcription
        return language_code(transcription.language) if transcription else None

    def updated(self, changes: object) -> tuple["SessionConfig", list[str]]:
        """Returns the settings with these changes, and a note for each that was mapped to something near."""
        if not isinstance(changes, dict):
            raise BadInput("The settings must be a JSON object.", param="session")
        changes, notes = in_our_terms(changes)
        return validated(SessionConfig, _merged(self.model_dump(), changes)), notes


class ResponseOptions(BaseModel, extra="allow"):
    """The options of response.create. Extra fields override the session's for this one response."""

    metadata: dict[Annotated[str, Field(max_length=64)], Annotated[str, Field(max_length=512)]] | None = Field(
        None, max_length=16
    )
    conversation: object = None
    input: object = None

    def changes(self) -> Json:
        if self.conversation not in (None, "auto"):
            raise unsupported("conversation", "Every response belongs to the line's conversation.")
        if self.input is not None:
            raise unsupported("input", "Add the items to the conversation, or read a text with /v1/audio/speech.")
        return {name: value for name, value in (self.model_extra or {}).items() if value is not None}


class Part(BaseModel):
    type: Literal["input_text", "output_text", "text", "input_image", "input_audio", "output_audio"]
    text: str | None = None
    image_url: str | None = None
    audio: str | None = None
    transcript: str | None = None


class _Item(BaseModel):
    id: Annotated[str, Field(max_length=64), BeforeValidator(lambda given: given or new_id())] = Field(
        default_factory=new_id
    )


class MessageItem(_Item):
    type: Literal["message"]
    role: Literal["system", "user", "assistant"]
    content: list[Part] = Field(min_length=1, max_length=64)


class CallItem(_Item):
    type: Literal["function_call"]
    call_id: CallId = Field(default_factory=lambda: new_id("call"))
    name: FunctionName
    arguments: str = ""


class ResultItem(_Item):
    type: Literal["function_call_output"]
    call_id: CallId
    output: str | None = None


class Creation(BaseModel):
    item: MessageItem | CallItem | ResultItem = Field(discriminator="type")
    previous_item_id: str | None = None


class Truncation(BaseModel):
    item_id: str
    content_index: Literal[0] = 0
    audio_end_ms: int = Field(ge=0)


def item_json(item: Question | Reply) -> Json:
    """An item in the protocol's form, with the text that the model is given, and no sound or picture."""
    head = {"id": item.id, "object": "realtime.item", "status": "completed"}
    if isinstance(item, Reply):
        is_whole = item.outcome == "done" and not (item.written and item.written.finish_reason == "length")
        status = "in_progress" if item.outcome == "running" else "completed" if is_whole else "incomplete"
        kind, key = ("output_audio", "transcript") if item.spoken else ("output_text", "text")
        content = [{"type": kind, key: item.remembered_text}]
        return head | {"type": "message", "role": "assistant", "status": status, "content": content}
    if item.function:
        return head | {"type": "function_call", "call_id": item.call_id, "name": item.function, "arguments": item.text}
    if item.call_id:
        return head | {"type": "function_call_output", "call_id": item.call_id, "output": item.text}
    parts: list[Json] = [{"type": "output_text" if item.role == "assistant" else "input_text", "text": item.text}]
    parts = parts * bool(item.text) + [{"type": "input_image"}] * len(item.picture_ids)
    parts += [{"type": "input_audio", "transcript": item.transcript}] * bool(item.clip_id or item.transcript)
    return head | {"type": "message", "role": item.role, "content": parts}


def _is_of_its_type(new: Json, old: Json, key: str) -> bool:
    return key != "tool_choice" and new.get("type", old.get("type")) == old.get("type")


def _merged(old: Json, changes: Json) -> Json:
    return old | {
        key: _merged(old[key], value)
        if isinstance(value, dict) and isinstance(old.get(key), dict) and _is_of_its_type(value, old[key], key)
        else value
        for key, value in changes.items()
    }
