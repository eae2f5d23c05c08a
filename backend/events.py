"""What a turn tells its caller while it runs."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Progress:
    """Why nothing else is coming yet: a place in line, an engine that is starting, a voice being learned."""

    label: str
    fraction: float | None = None


@dataclass(frozen=True)
class Heard:
    text: str


@dataclass(frozen=True)
class Text:
    delta: str


@dataclass(frozen=True)
class Sound:
    pcm: bytes = field(repr=False)  # 16-bit, mono, 24 kHz
    text: str = ""  # the clause that starts here, if one does


@dataclass(frozen=True)
class Note:
    """Something was left out, replaced or not spoken, and the turn goes on."""

    message: str
    lasting: bool = False  # it will hold for the following turns too


@dataclass(frozen=True)
class Written:
    """The text is complete. Its sound may still be coming."""

    engine: str
    finish_reason: str
    prompt_tokens: int = 0
    completion_tokens: int = 0


@dataclass(frozen=True)
class Enrolled:
    """A voice has been stored."""

    id: str
    name: str
    ref_text: str
    expires_at: float | None


@dataclass(frozen=True)
class Timings:
    """The turn's last event: seconds from its start to each milestone that it had."""

    seconds: dict[str, float]


Event = Progress | Heard | Text | Sound | Note | Written | Enrolled | Timings
