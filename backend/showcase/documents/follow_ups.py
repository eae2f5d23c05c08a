"""Detects follow-up questions, which depend on an earlier one, with word patterns for English."""

import re
from collections.abc import Sequence

_OPENING = re.compile(r"(?i)\W*(?:(?:ok(?:ay)?|so|well)\W+)?(?:and|or|what about|how about|same for)\b")
_VERB = re.compile(r"(?i)\b(?:is|are|was|do|does|did|can|could|will|would|has|have|should|tell)\b|'s\b")
_PRONOUN = re.compile(r"(?i)\b(?:it|its|that|this|they|them|those|one|ones)\b")
_ANOTHER = re.compile(
    r"(?i)\b(?:ones?|others?|models?|versions?|sizes?|plans?|rest|(?:bigg|larg|small|cheap|dear|light|heavi)e(?:r|st))\b"
)
_ONLY_A_NOUN = re.compile(r"(?i)\W*(?:the|for|in|with)\b")


def is_elliptical(question: str) -> bool:
    """Whether a question is a fragment with no verb of its own, such as "And the big one?"."""
    return bool(_OPENING.match(question) or _ONLY_A_NOUN.match(question)) and not _VERB.search(question)


def refers_back(question: str) -> bool:
    return bool(_PRONOUN.search(question))


def context_of(question: str, turns: Sequence[tuple[str, str]]) -> str:
    """Return the earlier words that a follow-up depends on, from the answered questions and their answers.

    "How heavy is it?" passes its subject on. "And the big one?" changes it, and only its answer says to what.
    """
    if not turns:
        return ""
    naming = [turn for turn in turns if is_elliptical(turn[0]) or not refers_back(turn[0])]
    subject, answer = (naming or turns)[-1]
    topic = turns[-1][0] if is_elliptical(question) and turns[-1][0] != subject else ""
    return " ".join(filter(None, [subject, answer if is_elliptical(subject) else "", topic]))


def with_subject(question: str, name: str) -> str:
    return _PRONOUN.sub(lambda _: f"the {name}", question, count=1)


def means_another_row(question: str) -> bool:
    return bool(_ANOTHER.search(question))
