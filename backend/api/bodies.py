"""The JSON that the routes take. A field that would change the result is honoured or refused, never ignored."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from backend.admission.capabilities import Task
from backend.errors import BadInput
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
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[list[Part], Field(max_length=1000, fail_fast=True), BeforeValidator(_as_parts)] = []
    audio: object = None

    @model_validator(mode="after")
    def _needs_no_memory(self) -> Self:
        if self.audio and not self.content:
            raise BadInput("No reply is kept here. Send its transcript as content, not its id.", param="messages")
        return self


class AudioOptions(BaseModel):
    voice: VoiceName = None
    format: AudioFormat = "pcm16"


class StreamOptions(BaseModel):
    include_usage: bool = False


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

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_is_not_done(cls, body: Any) -> Any:
        harmless: tuple[object, ...] = (None, 0, [], {}, {"type": "text"})
        names = "stop tools functions logprobs logit_bias response_format frequency_penalty presence_penalty n"
        for name in names.split() if isinstance(body, dict) else ():
            if body.get(name) not in ((None, 1) if name == "n" else harmless):
                raise BadInput(f'"{name}" is not supported. Leave it out.', param=name, code="unsupported_parameter")
        return body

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
        if self.streamed_as and self.response_format not in ("pcm", "pcm16", "wav"):
            raise BadInput('Only "pcm" and "wav" can be streamed. Ask for one of them.', param="response_format")
        return self

    @property
    def streamed_as(self) -> str | None:
        return self.stream_format or ("sse" if self.stream else None)
