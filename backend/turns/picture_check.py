"""The part of the output guardrail for pictures: it ends a reply at a figure from nowhere, or where it loops."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from backend.events import Note, Verdict
from backend.showcase.pictures.answers import ReadPictures
from backend.text.loops import LoopDetector
from backend.text.phrasebook import phrasebook
from backend.turns.chat_turn import ChatTurn

Words = AsyncGenerator[str, None]

_SENTENCE = re.compile(r"(?s).*(?:[^\d\s][.!?]\s|\d[.!?]\s(?=\D)|\n)|.{120,}\s(?=\D)")


async def checked_against_the_picture(turn: ChatTurn, pictures: ReadPictures, words: Words) -> Words:
    """Where figures are checked, a sentence is held until it is whole. A program that asks for JSON gets what comes."""
    loops, held = LoopDetector(), ""
    checks = pictures.checks_figures and not turn.request.response_format
    async with aclosing(words):
        async for delta in words:
            if loops.feed(delta) and not turn.request.response_format:
                turn.emit(Note("The model began to repeat itself, so its reply was ended."))
                turn.written = replace(turn.written, finish_reason="stop")
                break
            held += delta
            if not checks or (sentence := _SENTENCE.match(held)):
                whole = sentence[0] if checks and sentence else held
                if checks and not pictures.has_its_figures(whole):
                    break
                yield whole
                held = held[len(whole) :]
    if turn.written.finish_reason == "length":  # the last figure may be half of one
        held = re.sub(r"\d[\d.,:/-]*$", "", held)
    if not checks or pictures.has_its_figures(held):
        yield held
        return
    turn.written = replace(turn.written, finish_reason="stop")
    turn.plan = replace(turn.plan, verdict=Verdict("declined", declined=True))
    yield phrasebook(turn.language).sentences["unreadable"]
