"""What the page and the API ask for, before the gate has looked at it."""

from asyncio import Future
from dataclasses import dataclass
from typing import Literal

from backend.admission.capabilities import Task
from backend.media.clip import Clip
from backend.media.pictures import Picture

Author = Literal["system", "user", "assistant"]


@dataclass(frozen=True)
class Message:
    role: Author
    text: str = ""
    pictures: tuple[Picture, ...] = ()
    clips: tuple[Clip, ...] = ()
    transcript: str | None = None  # of its clips
    transcribing: Future[str] | None = None  # the transcript, where it was begun before the turn
    picture_offsets: tuple[int, ...] = ()  # of each picture in the text, where text stands between them


@dataclass(frozen=True)
class Sampling:
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None


@dataclass(frozen=True)
class VoiceRequest:
    voice: str | None = None
    model: str | None = None
    task: Task | None = None
    ref_audio: bytes | None = None
    ref_text: str | None = None
    x_vector_only: bool = False
    instructions: str | None = None
    language: str | None = None
    speed: float = 1


@dataclass(frozen=True)
class ChatRequest:
    messages: tuple[Message, ...]
    model: str | None = None
    sampling: Sampling = Sampling()
    language: str | None = None  # of the speech and of the reply; None is automatic
    house_prompt: str = ""  # the page's system prompt, left out for models that do worse with one
    as_showcase: bool = False  # under the owner's policy, which also gives the system prompt
    voice: VoiceRequest | None = None  # None for a reply in text only
    live: bool = True  # whether sound is played as it comes
    affinity: str = ""  # the same for every turn of a conversation
