"""What the page and the API ask for, before the gate has looked at it."""

from asyncio import Future
from dataclasses import dataclass
from typing import Any, Literal

from backend.events import Heard
from backend.gate.capabilities import Task
from backend.media.clip import Clip
from backend.media.pictures import Picture

Author = Literal["system", "user", "assistant", "tool"]
Json = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # a JSON object
    result: str = ""


@dataclass(frozen=True)
class Step:
    """On the way to an answer: what the model said, and the tools that it called."""

    text: str
    calls: tuple[ToolCall, ...]


@dataclass(frozen=True)
class Tools:
    functions: tuple[Json, ...] = ()  # each with its name, description and parameters
    is_required: bool = False
    in_parallel: bool | None = None


@dataclass(frozen=True)
class Message:
    role: Author
    text: str = ""
    pictures: tuple[Picture, ...] = ()
    clips: tuple[Clip, ...] = ()
    transcript: str | None = None  # of its clips
    transcribing: Future[Heard] | None = None  # the transcript, where it was begun before the turn
    picture_offsets: tuple[int, ...] = ()  # of each picture in the text, where text stands between them
    calls: tuple[ToolCall, ...] = ()  # the assistant's
    call_id: str = ""  # which of those a tool's message answers
    steps: tuple[Step, ...] = ()  # those two kinds of message, once they are folded into their question


@dataclass(frozen=True)
class Sampling:
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    stop: tuple[str, ...] = ()


@dataclass(frozen=True)
class ListenRequest:
    language: str | None = None
    model: str | None = None
    prompt: str = ""
    is_timed: bool = False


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
    instructions_optional: bool = False  # so its instructions are a wish


@dataclass(frozen=True)
class ChatRequest:
    messages: tuple[Message, ...]
    model: str | None = None
    sampling: Sampling = Sampling()
    language: str | None = None  # of the speech and of the reply; None is automatic
    default_system_prompt: str = ""  # the page's system prompt, left out for models that do worse with one
    as_showcase: bool = False  # under the owner's policy, which also gives the system prompt
    voice: VoiceRequest | None = None  # None for a reply in text only
    live: bool = True  # whether sound is played as it comes
    affinity: str = ""  # the same for every turn of a conversation
    tools: Tools = Tools()
    response_format: Json | None = None  # as OpenAI has it
    allow_assistant_last: bool = False  # after the assistant's own last words, with no new question
