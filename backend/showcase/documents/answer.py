"""An answer from the documents: the passages that it is made of, and how much of it is said at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backend.showcase.documents.passages import Passage

Turns = Sequence[tuple[str, str]]  # earlier questions, each with its answer

WORDS_AT_A_TIME = 80


@dataclass(frozen=True)
class Match:
    passages: tuple[Passage, ...] = ()  # the whole answer; none where the documents do not cover the question
    further: tuple[Passage, ...] = ()  # what "Tell me more" goes on with
    is_strong: bool = False  # they answer it squarely
    is_close: bool = False  # to being declined
    runner_up: Passage | None = None  # the best passage that is not in the answer


def first_part(passages: Sequence[Passage]) -> tuple[Passage, ...]:
    """Returns as many as make about 80 words. A last few words are not kept back."""
    lengths = [len(worded(passages[:count]).split()) for count in range(1, min(len(passages), WORDS_AT_A_TIME) + 1)]
    if len(lengths) == len(passages) and max(lengths, default=0) <= 1.2 * WORDS_AT_A_TIME:
        return tuple(passages)
    return tuple(passages[: 1 + min(range(len(lengths)), key=lambda at: abs(lengths[at] - WORDS_AT_A_TIME))])


def worded(passages: Sequence[Passage]) -> str:
    def parts() -> Iterator[str]:
        lead = ""
        for passage in passages:
            yield passage.own if passage.lead in lead else passage.text
            lead = passage.lead if passage.lead not in lead else lead

    return " ".join(parts())
