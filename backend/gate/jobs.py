"""Frozen jobs. Only the gate makes them, and engines receive nothing else."""

import hashlib
from dataclasses import dataclass, field

from backend.gate.capabilities import Task
from backend.gate.requests import Author, Json, ReadingHints, Sampling, Step, Tools


@dataclass(frozen=True)
class ListenJob:
    engine: str
    wav: bytes = field(repr=False)
    language: str | None
    prompt: str = ""  # words that the listener should expect
    is_timed: bool = False
    among: tuple[str, ...] = ()  # the languages to choose from, which only our own worker takes
    unless: tuple[str, ...] = ()  # the languages in which it is to find only the language, likewise
    can_wait: bool = False  # it is part of a long recording. Only our own worker is told


@dataclass(frozen=True)
class RetrievalJob:
    texts: tuple[str, ...]
    query: str  # each text is scored against it


@dataclass(frozen=True)
class ReadJob:
    jpeg: bytes = field(repr=False)


@dataclass(frozen=True)
class JobMessage:
    role: Author
    text: str
    jpegs: tuple[bytes, ...] = field(default=(), repr=False)
    wavs: tuple[bytes, ...] = field(default=(), repr=False)
    captions: tuple[str, ...] = ()  # the text before each picture
    steps: tuple[Step, ...] = ()  # the tool calls and results that follow this message


@dataclass(frozen=True)
class ChatJob:
    engine: str
    messages: tuple[JobMessage, ...]
    sampling: Sampling
    notes: tuple[str, ...] = ()  # whatever the gate left out or replaced, for the visitor to read
    tools: Tools = Tools()  # noqa: RUF009 (it is frozen)
    response_format: Json | None = None
    glanced_at: frozenset[bytes] = field(default=frozenset(), repr=False)  # the JPEGs that need only low detail
    reading: ReadingHints = ReadingHints()  # noqa: RUF009 (it is frozen)


@dataclass(frozen=True)
class Reference:
    """A voice reference: a recording to clone, and its transcript. It is identified by a hash of the recording."""

    wav: bytes = field(repr=False)
    text: str | None

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.wav).hexdigest()


@dataclass(frozen=True)
class Voicing:
    """A resolved voice and its options. It is validated once, and used for every clause of a text."""

    engine: str
    task: Task
    label: str | None  # a preset, or a voice stored on the engine's own server
    reference: Reference | None
    instructions: str | None
    speed: float
    language: str | None
    languages: tuple[str, ...]  # that this voice can speak; empty when unknown
    spellings: tuple[tuple[str, str], ...] = ()  # words, and what the voice is given in their place
    usual_language: str | None = None  # for a clause that is too short to tell


@dataclass(frozen=True)
class SpeechJob:
    voicing: Voicing
    text: str
    language: str | None
    longest_seconds: float  # audio longer than this is a runaway generation


Job = ListenJob | ChatJob | SpeechJob | RetrievalJob | ReadJob
