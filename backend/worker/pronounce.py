"""Text normalisation: spells out the prices and years that espeak-ng would misread."""

import re

_MONEY = re.compile(r"([$€£])(\d(?:[\d,]*\d)?)(?:\.(\d+))?( (?:thousand|million|billion|trillion)\b|(?:[kKmMB]|bn)\b)?")
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_UNITS = {"$": ("dollar", "cent", "cents"), "€": ("euro", "cent", "cents"), "£": ("pound", "penny", "pence")}
_YEAR = re.compile(r"(?<![\d,.$€£])\b(1[1-9])(\d\d)(?=s?\b)(?![.,]\d| [a-z]{2,}[^s\W]s\b| people)")  # not "1250 units"
_BEFORE_A_YEAR = re.compile(r"(?i)\b(?:in|since|until|from|to|by|of|and|year|around|the|[a-z]+ \d\d?,) $")


def say_in_english(text: str) -> str:
    return _MONEY.sub(_money, _YEAR.sub(_year, text))


def _money(match: re.Match[str]) -> str:
    symbol, whole, fraction, scale = match.groups()
    unit, one_part, parts = _UNITS[symbol]
    if scale or (fraction and len(fraction) != 2):
        scale = _SCALES.get(scale.lower(), scale.strip()) + " " if scale else ""
        return f"{whole}{'.' + fraction if fraction else ''} {scale}{unit}s"
    said = f"{whole} {unit}{'' if whole == '1' else 's'}"
    if hundredths := int(fraction or 0):
        change = f"{hundredths} {one_part if hundredths == 1 else parts}"
        return change if whole == "0" else f"{said} and {change}"
    return said


def _year(match: re.Match[str]) -> str:
    if not _BEFORE_A_YEAR.search(match.string[: match.start()]):
        return match.group()
    century, rest = match.groups()
    return f"{century} {'hundred' if rest == '00' else 'oh ' + rest[1] if rest[0] == '0' else rest}"
