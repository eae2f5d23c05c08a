"""What a turn tells its caller while it runs."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from backend.media.pictures import Picture
from backend.media.reading import Corners
from backend.media.segments import Segment

Result = TypeVar("Result")
AnsweredBy = Literal["faq", "documents", "booth", "model", "declined"]


@dataclass(frozen=True)
class Progress:
    """Why nothing else is coming yet: a position in the queue, an engine that is starting, a voice being learned."""

    label: str
    fraction: float | None = None


@dataclass(frozen=True)
class Heard:
    text: str
    language: str | None = None
    segments: tuple[Segment, ...] = ()  # where times were asked for
    notes: tuple[str, ...] = ()  # on what was left out, for a turn that takes this transcript later


@dataclass(frozen=True)
class Phrases:
    """More of a transcript, for a caller that asked for a listener's own words."""

    segments: tuple[Segment, ...]


@dataclass(frozen=True)
class Text:
    delta: str


@dataclass(frozen=True)
class FirstTokens:
    """What else a model might have begun with. Only the checks see it."""

    logprobs: dict[str, float]


@dataclass(frozen=True)
class CallDelta:
    """More of a call to a tool."""

    index: int
    id: str
    name: str
    arguments: str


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
class Source:
    document: str
    section: str
    page: int | None
    text: str
    cells: tuple[str, ...] = ()  # of a row that is shown in its table, because it cannot be said with labels

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.document, f"page {self.page}" if self.page else "", self.section]))


@dataclass(frozen=True)
class Verdict:
    """What the owner's policy made of the question."""

    answered_by: AnsweredBy = "model"
    sources: tuple[Source, ...] = ()
    declined: bool = False  # the visitor got no answer, even if the booth said why
    is_close: bool = False  # the documents only just answered it
    runner_up: Source | None = None  # the next best passage, for the owner
    in_full: str = ""  # a follow-up, worded to stand alone


@dataclass(frozen=True)
class Marks:
    """Where in a picture the words stand that the answer came from."""

    picture: Picture
    boxes: tuple[Corners, ...]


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


Event = Progress | Heard | Phrases | Text | CallDelta | Sound | Note | Verdict | Marks | Written | Enrolled | Timings


@dataclass(frozen=True)
class TurnResult:
    """A finished turn's events, for a caller that shows nothing until the end."""

    events: list[Event]

    @property
    def heard(self) -> str:
        return " ".join(event.text for event in self.events if isinstance(event, Heard))

    @property
    def text(self) -> str:
        return "".join(event.delta for event in self.events if isinstance(event, Text))

    @property
    def pcm(self) -> bytes:
        return b"".join(event.pcm for event in self.events if isinstance(event, Sound))

    @property
    def verdict(self) -> Verdict:
        return next((event for event in self.events if isinstance(event, Verdict)), Verdict())

    @property
    def notes(self) -> str:
        return "\n".join(event.message for event in self.events if isinstance(event, Note))


def whole_calls(events: Iterable[Event]) -> list[CallDelta]:
    pieces: dict[int, list[CallDelta]] = {}
    for event in events:
        if isinstance(event, CallDelta):
            pieces.setdefault(event.index, []).append(event)
    return [replace(parts[-1], arguments="".join(part.arguments for part in parts)) for parts in pieces.values()]


async def drain(results: AsyncGenerator[Result, None]) -> list[Result]:
    """Reads a stream to its end. It is closed even if the reader is cancelled."""
    async with aclosing(results):
        return [result async for result in results]
