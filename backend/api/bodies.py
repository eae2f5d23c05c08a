"""The JSON that the routes take. A field that would change the result is honoured or refused, never ignored."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from backend.api.plumbing import unsupported
from backend.api.tools import MOST_TOOLS, Call, Function, ToolChoice
from backend.errors import BadInput
from backend.gate.capabilities import Task
from backend.gate.tools import check_arguments, check_json
from backend.media.output import AudioFormat

# OpenAI names a custom voice as {"id": ...}.
VoiceName = Annotated[str | None, BeforeValidator(lambda voice: voice.get("id") if isinstance(voice, dict) else voice)]


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class Audio(BaseModel):
    data: str


class AudioPart(BaseModel):
    type: Literal["input_audio"]
    input_audio: Audio


class Url(BaseModel):
    url: str


class PicturePart(BaseModel):
    type: Literal["image_url"]
    image_url: Annotated[Url, BeforeValidator(lambda url: {"url": url} if isinstance(url, str) else url)]


Part = Annotated[TextPart | AudioPart | PicturePart, Field(discriminator="type")]


def _as_parts(content: object) -> object:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


class MessageBody(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[list[Part], Field(max_length=1000, fail_fast=True), BeforeValidator(_as_parts)] = []
    audio: object = None
    tool_calls: list[Call] | None = Field(None, max_length=MOST_TOOLS, fail_fast=True)
    tool_call_id: str | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.audio and not self.content:
            raise BadInput("No reply is kept here. Send its transcript as content, not its id.", param="messages")
        if self.tool_calls and self.role != "assistant":
            raise BadInput("Only the assistant's messages can hold tool_calls. Move them there.", param="messages")
        for call in self.tool_calls or ():
            check_arguments(call.arguments)
        return self


class AudioOptions(BaseModel):
    voice: VoiceName = None
    format: AudioFormat = "pcm16"


class StreamOptions(BaseModel):
    include_usage: bool = False


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _has_its_schema(self) -> Self:
        if self.type == "json_schema" and not isinstance((self.json_schema or {}).get("schema"), dict):
            raise BadInput('Give the schema as an object, in "json_schema.schema".', param="response_format")
        check_json(self.json_schema, "response_format")
        return self


Stops = Annotated[
    list[Annotated[str, Field(max_length=256)]],
    Field(max_length=16, fail_fast=True),
    BeforeValidator(lambda stop: [stop] if isinstance(stop, str) else stop or []),
]


class ChatBody(BaseModel):
    messages: list[MessageBody] = Field(min_length=1, max_length=2000, fail_fast=True)
    model: str | None = None
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    modalities: list[Literal["text", "audio"]] | None = Field(None, max_length=8)
    audio: AudioOptions | None = None
    language: str | None = None
    stop: Stops = []
    tools: list[Function] | None = Field(None, max_length=MOST_TOOLS, fail_fast=True)
    tool_choice: ToolChoice | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_is_not_done(cls, body: Any) -> Any:
        harmless: tuple[object, ...] = (None, 0, [], {})
        names = "functions logprobs logit_bias frequency_penalty presence_penalty n"
        for name in names.split() if isinstance(body, dict) else ():
            if body.get(name) not in ((None, 1) if name == "n" else harmless):
                raise unsupported(name, 'Send them as "tools".' if name == "functions" else "Leave it out.")
        blank = [name for name in ("tools", "response_format") if isinstance(body, dict) and not body.get(name)]
        return body | dict.fromkeys(blank) if blank else body

    @property
    def spoken(self) -> AudioOptions | None:
        return (self.audio or AudioOptions()) if "audio" in (self.modalities or ()) else None

    @model_validator(mode="after")
    def _audio_can_be_sent(self) -> Self:
        if self.stream and self.spoken and self.spoken.format not in ("pcm16", "pcm"):
            raise BadInput('Streamed audio comes as "pcm16". Ask for that, or do not stream.', param="audio.format")
        return self


class SpeechBody(BaseModel):
    input: str
    model: str | None = None
    voice: VoiceName = None
    instructions: str | None = None
    response_format: AudioFormat = "mp3"
    speed: float = Field(1, ge=0.25, le=4)
    stream: bool = False
    stream_format: Literal["sse", "audio"] | None = None
    task_type: Task | None = None
    ref_audio: str | None = None
    ref_text: str | None = None
    x_vector_only_mode: bool | None = None
    language: str | None = None
    speaker_embedding: object = None

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        if self.speaker_embedding is not None:
            raise BadInput(
                "speaker_embedding is not accepted: one of the wrong width kills the engine. Send ref_audio instead.",
                param="speaker_embedding",
            )
        if self.streamed_as and "response_format" not in self.model_fields_set:
            self.response_format = "pcm"
        return self

    @property
    def streamed_as(self) -> str | None:
        return self.stream_format or ("sse" if self.stream else None)
