"""An answer, which says who gave it and from what, and the plan for a model to go on from it."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from backend.documents.passages import Passage
from backend.events import AnsweredBy, Marks, Source, Verdict, Written
from backend.gate.requests import ChatRequest


@dataclass(frozen=True)
class Answer:
    text: str = ""
    by: AnsweredBy = "model"
    sources: tuple[Passage, ...] = ()
    rest: tuple[Passage, ...] = ()  # what "Go on" gives
    is_unfinished: bool = False  # it offered that rest
    own: tuple[str, ...] = ()  # the keys of the booth's own sentences in it
    own_lengths: tuple[int, int] = (0, 0)  # how many characters of those open it, and how many close it
    declined: bool = False  # the visitor got no answer, even if the booth said why
    is_close: bool = False  # the documents only just answered it
    runner_up: Passage | None = None
    marks: tuple[Marks, ...] = ()
    is_silent: bool = False  # shown and not spoken
    facts_version: int = 0  # of the showcase that it came from

    @classmethod
    def of_the_booth(cls, text: str, *keys: str) -> "Answer":
        is_a_decline = keys == ("decline",)
        return cls(
            text, "declined" if is_a_decline else "booth", own=keys, own_lengths=(len(text), 0), declined=is_a_decline
        )

    def then(self, later: "Answer") -> "Answer":
        """Joins two parts of one reply. The owner's answer names the whole, and otherwise the later part does."""
        if not self.text:
            return later
        text = f"{self.text} {later.text}".strip()
        opening = len(self.text) + 1 + later.own_lengths[0] if self._is_all_own else self.own_lengths[0]
        closing = len(later.text) if later._is_all_own and not self._is_all_own else later.own_lengths[1]
        is_the_owners = self.by == "faq" and later.by != "model"
        return replace(
            later,
            text=text,
            by="faq" if is_the_owners else later.by,
            declined=later.declined and not is_the_owners,
            sources=self.sources + later.sources,
            own=self.own + later.own,
            own_lengths=(min(opening, len(text)), closing),
        )

    def without_own_words(self, text: str) -> str:
        """Returns `text` without the booth's own sentences. It is passed in, because a record keeps no text."""
        return text[self.own_lengths[0] : len(text) - self.own_lengths[1]].strip()

    @property
    def verdict(self) -> Verdict:
        runner_up = _source(self.runner_up) if self.runner_up else None
        return Verdict(self.by, tuple(map(_source, self.sources)), self.declined, self.is_close, runner_up)

    @property
    def _is_all_own(self) -> bool:
        return bool(self.text) and self.own_lengths[0] >= len(self.text)


@dataclass
class Draft:
    """A model's reply as it is written. Its other fields are filled in as the engine tells them."""

    words: AsyncGenerator[str, None] = field(init=False)
    first_tokens: dict[str, float] = field(default_factory=dict)  # the likeliest, with their log-probabilities
    notes: list[str] = field(default_factory=list)  # a check's, for the visitor
    written: Written = Written("showcase", "stop")  # noqa: RUF009 (it is frozen)


# The text that may go out, and perhaps a last part, whose fields then describe the reply.
Checked = AsyncGenerator[str | Answer, None]


async def unchecked(draft: Draft) -> Checked:
    async for delta in draft.words:
        yield delta


async def chained(first: Callable[[Draft], Checked], second: Callable[[Draft], Checked], draft: Draft) -> Checked:
    """Runs a second check on the text that the first passes. If both end the reply, the first one's ending is used."""
    endings: list[Answer] = []

    async def passed() -> AsyncGenerator[str, None]:
        async for part in first(draft):
            if isinstance(part, Answer):
                endings.append(part)
            else:
                yield part

    inner = Draft()
    inner.words = passed()
    async with aclosing(inner.words):
        async for part in second(inner):
            yield part
    for ending in endings:
        yield ending


@dataclass(frozen=True)
class Plan:
    answer: Answer = Answer()
    request: ChatRequest | None = None  # for a model, whose words follow the answer's
    check: Callable[[Draft], Checked] = unchecked
    in_full: str = ""  # the question, if it is a follow-up, worded to stand alone


def _source(passage: Passage) -> Source:
    cells = (passage.name, *(value for _, value in passage.cells)) if passage.is_in_doubt else ()
    return Source(passage.document, passage.section, passage.page, passage.text, cells)
