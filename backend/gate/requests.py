"""Requests from the page and the API, before the gate has validated them."""

from asyncio import Future
from dataclasses import dataclass
from typing import Any, Literal

from backend.events import Heard
from backend.gate.capabilities import Task
from backend.gate.text import well_formed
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
    """One round of tool use before an answer: the model's text, and the tools that it called."""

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
    transcribing: Future[Heard] | None = None  # a transcription that was started before the turn
    language: str | None = None  # of its clips, where that is known whatever the turn's is
    was_listened_to: bool = False  # in this turn, even if no transcript came of it
    picture_offsets: tuple[int, ...] = ()  # of each picture in the text, where text stands between them
    picture_text: str = ""  # what OCR read, for the model to have before the words
    calls: tuple[ToolCall, ...] = ()  # in an assistant message
    call_id: str = ""  # in a tool message: the call that it answers
    steps: tuple[Step, ...] = ()  # in a user message: the tool calls and results folded into it
    whole_text: str = ""  # in an assistant message that a barge-in cut short: all that was written

    @property
    def words(self) -> str:
        """All that was typed or said."""
        return well_formed(" ".join(filter(None, [self.text.strip(), self.transcript])))


@dataclass(frozen=True)
class Sampling:
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    stop: tuple[str, ...] = ()


@dataclass(frozen=True)
class ModelSettings:
    """What a visitor can set on the page."""

    system_prompt: str | None = None
    sampling: Sampling = Sampling()


@dataclass(frozen=True)
class ReadingHints:
    """What an engine may do for a model that reads."""

    pin: str = ""  # keep the prompt's KV cache under this name
    copies: bool = False  # draft tokens from the prompt
    weighs_first_token: bool = False  # give the log-probabilities of the likeliest


@dataclass(frozen=True)
class ListenRequest:
    language: str | None = None
    model: str | None = None
    prompt: str = ""
    is_timed: bool = False
    among: tuple[str, ...] = ()  # the languages to choose from, where none is asked for
    is_bare: bool = False  # the model's own words as they come, even none, with no vocabulary or second listener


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
    instructions_optional: bool = False  # ignore the instructions if the engine cannot follow them


@dataclass(frozen=True)
class ChatRequest:
    messages: tuple[Message, ...]
    model: str | None = None
    sampling: Sampling = Sampling()
    language: str | None = None  # of the speech and of the reply; None is automatic
    answer_in: str | None = None  # the language that was detected, where none was asked for
    default_system_prompt: str = ""  # the page's system prompt, left out for models that do worse with one
    facts: str = ""  # about the assistant, for the system prompt
    needs_facts: bool = False  # the question may be about it, so even a model that recites them gets them
    as_showcase: bool = False  # under the owner's policy, which also gives the system prompt
    voice: VoiceRequest | None = None  # None for a reply in text only
    live: bool = True  # whether audio is played as it streams
    reply_id: str = ""  # in its conversation, by which the visitor can mark it
    is_a_trial: bool = False  # the owner's, which is neither listed nor logged
    affinity: str = ""  # the same for every turn of a conversation
    tools: Tools = Tools()
    response_format: Json | None = None  # as OpenAI has it
    glanced_at: frozenset[bytes] = frozenset()  # the JPEGs that need only low detail
    reading: ReadingHints = ReadingHints()
    is_compared: bool = False  # the model's own words, with no help from OCR, checked only for blocked words
    system_prompt: str | None = None  # a visitor's, in place of the showcase's
    allow_assistant_last: bool = False  # the last message may be the assistant's, with no new question
