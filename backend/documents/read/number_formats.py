"""Shows a number as a spreadsheet's format code does. benchmarks/number_formats.py checks it against LibreOffice."""

import operator
import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(r'(?is)"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|(?<=[?#]/)[1-9]\d*|.')
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+\.?\d*)\]")
_COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_DIGITS = ("0", "#", "?")
_OF_A_DATE = re.compile(r"y+|m+|d+|h+|s+|\[(?:h+|m+|s+)\]")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)
# Excel shows these in the reader's own order, which the file does not say.
_PLAIN_DATES = {"mm-dd-yy": "d mmmm yyyy", "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy": "dddd d mmmm yyyy"}
EPOCH = datetime(1899, 12, 30)


class _Token(NamedTuple):
    code: str  # empty for a literal
    shown: str


def formatted(value: float | str, code: str, epoch: datetime = EPOCH) -> str:
    """Returns a value as a format code shows it, without padding. A format such as ";;;" shows nothing."""
    sections = _sections(_PLAIN_DATES.get(code, code))
    if isinstance(value, str):
        own = sections[3] if len(sections) > 3 else sections[-1]
        is_for_text = len(sections) > 3 or any(each.code == "@" for each in own)
        return "".join(value if each.code == "@" else each.shown for each in own) if is_for_text else value
    tokens, is_signed = _section_for(value, sections[:3])
    codes = [each.code for each in tokens]
    if any(map(_OF_A_DATE.fullmatch, codes)):
        return _date(value, tokens, epoch)
    number = abs(Decimal(f"{value:.15g}"))  # as many digits as a spreadsheet keeps
    if "general" in codes or "@" in codes:
        text = "".join(f"{number.normalize():f}" if each.code in ("general", "@") else each.shown for each in tokens)
    else:
        text = _fraction(number, tokens) if "/" in codes and "?" in codes else _decimal(number, tokens)
    is_negative = is_signed and value < 0 and re.search("[1-9]", text)
    return "-" * bool(is_negative) + " ".join(text.split())


def colour_of(value: float | str, code: str) -> str | None:
    """Returns the colour that a format gives a value, as in "[White]0"."""
    sections = _sections(code)
    tokens = (sections[3:] or [()])[0] if isinstance(value, str) else _section_for(value, sections[:3])[0]
    return next((each.code[1:-1] for each in tokens if re.fullmatch(r"\[(?:white|black|red|blue)\]", each.code)), None)


@lru_cache(1000)
def _sections(code: str) -> list[tuple[_Token, ...]]:
    sections: list[list[_Token]] = [[]]
    for text in _TOKEN.findall(code or "General"):
        if text == ";":
            sections.append([])
        elif text[0] in '"\\':
            sections[-1].append(_Token("", text.strip('"') if text[0] == '"' else text[1:]))
        elif text[0] == "[":
            currency = re.match(r"\[\$([^-\]]*)", text)
            sections[-1].append(_Token(text.lower(), currency[1] if currency else ""))
        elif text[0] not in "_*":
            sections[-1].append(_Token(text.lower(), text))
    return list(map(tuple, sections))


def _section_for(value: float, sections: list[tuple[_Token, ...]]) -> tuple[tuple[_Token, ...], bool]:
    """Returns its tokens, and whether a negative number needs its minus there."""
    if len(sections) > 1 and any(each.code == "@" for each in sections[-1]):
        sections = sections[:-1]
    conditions = [next(filter(None, (_CONDITION.match(token.code) for token in each)), None) for each in sections]
    if any(conditions):
        for tokens, condition in zip(sections, conditions, strict=True):
            if not condition or _COMPARE[condition[1]](value, float(condition[2])):
                return tokens, not (condition and condition[1] == "<" and float(condition[2]) <= 0)
        return (_Token("general", ""),), True
    if value < 0 and len(sections) > 1:
        return sections[1], False
    return sections[2 if value == 0 and len(sections) > 2 else 0], True


