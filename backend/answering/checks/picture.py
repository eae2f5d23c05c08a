"""The check of a small model that sees: its reply ends at a figure that is not in the picture, or where it loops."""

import re
from collections.abc import Awaitable, Callable
from decimal import Decimal

from backend.answering.answer import Answer, Checked, Draft
from backend.answering.pictures.text import ShownText
from backend.text.figures import figures_in, known_figures
from backend.text.loops import LoopDetector

_SENTENCE = re.compile(r"(?s).*(?:[^\d\s][.!?]\s|\d[.!?]\s(?=\D)|\n)|.{120,}\s(?=\D)")
_CHARACTERS_OF_A_DOCUMENT = 100
_COUNTS = {(Decimal(count),) for count in range(21)}  # of things that are seen


async def within_the_picture(shown: ShownText, instead: Callable[[str], Awaitable[Answer]], draft: Draft) -> Checked:
    """Where figures are checked, a sentence is held until it is whole. `instead` is given the one that fails."""
    is_a_scene = shown.wanted == "scene"
    checks = len(shown.text) > _CHARACTERS_OF_A_DOCUMENT if is_a_scene else shown.wanted != "other"
    # Asked about a thing that the text names, the model may pick any figure on the page, so its lines are quoted.
    sources = "" if is_a_scene and shown.names_what_is_asked else shown.text

    def is_founded(text: str) -> bool:
        return not checks or figures_in(text) - known_figures(sources, text) <= (_COUNTS if is_a_scene else set())

    loops, held = LoopDetector(), ""
    async for delta in draft.words:
        if loops.feed(delta):
            draft.notes.append("The model began to repeat itself, so its reply was ended.")
            break
        held += delta
        sentence = _SENTENCE.match(held) if checks else None
        if whole := sentence[0] if sentence else "" if checks else held:
            if not is_founded(whole):
                break
            yield whole
            held = held[len(whole) :]
    if draft.written.finish_reason == "length":  # the last figure may be half of one
        held = re.sub(r"\d[\d.,:/-]*$", "", held)
    yield held if is_founded(held) else await instead(held)
