"""Prompt lookup: guesses a reply's next tokens from where its last ones stood before. One step checks them all."""

import numpy as np

_LONGEST_MATCH = 3
_TOKENS_A_MATCHED_TOKEN = 2  # a row costs a twentieth of a step, and a longer match is a likelier guess


def draft(token_ids: list[int], most: int) -> list[int]:
    """Returns what followed the latest of the longest earlier matches of the last tokens."""
    tokens, matched = np.array(token_ids), 0
    ends = np.arange(1, len(tokens))  # each place that a guess could start from
    while matched < min(_LONGEST_MATCH, len(tokens)):
        longer = ends[(ends > matched) & (tokens[ends - 1 - matched] == tokens[-1 - matched])]
        if not len(longer):
            break
        ends, matched = longer, matched + 1
    return token_ids[ends[-1] :][: min(most, _TOKENS_A_MATCHED_TOKEN * matched)] if matched else []
