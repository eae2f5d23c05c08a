"""The grounding check: whether a model's answer is supported by the passages that it was given."""

import itertools
import re

_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty"
).split()
_AS_DIGITS = {word: str(value) for value, word in enumerate(_NUMBER_WORDS)}
_OTHER_FIGURES = (
    "thirty forty fifty sixty seventy eighty ninety hundred thousand million billion half quarter dozen double twice "
    "several couple"
).split()
_UNITS = {"$": "dollar", "€": "euro", "£": "pound", "%": "percent"}
_COMMON_UNITS = "second minute hour day week month year kg km cm mm mile litre liter degree watt".split()
_TOKEN = re.compile(r"\d+(?:[.,:]\d+)*(?![^\W\d])|[$€£%]|\w+(?:['’]t)?")
_DENIAL = re.compile(r"(?i)\b(?:no|not|never|without|cannot|only)\b|n['’]t\b")
_WANTS_YES_OR_NO = re.compile(
    r"(?i)(?:^|[.,!?] )(?:is|are|am|was|do|does|did|can|could|may|must|will|would|should|has|have)(?:n['’]?t)?\b"
)
_PLAIN_OPENINGS = frozenset(
    "a an the it its this that these those they there we you your our i to for in on at with if when after before "
    "yes no and but so all each every use do don't please simply just as by from".split()
)
_MIN_SHARED_WORDS = 0.6  # of an answer's longer words, which must come from the passages or the question


def is_grounded(answer: str, passages: str, question: str, answers_it_squarely: bool) -> bool:
    """Whether an answer is grounded. Figures and names must be in the passages: a visitor can put any in a question."""
    known, tokens = {_plain(token) for token in _TOKEN.findall(passages)}, _TOKEN.findall(answer)
    if not tokens or not _amounts(answer, passages) <= _amounts(passages, passages):
        return False
    for token in tokens:
        is_figure = re.search(r"\d", _plain(token)) or _plain(token) in _OTHER_FIGURES or token in _UNITS
        is_name = not token.islower() and token.lower() not in _PLAIN_OPENINGS
        if (is_figure or is_name) and _plain(token) not in known:
            return False
    if not _has_the_figures_asked_for(answer, passages, question):
        return False
    if bool(_DENIAL.search(answer)) != bool(_DENIAL.search(passages)):
        return False
    if tokens[0].lower() in ("yes", "no") and not (answers_it_squarely and f"? {tokens[0]}" in passages):
        return False
    # A small model agrees with what it is asked, so the question's own words could turn a passage into any claim.
    is_free = answers_it_squarely and not _WANTS_YES_OR_NO.search(question)
    stems = {_plain(word)[:5] for word in re.findall(r"\w+", f"{passages} {question * is_free}".lower())}
    longer = [_plain(token)[:5] for token in tokens if len(token) > 3 and token.isalpha()]
    return sum(stem in stems for stem in longer) >= (_MIN_SHARED_WORDS if is_free else 1) * len(longer)


def _has_the_figures_asked_for(answer: str, passages: str, question: str) -> bool:
    """Whether the answer has the figure for a label in the question: of "Starter 5, Team 50", the 5 for Starter."""
    given, asked = {_plain(token) for token in _TOKEN.findall(answer)}, set(re.findall(r"\w+", question.lower()))
    cells = re.findall(r"[:,] (\w+) [$€£]?(\d+(?:[.,]\d+)*)", passages)
    wanted = {_plain(figure) for label, figure in cells if label.lower() in asked}
    return not wanted or bool(wanted & given)


def _amounts(text: str, passages: str) -> set[tuple[str, str]]:
    """Return the (figure, unit) pairs of a text, so that "3 litres" does not pass for "3 years"."""

    def pairs(words: str) -> set[tuple[str, str]]:
        words = re.sub(rf"(?i)\ban? (?=(?:{'|'.join(_COMMON_UNITS)})\b)", "1 ", words)
        tokens = _TOKEN.findall(re.sub(r"([$€£])\s?(\d+(?:[.,]\d+)*)", r"\2 \1", words))
        plain = [_plain(token) for token in tokens]
        return {(figure, unit) for figure, unit in itertools.pairwise(plain) if figure[0].isdigit()}

    units = {unit for _, unit in pairs(passages)} - _PLAIN_OPENINGS | {*_UNITS.values(), *_COMMON_UNITS}
    return {(figure, unit) for figure, unit in pairs(text) if unit in units}


def _plain(token: str) -> str:
    token = re.sub(r",(?=\d{3})", "", token.lower())
    return _AS_DIGITS.get(token) or _UNITS.get(token) or (token.removesuffix("s") if len(token) > 3 else token)
