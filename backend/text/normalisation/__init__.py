"""Text normalisation for English: writes out what a voice would misread or drop.

A plain number or price stays in digits, which every voice reads. docs/voices.md says why no library does this.
"""

from backend.text.normalisation import codes, dates, formulas, numerals, quantities

# The strictest patterns go first: a date, a telephone number and a range all look like subtractions.
_RULES = (
    *quantities.EUROPEAN,
    *dates.RULES,
    *codes.RULES,
    *numerals.RULES,
    *formulas.MARKUP,
    *quantities.RULES,
    *formulas.RULES,
)


def as_spoken(clause: str) -> str:
    for pattern, replacement in _RULES:
        clause = pattern.sub(replacement, clause)
    return " ".join(clause.split())
