"""Whether a question leans on the one before it. This is English grammar, so a few words decide it."""

import re

_OPENING = re.compile(r"(?i)\W*(?:(?:ok(?:ay)?|so|well)\W+)?(?:and|or|what about|how about|same for)\b")
_VERB = re.compile(r"(?i)\b(?:is|are|was|do|does|did|can|could|will|would|has|have|should|tell)\b|'s\b")
_PRONOUN = re.compile(r"(?i)\b(?:it|its|that|this|they|them|those|one|ones)\b")
_ANOTHER = re.compile(
    r"(?i)\b(?:ones?|others?|models?|versions?|sizes?|plans?|rest|(?:bigg|larg|small|cheap|dear|light|heavi)e(?:r|st))\b"
)
_ONLY_A_NOUN = re.compile(r"(?i)\W*(?:the|for|in|with)\b")


def is_elliptical(question: str) -> bool:
    """Such as "And the big one?", which has no verb of its own."""
    return bool(_OPENING.match(question) or _ONLY_A_NOUN.match(question)) and not _VERB.search(question)


def refers_back(question: str) -> bool:
    return bool(_PRONOUN.search(question))


def means_another_row(question: str) -> bool:
    return bool(_ANOTHER.search(question))
