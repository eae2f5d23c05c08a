"""Tells the kinds of question apart by their English words: a follow-up, or one that a single fact answers."""

import re

_OPENING = re.compile(r"(?i)\W*(?:(?:ok(?:ay)?|so|well)\W+)?(?:and|or|what about|how about|same for)\b")
_VERB = re.compile(r"(?i)\b(?:is|are|was|do|does|did|can|could|will|would|has|have|should|tell)\b|'s\b")
_PRONOUN = re.compile(r"(?i)\b(?:it|its|that|this|they|them|those|one|ones)\b")
_ONLY_A_NOUN = re.compile(r"(?i)\W*(?:the|for|in|with|on)\b")
_WANTS_A_FACT = re.compile(
    r"(?i)\W*(?:and |so )?(?:how (?!do|does|to|can|could|should|is|are|would|will|i\b)|when|who|"
    r"what(?:'?s| is| are) (?:the|its|your) (?!differen|steps|procedure|best way|way|purpose|use|meaning|function)|"
    r"(?:is|are|does|do|will|has)\b)|.*\b(?:cost|price|weigh)"
)


def is_elliptical(question: str) -> bool:
    """Whether a question is a fragment with no verb of its own, such as "And the big one?"."""
    return bool(_OPENING.match(question) or _ONLY_A_NOUN.match(question)) and not _VERB.search(question)


def follows_up(question: str) -> bool:
    return is_elliptical(question) or bool(_PRONOUN.search(question))


def with_a_subject(question: str, name: str) -> str:
    return re.sub(r"(?i)\bit\b|\b(?:that|this)(?: one)?(?=\W*$)", lambda _: f"the {name}", question, count=1)


def wants_a_fact(question: str) -> bool:
    """Whether one sentence can answer it, where "How do I…?" wants steps and "What is…?" a paragraph."""
    return bool(_WANTS_A_FACT.match(question))


def is_a_question(sentence: str) -> bool:
    return sentence.rstrip().endswith("?") or bool(
        re.match(r"(?i)\W*(?:wh\w+|how|is|are|do|does|can|will)\b", sentence)
    )