def _decimal(number: Decimal, tokens: tuple[_Token, ...]) -> str:
    codes = [each.code for each in tokens]
    end = next((at for at, each in enumerate(codes) if each in ("e+", "e-")), len(codes))
    point = codes.index(".") if "." in codes[:end] else end
    whole, parts, power = (
        [at for at in range(start, stop) if codes[at] in _DIGITS]
        for start, stop in ((0, point), (point, end), (end, len(codes)))
    )
    if not (places := whole + parts):
        return "".join(each.shown for each in tokens)
    commas = [at for at, each in enumerate(codes) if each == "," and at > places[0]]
    scaling = [at for at in commas if at > places[-1] and {*codes[places[-1] + 1 : at]} <= {","}]
    number = number.scaleb(2 * codes.count("%") - 3 * len(scaling))
    step, exponent = Decimal(1).scaleb(-len(parts)), 0
    if power and number:
        exponent = (
            Context(len(parts) + 1, ROUND_HALF_UP).plus(number).adjusted() if len(whole) < 2 else number.adjusted()
        )
        exponent -= exponent % max(1, len(whole))
    before, _, after = f"{number.scaleb(-exponent).quantize(step, context=_EXACT):f}".partition(".")
    shown = [
        "" if at in (*commas, *places, *power) and (at <= places[-1] or at in (*scaling, *power)) else each.shown
        for at, each in enumerate(tokens)
    ]
    before = before.lstrip("0").zfill(sum(codes[at] == "0" for at in whole))
    if whole and any(at < whole[-1] for at in commas):
        shown[whole[0]] = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", before)
    elif whole:
        for at in reversed(whole):  # the first place takes all that is left
            shown[at], before = (before, "") if at == whole[0] else (before[-1:], before[:-1])
    else:
        shown[point] = f"{before}."
    after = after.rstrip("0").ljust(max((n for n, at in enumerate(parts, 1) if codes[at] == "0"), default=0), "0")
    for at, digit in zip(parts, after, strict=False):
        shown[at] = digit
    if point < end and not after:
        shown[point] = shown[point].rstrip(".")
    if power:
        shown[end] = f"E{exponent:+0{len(power) + 1}d}"
    return "".join(shown)


def _fraction(number: Decimal, tokens: tuple[_Token, ...]) -> str:
    codes = [each.code for each in tokens]
    places = [at for at, each in enumerate(codes) if each == "?" or each == "#" or each.isdigit()]
    above, _, below = "".join(each.shown for each in tokens[places[0] : places[-1] + 1]).partition("/")
    if below.isdigit() and int(below):
        denominator = int(below)
    else:
        denominator = Fraction(number).limit_denominator(10 ** len(below) - 1).denominator
    numerator = int((number * denominator).to_integral_value(ROUND_HALF_UP))
    whole, numerator = divmod(numerator, denominator) if " " in above else (0, numerator)
    words = f"{whole or ''} {numerator}/{denominator}" if numerator or " " not in above else str(whole)
    return "".join(
        [*(each.shown for each in tokens[: places[0]]), words, *(each.shown for each in tokens[places[-1] + 1 :])]
    )


def _date(days: float, tokens: tuple[_Token, ...], epoch: datetime) -> str:
    codes = [each.code for each in tokens]
    places = codes.count("0")  # of a second
    seconds = Decimal(f"{days * 86_400:.{places}f}")
    if not 0 <= days < 2_958_465:
        raise ValueError("it is no date")
    time, fields = (
        epoch + timedelta(seconds=int(seconds)),
        [each.strip("[]")[0] for each in codes if _OF_A_DATE.fullmatch(each)],
    )
    has_half_days, shown, field, decimals = (
        "am/pm" in codes or "a/p" in codes,
        [],
        0,
        iter(f"{seconds:f}".partition(".")[2]),
    )
    for code, text in tokens:
        if _OF_A_DATE.fullmatch(code):
            is_minutes = "h" in fields[max(0, field - 1) : field] or "s" in fields[field + 1 : field + 2]
            text, field = _field(code, time, int(seconds), is_minutes, has_half_days), field + 1
        elif code in ("am/pm", "a/p"):
            text = text.split("/")[time.hour >= 12]
        elif code == "0":
            text = next(decimals)
        shown.append(text)
    return "".join(shown)


def _field(code: str, time: datetime, seconds: int, is_minutes: bool, has_half_days: bool) -> str:
    if code[0] == "[":  # a duration
        return str(seconds // {"h": 3600, "m": 60, "s": 1}[code[1]]).zfill(len(code) - 2)
    if code[0] == "y":
        return f"{time:%Y}" if len(code) > 2 else f"{time:%y}"
    if code[0] in "md" and len(code) > 2:
        short, long = ("%b", "%B") if code[0] == "m" else ("%a", "%A")
        return time.strftime(short if len(code) == 3 else long)
    hour = (time.hour - 1) % 12 + 1 if has_half_days else time.hour
    number = {"m": time.minute if is_minutes else time.month, "d": time.day, "h": hour, "s": time.second}[code[0]]
    return str(number).zfill(min(2, len(code)))
