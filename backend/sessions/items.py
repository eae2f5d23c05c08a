"""What a conversation is made of: messages, and the replies to them."""

import asyncio
import secrets
import sys
import time
from dataclasses import dataclass, field
from typing import Literal

from backend.config.profile import Role
from backend.errors import BoothError
from backend.events import Event, Heard, Note, Progress, Sound, Text, Timings, Verdict, Written
from backend.gate.requests import Author
from backend.media.output import PCM_BYTES_PER_SECOND
from backend.media.reading import Corners
from backend.media.segments import Segment
from backend.text.error_rate import Score

Outcome = Literal["running", "done", "cancelled", "failed"]

_BYTES_AN_ITEM = 400


def new_id(kind: str = "item") -> str:
    return f"{kind}_{secrets.token_hex(10)}"


@dataclass(eq=False)
class Question:
    """A visitor's message or, from a Realtime client, anyone's. Its media are ids in the MediaStore."""

    text: str = ""
    picture_ids: tuple[str, ...] = ()
    clip_id: str | None = None
    transcript: str | None = None
    transcribing: asyncio.Future[Heard] | None = None  # where that was begun before the reply
    role: Author = "user"
    is_unheard: bool = False  # its transcript failed, so the model is not told of it
    call_id: str = ""  # of a call to a tool, whose text is its arguments, or of that call's result
    function: str = ""  # that a call names
    language: str | None = None  # of its recording, where that is known whatever the visitor has chosen
    earlier_clip_id: str | None = None  # of a recording that can no longer be asked again, but can be downloaded
    id: str = field(default_factory=new_id)
    created: float = field(default_factory=time.monotonic)
    version: int = 0  # grows with every change, for the views

    @property
    def size(self) -> int:
        return _size(self.text, self.transcript, self.id, self.call_id, self.function, *self.picture_ids)


@dataclass(frozen=True)
class Marked:
    """The words in a picture that a reply came from."""

    picture_id: str
    width: int
    height: int
    boxes: tuple[Corners, ...]


@dataclass
class Listened:
    """What one listener made of one clip."""

    clip_id: str
    seconds: float
    phrases: list[Segment] = field(default_factory=list)  # as they are shown, without blocked words
    words: str | None = None  # all that it wrote, once it has finished
    score: Score | None = None
    original_id: str | None = None  # of the clip before any babble was mixed in, so that it can be heard again


@dataclass(frozen=True)
class Contender:
    name: str  # of an engine, or a voice's id
    title: str  # for the visitor
    model: str  # for the tally


@dataclass(eq=False)
class Comparison:
    """Two replies to one input."""

    role: Role
    contenders: tuple[Contender, Contender]  # in the order in which they were picked
    is_blind: bool
    replies: list["Reply"] = field(default_factory=list)  # from left to right
    has_a_vote: bool = False
    winner: "Reply | None" = None

    @property
    def is_hidden(self) -> bool:
        return self.is_blind and not self.has_a_vote

    @property
    def takes_a_vote(self) -> bool:
        is_whole = len(self.replies) == 2 and all(each.outcome == "done" and each.timings for each in self.replies)
        return is_whole and not self.has_a_vote


@dataclass
class Clause:
    text: str
    start: float  # seconds into the reply's sound
    end: float


@dataclass(eq=False)
class Reply:
    spoken: bool = False
    page: str = ""  # the one page that plays it, if a page asked
    label: str = ""  # which model was asked, where that was chosen
    synthetic: bool = True
    keeps_its_question: bool = False  # in the history even if it fails, as the Realtime protocol has it
    comparison: Comparison | None = None
    contender: int = 0  # its place among that comparison's
    listened: Listened | None = None
    id: str = field(default_factory=new_id)
    version: int = 0

    outcome: Outcome = "running"  # of its making, which ends before its playing does
    text: str = ""
    is_interrupted: bool = False  # while it was being made or played
    stop_reason: str = ""  # as the Realtime protocol names it
    played_text: str | None = None  # the words that were played, once a barge-in has cut it to those
    progress: Progress | None = None
    notes: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # their labels
    table: list[tuple[str, ...]] = field(default_factory=list)  # the rows that it points to
    marked: Marked | None = None
    can_be_marked: bool = False  # somebody reads whether it was helpful
    helpful: bool | None = None
    error: BoothError | None = None
    written: Written | None = None
    timings: dict[str, float] = field(default_factory=dict)
    sound: list[bytes] = field(default_factory=list, repr=False)  # a piece that was let go is empty
    task: asyncio.Task[None] | None = None
    clauses: list[Clause] = field(default_factory=list)
    _playing_until: float = 0

    @property
    def size(self) -> int:
        """Bytes of memory, without its sound."""
        texts = (
            self.text,
            self.played_text,
            self.label,
            self.error.message if self.error else None,
            *self.notes,
            *self.sources,
            *(cell for row in self.table for cell in row),
        )
        marks = _BYTES_AN_ITEM * len(self.marked.boxes) if self.marked else 0
        marks += 20 * len(self.text) if self.listened else 0  # its phrases and its score
        return _size(*texts, *(clause.text for clause in self.clauses)) + 8 * len(self.sound) + marks

    @property
    def remembered_text(self) -> str:
        """What the model is told that it said."""
        return self.text if self.played_text is None else self.played_text

    @property
    def is_active(self) -> bool:
        """Whether it is still being made, or heard for the first time."""
        return not self.is_interrupted and (self.outcome == "running" or time.monotonic() < self._playing_until)

    @property
    def seconds_made(self) -> float:
        return self.clauses[-1].end if self.clauses else 0

    @property
    def seconds_played(self) -> float:
        """An estimate, for a listener who plays each piece as soon as it can."""
        return self.seconds_made - max(0, self._playing_until - time.monotonic())

    def record(self, event: Event) -> None:
        if isinstance(event, Text | Sound | Progress):
            self.progress = event if isinstance(event, Progress) else None
        if isinstance(event, Text):
            self.text += event.delta
        elif isinstance(event, Sound):
            self._add_sound(event)
        elif isinstance(event, Note):
            self.notes.append(event.message)
        elif isinstance(event, Verdict):
            self.sources = list(dict.fromkeys(source.label for source in event.sources))
            self.table = [source.cells for source in event.sources if source.cells]
        elif isinstance(event, Written):
            self.written = event
        elif isinstance(event, Timings):
            self.timings = event.seconds

    def cut(self, seconds: float) -> None:
        """Keeps the words that were played. A voice gives no times, so a clause's words are taken as evenly spread."""
        played = []
        for clause in self.clauses:
            share = min(1, max(0, seconds - clause.start) / (clause.end - clause.start))
            words = clause.text.split()
            played += words[: round(share * len(words))]
        self.played_text = " ".join(played) if self.spoken else self.text

    async def finished(self) -> None:
        if self.task:
            await asyncio.wait([self.task])

    def _add_sound(self, sound: Sound) -> None:
        seconds = len(sound.pcm) / PCM_BYTES_PER_SECOND
        if sound.text or not self.clauses:
            start = self.clauses[-1].end if self.clauses else 0
            self.clauses.append(Clause(sound.text, start, start))
        self.clauses[-1].end += seconds
        self._playing_until = max(self._playing_until, time.monotonic()) + seconds
        if self.page:  # any other client has been sent it, and cannot ask again
            self.sound.append(sound.pcm)


Item = Question | Reply


def _size(*texts: str | None) -> int:
    return _BYTES_AN_ITEM + sum(8 + sys.getsizeof(text) for text in texts if text is not None)
