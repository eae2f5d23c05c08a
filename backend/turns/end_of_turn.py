"""Judges what a pause in the visitor's speech means, from their tone and their words. docs/accuracy.md measures it."""

import asyncio
from typing import Literal

from backend.errors import BoothError
from backend.events import Heard
from backend.media.audio import Samples
from backend.text.turn_cues import is_a_backchannel, is_unfinished
from backend.turns.smart_turn import smart_turn

Meaning = Literal["finished", "unsure", "unfinished", "backchannel", "noise"]

_SURE_OF_A_QUESTION, _SURE = 0.5, 0.9  # Smart Turn's chance of the end
_FEWEST_WORDS = 3


async def meaning_of(samples: Samples | None, transcribing: asyncio.Future[Heard] | None) -> Meaning:
    """With no `samples`, the tone is not judged."""
    chance = await smart_turn.chance_of_the_end(samples) if samples is not None else 0
    try:
        heard = await asyncio.shield(transcribing) if transcribing else Heard("", None)
    except BoothError as error:  # the turn says why
        return "noise" if error.code == "no_speech" else "unsure"
    if is_a_backchannel(heard.text):
        return "backchannel"
    if is_unfinished(heard.text, heard.language):
        return "unfinished"
    if len(heard.text.split()) < _FEWEST_WORDS and not heard.text.endswith("?"):  # "Hello." leads into a question
        return "unsure"
    return "finished" if chance > (_SURE_OF_A_QUESTION if heard.text.endswith("?") else _SURE) else "unsure"
