"""Answers from the documents with no model: it says the passage or the row as it stands, and works nothing out."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from backend.answering import itself
from backend.answering.answer import Answer
from backend.answering.intents import SMALL_TALK
from backend.answering.owners import wants_the_pitch
from backend.answering.question import Question
from backend.documents.follow_ups import is_a_question
from backend.documents.passages import Passage, worded
from backend.documents.search import WORDS_AT_A_TIME, Library, Match

_MAX_QUESTIONS = 3  # in one message, that are each searched for


async def answer(question: Question, library: Library, only_if_sure: bool = False) -> Answer:
    matches = await _search_each(question, library)
    found = [each for each in matches if each.passages and (each.is_strong or not only_if_sure)]
    runner_up = next((each.runner_up for each in matches if each.runner_up), None)
    if not found:
        return replace(itself.decline(question), runner_up=runner_up)
    if in_doubt := [passage for each in found for passage in each.passages if passage.is_in_doubt]:
        rows = question.facts.current(library.lookup.tables.shown_with(in_doubt))
        return replace(
            question.own("in_a_table"), by="documents", sources=tuple(each for each in rows if each.document)
        )
    parts = [first_part(each.passages) for each in found]
    unsaid = [passage for each, part in zip(found, parts, strict=True) for passage in each.passages[len(part) :]]
    ending = "more" if unsaid else "not_the_rest" if len(found) < len(matches) else ""
    said = tuple(dict.fromkeys(passage for part in parts for passage in part))
    rest = unsaid or [passage for each in found for passage in each.further]
    quoted = quote(question, said, tuple(rest), ending)
    return replace(quoted, is_close=any(each.is_close for each in found), runner_up=runner_up)


def more(question: Question, last: Answer) -> Answer:
    """Goes on with what is left of an answer, or else with what follows it in its section."""
    rest = last.rest
    part = first_part(
        rest
        if last.is_unfinished
        else list(takewhile(lambda each: each.section == rest[0].section, rest[:WORDS_AT_A_TIME]))
    )
    return quote(question, part, rest[len(part) :], "more" if last.is_unfinished and len(part) < len(rest) else "")


def first_part(passages: Sequence[Passage]) -> tuple[Passage, ...]:
    """Returns as many as make about 80 words. A last few words are not kept back."""
    lengths = []
    for count in range(1, len(passages) + 1):
        lengths.append(len(worded(passages[:count]).split()))
        if lengths[-1] > 1.2 * WORDS_AT_A_TIME:
            return tuple(passages[: 1 + min(range(count), key=lambda at: abs(lengths[at] - WORDS_AT_A_TIME))])
    return tuple(passages)


def quote(
    question: Question, passages: tuple[Passage, ...], rest: tuple[Passage, ...] = (), ending: str = ""
) -> Answer:
    passages = question.facts.current(passages)
    closing = f" {question.own(ending).text}" if ending else ""
    return Answer(
        worded(passages) + closing,
        "documents",
        tuple(each for each in passages if each.document),
        rest,
        is_unfinished=ending == "more",
        own=(ending,) if ending else (),
        own_lengths=(0, len(closing)),
    )


async def _search_each(question: Question, library: Library) -> list[Match]:
    """Searches for each question of a message. A later one can lean on the answer to an earlier one."""
    asked = [each for each in question.sentences if each.intent not in SMALL_TALK]
    texts = [each.text for each in asked if each.intent != "remark" and is_a_question(each.text)]
    if not 1 < len(texts) <= _MAX_QUESTIONS:
        texts = [question.words] if asked else []
    matches, last_said = [], question.history.last_sources
    for text in texts:
        is_general = await asyncio.to_thread(wants_the_pitch, text, question)
        matches.append(
            match := library.opening() if is_general else await library.search(text, last_said, question.language)
        )
        last_said = match.passages[:_MAX_QUESTIONS] or last_said
    return matches
