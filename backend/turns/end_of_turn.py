"""Judges what a pause in the visitor's speech means, from their tone and their words. docs/accuracy.md measures it."""

import asyncio
from typing import Literal

from backend.errors import BoothError
from backend.events import Heard
from backend.helper.smart_turn import smart_turn
from backend.media.audio import Samples
from backend.text.turn_cues import is_a_backchannel, is_asked, is_unfinished, may_be_a_whole_question

Meaning = Literal["finished", "unsure", "dangling", "unfinished", "backchannel", "noise"]

_SURE = 0.9  # Smart Turn's chance of the end
_FEWEST_WORDS = 3


async def meaning_of(transcribing: asyncio.Future[Heard] | None, samples: Samples | None) -> Meaning:
    """With no `samples`, only the words are judged."""
    try:
        heard = await asyncio.shield(transcribing) if transcribing else Heard("", None)
    except BoothError as error:  # the turn says why
        return "noise" if error.code == "no_speech" else "unsure"
    if is_a_backchannel(heard.text):
        return "backchannel"
    if is_unfinished(heard.text, heard.language):
        # A listener ends "What is the capital of" with a question mark, as it does "What is it made of".
        return "dangling" if may_be_a_whole_question(heard.text, heard.language) else "unfinished"
    if is_asked(heard.text):  # of these, Smart Turn doubts as many whole ones as halves
        return "finished"
    is_an_opening = 0 < len(heard.text.split()) < _FEWEST_WORDS and heard.text.isascii()  # "Hello."
    is_finished = samples is not None and not is_an_opening and await smart_turn.chance_of_the_end(samples) > _SURE
    return "finished" if is_finished else "unsure"
