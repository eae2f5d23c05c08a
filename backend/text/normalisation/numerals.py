"""Rules for Roman numerals, which only their context tells apart from words and initials."""

from backend.text.normalisation.numbers import Match, cardinal, ordinal, rule

_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100}
_NUMERAL = r"(?=[IVXLC])(C?(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3}))(?=\b|s\b)"
_COUNTED = (
    "(?i:chapter|part|act|scene|volume|vol\\.|book|section|article|phase|stage|type|class|level|grade|episode|title|"
    "appendix|table|figure|tier|mark|series|round|war|bowl|psalm|canto|unit|division|category|schedule)"
)
_RULERS = (
    "Henry|Edward|George|William|Richard|Charles|James|Elizabeth|Mary|Louis|Philip|Philippe|Felipe|Napoleon|Frederick|"
    "Peter|Catherine|Nicholas|Alexander|Ivan|John|Paul|Pius|Benedict|Leo|Gregory|Clement|Innocent|Urban|Ramesses|Ramses|"
    "Thutmose|Cleopatra|Ferdinand|Francis|Wilhelm|Gustav|Gustaf|Christian|Alfonso|Darius|Constantine|Ludwig|Otto|Harald"
)
_TITLE = "(?:King|Queen|Pope|Emperor|Empress|Tsar|Czar|Pharaoh|Prince|Sultan|Kaiser) [A-Z][a-z]+"
# Exclude the pronoun and initials, as in "The book I read" and "Henry V. Smith".
_SELDOM_BEFORE_THE_PRONOUN = "War|Act|Part|Chapter|Volume|Phase|Type|Elizabeth|Charles|James"
_IS_NO_WORD = rf"(?!(?<=\bI)(?:['’]|(?<!(?:{_SELDOM_BEFORE_THE_PRONOUN}) I) (?!(?:was|is|of|and|in)\b)[a-z]))"


def _value(numeral: str) -> int:
    values = [_VALUES[letter] for letter in numeral]
    return sum(-value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True))


def _counted(found: Match) -> str:
    return cardinal(_value(found[1])).title() if found[1] and found[1] not in ("C", "L", "X") else found[0]


def _ruler(found: Match) -> str:
    return f"the {ordinal(_value(found[1])).title()}" if found[1] and not set(found[1]) & set("CL") else found[0]


RULES = (
    rule(
        rf"(?<=\b(?:{_RULERS}|{_TITLE}) ){_NUMERAL}{_IS_NO_WORD}"
        r"(?!(?<= [IVX])\. [A-Z][a-z]+\b(?<!He|She|The|His|Her|It))",
        _ruler,
    ),
    rule(rf"(?<=\b{_COUNTED} ){_NUMERAL}(?<!\b[a-z]+ I){_IS_NO_WORD}", _counted),
    rule(rf"(?<=\b[A-Z][a-z]+ )(?=[IVX]{{2,}}\b)(?!(?:XXX?|IV)\b){_NUMERAL}", _counted),  # "Rocky II"
    rule(r"\bWW ?(II|I|1|2)\b", lambda m: f"World War {'One' if m[1] in ('I', '1') else 'Two'}"),
)
