"""Rules for numbers that are not amounts, such as telephone numbers and codes, and for keys, files and flags."""

import regex

from backend.text.normalisation.numbers import END, START, Match, cardinal, digits, rule

_OF_A_CODE = (
    r"(?i:code|pin|otp|passcode|password|zip|postcode|call|dial|ring|phone|telephone|tel|extension|ext|serial|id|"
    r"reference|ref|flight|(?:order|account|tracking|booking|ticket|confirmation|invoice|phone|serial|card|room|your) "
    r"(?:number|no))"
)
_VERBS = "has|was|does|opens|works|expires|ships|arrives|leaves"
_NOT_A_COUNT = rf"(?! (?:people|percent|(?!{_VERBS})[a-z]+[^s\W]s)\b| ?%)"  # "They call 300 shops"
_KEYS = {"ctrl": "Control", "cmd": "Command", "esc": "Escape", "del": "Delete", "fn": "Function"}
_KEY = r"(?i:ctrl|cmd|alt|shift|win|fn|option|control|command)"
_ENDINGS = (
    "ya?ml|json|toml|txt|md|py|js|ts|html?|css|csv|pdf|docx?|xlsx?|png|jpe?g|wav|mp[34]|zip|exe|sh|cfg|ini|xml|log"
)


def _in_groups(found: Match) -> str:
    return "plus " * found[0].startswith("+") + ", ".join(map(digits, regex.findall(r"\d+", found[0])))


def _keys(found: Match) -> str:
    return " ".join(_KEYS.get(key.lower(), key) for key in regex.split(r" ?[+-] ?", found[0]))


RULES = (
    rule(rf"{START}(?:\+\d{{1,3}}[ -]?)?(?:\(\d{{3,5}}\) ?|(?:1-)?\d{{3}}[-. ])\d{{3}}[-. ]\d{{4}}{END}", _in_groups),
    rule(rf"{START}(?:\+\d{{1,3}}|0\d{{2,4}})(?:[ -]\d{{1,8}}){{2,5}}{END}", _in_groups),
    rule(rf"{START}(?:\d{{4}}[ -]){{3}}\d{{4}}{END}", _in_groups),
    rule(rf"{START}(?<![$€£])\d{{3}}-0\d{{3}}{END}", _in_groups),
    rule(
        rf"(?<=\b{_OF_A_CODE}(?: (?:is|was|us|on|at|me|them)){{0,2}}[.:]? #?)\d{{3,}}(?:[ -]\d{{2,}})*"
        rf"{END}{_NOT_A_COUNT}",
        _in_groups,
    ),
    rule(rf"{START}(?<![$€£])(?:0\d{{2,}}|\d{{10,}}){END}|(?<=#)\d{{4,}}{END}", _in_groups),
    rule(r"(?<=\b[A-Z]{1,4}-?)\d{4,}\b", lambda m: f" {digits(m[0])}"),
    rule(r"(?<!\w)#(?=\d|(?:zero|one|two|three|four|five|six|seven|eight|nine) )", "number "),
    rule(
        rf"{START}(v?)(\d{{1,4}}(?:\.\d{{1,4}}){{2,3}}){END}",
        lambda m: "version " * bool(m[1]) + " dot ".join(map(cardinal, m[2].split("."))),
    ),
    rule(rf"\b{_KEY}(?: ?[+-] ?{_KEY})*(?: ?\+ ?\w+|-[A-Z]\b)", _keys),
    rule(rf"(?<=\w)\.(?=(?:{_ENDINGS}|com|org|net|io)\b)", " dot "),
    rule(r"(?<=[\w.])@(?=\w)", " at "),
    rule(r"(?<!\S)(--?)(?=[a-z]{2}|(?<=[a-z] --?)[a-z]\b)", lambda m: "dash " * len(m[1])),
    rule(r"(?<!\S)~?(?:/[a-z][\w.-]*)+", lambda m: m[0].replace("/", " slash ")),
    rule(r"(?<=\w)\(\)", ""),
)
