"""Rules for arithmetic, and the LaTeX in which models write it. Backslashes were already stripped with Markdown."""

import regex

from backend.text.normalisation.numbers import NUMBER, START, Match, cardinal, ordinal, rule

_BRACED = r"\{([^{}]*)\}"
_COMMANDS = {"cdot": "×", "div": "÷", "leq": "≤", "geq": "≥", "neq": "≠", "infty": "infinity"}
_SIGNS = {
    **{"+": "plus", "-": "minus", "−": "minus", "–": "minus", "×": "times", "x": "times", "÷": "divided by"},
    **{"/": "divided by", "=": "equals", "==": "equals", "≠": "is not equal to", "!=": "is not equal to"},
    **{"<": "is less than", ">": "is greater than", "≈": "is about", "±": "plus or minus", "→": "to", "->": "to"},
    **dict.fromkeys(("≤", "<="), "is less than or equal to"),
    **dict.fromkeys(("≥", ">="), "is greater than or equal to"),
}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_FRACTIONS = {"½": "12", "⅓": "13", "⅔": "23", "¼": "14", "¾": "34", "⅛": "18"}  # the numerator, then the denominator
_MEASURE = r"(?:cup|inch|teaspoon|tablespoon|tsp|tbsp|pound|mile|litre|liter)"
_TERM_ENDS = r"(?:\d|[)%]|(?<![A-Za-z'’])[A-Za-z]|\b(?:squared|cubed|pi))"
_TERM_STARTS = r"(?:[\d($€£√]|minus \d|(?![aAI] [a-z]{2})[A-Za-z](?![A-Za-z'’])|pi\b|the square root)"
_IN_AN_EQUATION = r"(?:(?=[^,;]{1,40} equals )|(?<=\d equals [^,;]{1,40}))"
_IN_DOLLARS = r"(?<![\w$])\$\$?((?=[^$]*[-+=^<>{]|[A-Za-z]\$| ?[a-z]+\$)[^$]{1,200}(?<! ))\$\$?(?!\d)"


def _power(found: Match) -> str:
    """Spell out an exponent. 2 is "squared"; 3 is "cubed", except after a digit; the rest are "to the power of"."""
    base, exponent = found[1], found[2].translate(_SUPERSCRIPTS).strip("^{}()")
    if exponent == "2" or (exponent == "3" and not base.isdigit()):
        return f"{base} {'squared' if exponent == '2' else 'cubed'} "
    return f"{base} to the power of {regex.sub('^-', 'minus ', exponent)} "


def _fraction(whole: str | None, numerator: str, denominator: str) -> str:
    over, under = int(numerator), int(denominator)
    name = {2: "half", 4: "quarter"}.get(under) or ordinal(under)
    return f"{cardinal(whole) + ' and ' if whole else ''}{cardinal(over)} {name}{'s' * (over > 1)}"


def _sign(found: Match) -> str:
    return f" {_SIGNS[found[0].strip()]} "


def _numbers_of_a_sum(found: Match) -> str:
    return f"{cardinal(found[0])} "


_SPOKEN_SIGN = "|".join(
    {*_SIGNS.values(), "over", "to the power of", "squared", "cubed", "root of"} - {"to", "is about"}
)

MARKUP = (
    rule(_IN_DOLLARS, r" \1 "),
    rule(r"\$\$", " "),
    # The innermost go first, and two levels are as deep as anyone can follow by ear.
    *[
        rule(r"\^\{([^{}]*)\}", r"^(\1)"),
        rule(rf"\bsqrt ?{_BRACED}", r" the square root of \1 "),
        rule(rf"\b[dt]?frac ?{_BRACED} ?{_BRACED}", r" \1 over \2 "),
    ]
    * 2,
    rule(r"[{}]", " "),
    rule(r" {2,}", " "),
    rule(rf"\b(cdot|leq|geq|neq|infty|(?<={_TERM_ENDS} )div)(?![a-z])", lambda m: _COMMANDS[m[1]]),
)
RULES = (
    rule(rf"(?:(\d{{1,3}}) ?)?([{''.join(_FRACTIONS)}])", lambda m: f" {_fraction(m[1], *_FRACTIONS[m[2]])} "),
    rule(r"([\w)])([⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+|\^(?:\([^()]*\)|-?\d+(?:\.\d+)?|[a-z]))", _power),
    rule(r"√ ?", " the square root of "),
    rule(r" {2,}", " "),
    # Without a measure after it, "4/5" may be a date or a score, and a voice reads it as it is written.
    rule(rf"{START}(?:(\d{{1,3}}) )?([1-7])/([2-8])(?= {_MEASURE})", lambda m: _fraction(*m.groups())),
    rule(r"(?<=\b\d+)[x×](?= (?:the|as|more|less|[a-z]+er)\b)", " times"),
    rule(rf"(?<={_TERM_ENDS}) ?(?:<=|>=|==|!=|->|[+−×÷=≠<>≈±≤≥→]) ?(?={_TERM_STARTS})", _sign),
    # These are a minus, a division and a product only in an equation.
    rule(rf"(?<={_TERM_ENDS}){_IN_AN_EQUATION}(?: [-–/x] |(?<=\d)[-/x](?=\d))(?={_TERM_STARTS})", _sign),
    rule(r"(?<=\d) - (?=\d)", " dash "),  # a voice would drop it
    rule(r"(?<=\w) ?[=≠≈±≤≥×÷] ?(?=\w)|(?<=\w) [+→] (?=\w)", _sign),
    rule(r"(?<!\w)([<>]) ?(?=[$€£]?\d)", lambda m: "less than " if m[1] == "<" else "more than "),
    rule(r" {2,}", " "),
    rule(
        rf"{START}(?<![$€£]){NUMBER}(?=[a-z]? (?:{_SPOKEN_SIGN})\b)"
        rf"|(?<=\b(?:{_SPOKEN_SIGN}) ){NUMBER}(?![\d%]|[.,]\d|\w\w)",
        _numbers_of_a_sum,
    ),
    rule(r" +(?=[.,;:!?)](?: |$))", ""),
)
