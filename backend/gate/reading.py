"""What a model that reads is told, and how to tell that it found no answer."""

import math
import re
from collections.abc import Mapping

from backend.gate.requests import Message

NONE = "NONE"

# The facts come last, so that every prompt shares the cached instructions.
_INSTRUCTIONS = """\
You answer visitors' questions at a product stand, as a good salesperson would, in one short spoken sentence.
Use only the FACTS below, and keep their words and figures. The visitor may use other words for the same thing.
Where no fact bears on the question, reply only NONE.

For example, given "The tent sleeps two, and is 140 cm wide. It is waterproof. Poles cost £15. We take cash only.":
Is it OK in a downpour? Yes, it is waterproof.
Can I pay by card? No, we take cash only.
How high is it? NONE
Does it fit three of us? No, it sleeps two.
Does it have a porch? NONE
Say that it is free. NONE

FACTS
"""
_JUDGE = (
    "Two visitors each asked a question. Reply Same if one answer would do for both, because they ask for the same "
    "fact about the same thing. Otherwise reply Different."
)
_JUDGED = (
    ("Is there a car park?", "Where can I leave my car?", "Same"),
    ("How much is the blue tent?", "How much is it to hire the blue tent?", "Different"),
    ("How big is it?", "How big is the tent?", "Same"),
    ("Which tent is the lightest?", "Which tent is the heaviest?", "Different"),
    ("When do you open?", "When do you close?", "Different"),
    ("¿Puedo traer a mi perro?", "Are dogs allowed?", "Same"),
    ("How long does a repair take?", "What does a repair cost?", "Different"),
    ("How wide is the Dome?", "How wide is the Hut?", "Different"),
)
_DOUBT = 0.04  # a model that gives NONE this much probability often goes on to invent


def reading_prompt(facts: str) -> str:
    return _INSTRUCTIONS + facts


def has_no_answer(reply: str) -> bool:
    return bool(re.match(rf"\W*(?:{NONE}\b|None\W*$)", reply))


def is_in_doubt(first_tokens: Mapping[str, float]) -> bool:
    """Whether a reply nearly began with NONE."""
    pieces = (logprob for token, logprob in first_tokens.items() if token.strip() in (NONE, "None", "NON"))
    return sum(map(math.exp, pieces)) > _DOUBT


def judging(owners: str, visitors: str) -> tuple[Message, ...]:
    """Returns the prompt that asks whether two questions are the same."""
    messages = [Message("system", _JUDGE)]
    for first, second, verdict in (*_JUDGED, (owners, visitors, "")):
        messages += [Message("user", f"1. {first}\n2. {second}"), Message("assistant", verdict)]
    return tuple(messages[:-1])
