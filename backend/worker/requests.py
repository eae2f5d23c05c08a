"""The requests that models receive, read from vLLM's and vLLM-Omni's JSON."""

import hashlib
import io
from dataclasses import dataclass
from typing import Any, Literal

from PIL import Image
from pydantic import BaseModel, Field

from backend.errors import BadInput
from backend.media.audio import LISTEN_RATE, Samples, decode_audio
from backend.media.data_urls import from_base64, from_data_url
from backend.media.segments import Segment

LONGEST_AUDIO_SECONDS = 600


class ChatBody(BaseModel):
    messages: list[dict[str, Any]] = Field(min_length=1)
    max_tokens: int = Field(512, ge=1)
    temperature: float | None = Field(None, ge=0)  # None leaves it to the checkpoint, as on vLLM
    top_p: float | None = Field(None, gt=0, le=1)
    seed: int | None = None
    stop: tuple[str, ...] = ()
    stream: bool = False
    top_logprobs: int = Field(0, ge=0, le=20)  # given for the first token only
    pin: str = ""  # a name under which the prompt stays in the prefix cache
    draft: bool = False  # the reply is likely to copy from the prompt
    user: tuple[int, int] = (0, 0)  # opaque ids of the visitor and the address, for fair sharing


@dataclass(frozen=True)
class Alternatives:
    """A reply's likeliest first tokens, with their log-probabilities."""

    tokens: list[tuple[str, float]]


@dataclass(frozen=True)
class ListenBody:
    samples: Samples
    language: str | None = None
    prompt: str = ""
    is_timed: bool = False
    among: tuple[str, ...] = ()  # the languages that it may be in; empty for any
    unless: tuple[str, ...] = ()  # the languages in which only the language is wanted, and no words

    @property
    def seconds(self) -> float:
        return len(self.samples) / LISTEN_RATE


@dataclass(frozen=True)
class Transcript:
    text: str
    language: str | None = None
    confidence: float | None = None  # the mean log-probability of its tokens
    words: tuple[Segment, ...] = ()
    unheard: tuple[tuple[float, float], ...] = ()  # speech whose words could not be made out
    is_left: bool = False  # to another listener, because it is in a language of `unless`


class SpeechBody(BaseModel):
    input: str = Field(min_length=1)
    task_type: Literal["Base", "CustomVoice", "VoiceDesign"]
    voice: str | None = None
    ref_audio: str | None = None
    ref_text: str | None = None
    language: str | None = None
    speed: float = Field(1, ge=0.25, le=4)
    stream: bool = False
    priority: float = 0  # as in vLLM, lower goes first; the app sends the Unix time at which sound is needed


@dataclass(frozen=True)
class EncodedPicture:
    data: bytes
    is_low_detail: bool = False  # OpenAI's "detail": one tile is enough

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(self.data + bytes([self.is_low_detail])).digest()

    def open(self) -> Image.Image:
        return Image.open(io.BytesIO(self.data)).convert("RGB")


@dataclass(frozen=True)
class Prompt:
    """Messages in the form that chat templates take, with their pictures and clips in separate lists."""

    messages: list[dict[str, Any]]
    pictures: list[EncodedPicture]
    clips: list[Samples]

    def as_plain_text(self) -> list[dict[str, str]]:
        return [
            {"role": message["role"], "content": "\n".join(part["text"] for part in message["content"])}
            for message in self.messages
        ]


def read_prompt(body: ChatBody, max_pictures: int, max_clips: int) -> Prompt:
    prompt = Prompt([], [], [])
    for message in body.messages:
        content, parts = message["content"], []
        given: list[Any] = [{"type": "text", "text": content}] if isinstance(content, str) else content
        for part in given:
            if part["type"] == "image_url":
                url, detail = part["image_url"]["url"], part["image_url"].get("detail")
                prompt.pictures.append(EncodedPicture(from_data_url(url, "image_url"), detail == "low"))
                parts.append({"type": "image"})
            elif part["type"] == "input_audio":
                audio = from_base64(part["input_audio"]["data"], "input_audio")
                prompt.clips.append(decode_audio(audio, LONGEST_AUDIO_SECONDS))
                parts.append({"type": "audio"})
            else:
                parts.append({"type": "text", "text": part["text"]})
        prompt.messages.append({"role": message["role"], "content": parts})
    for modality, count, most in (
        ("image", len(prompt.pictures), max_pictures),
        ("audio", len(prompt.clips), max_clips),
    ):
        if count > most:
            raise BadInput(f"At most {most} {modality}(s) may be provided in one prompt.", param=modality)
    return prompt
