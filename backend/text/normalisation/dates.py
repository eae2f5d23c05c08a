"""Rules for times and dates."""

import calendar

from backend.text.normalisation.numbers import END, START, Match, cardinal, digits, ordinal, rule, year

_MONTHS = "January February March April May June July August September October November December".split()
_MONTH = "(" + "|".join(_MONTHS) + r"|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\b\.?)"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
_YEAR = r"((?:1[5-9]|2[01])\d\d)"
_AM_PM = r"(?: ?([AaPp])\.?[Mm]\b(?:\.(?! [A-Z]|$))?)"
_COUNTED = "[kcm]?m|k?g|k?W|ml|rpm|M?Hz|ms|px|ft|kcal|calories|words|people|metres|meters|feet|watts|miles|dollars"
_TIME = rf"(?:(?:[01]?\d|2[0-4]):[0-5]\d{_AM_PM}?|\d\d?{_AM_PM})"
# "1:20" may be a ratio, a verse or a lap time. These are times of day: "1:20 pm", "1:00", "01:20" and "at 9:20".
_SURELY_A_TIME = (
    r"(?:(?=[\d:]+ ?[AaPp]\.?[Mm]\b|\d\d?:00|0\d:)"
    r"|(?=[\d:]+ (?:in the (?:morning|afternoon|evening)|today|tomorrow))|(?<=(?<!\b1):\d\d to )"
    r"|(?!1:)(?:(?<=\b(?i:at|by|from|until|till|before|after) )|(?=[\d:]+ to \d\d?:\d\d)))"
)


def _date(month: int, day: str, its_year: str | None) -> str:
    return f"{_MONTHS[month - 1]} {ordinal(day)}" + (f", {year(its_year)}" if its_year else "")


def _month(name: str) -> int:
    return 1 + [month[:3] for month in _MONTHS].index(name[:3])


def _numeric_date(found: Match) -> str:
    """Spell out a numeric date, unless its day and month could be either way round."""
    first, _, second, its_year = found.groups()
    if int(first) > 12 >= int(second):
        return f"the {ordinal(first)} of {_MONTHS[int(second) - 1]}, {year(its_year)}"
    return _date(int(first), second, its_year) if int(second) > 12 >= int(first) else found[0]


def _day_first(found: Match) -> str:
    the, day, month, its_year = found.groups()
    return f"{the or 'the '}{ordinal(day)} of {_MONTHS[_month(month) - 1]}" + (
        f", {year(its_year)}" if its_year else ""
    )


def _time(found: Match) -> str:
    hour, minutes, seconds, am_pm = found.groups()
    if minutes in (None, "00"):
        rest = "" if am_pm else "o'clock" if 0 < int(hour) <= 12 else "hundred hours"
    else:
        rest = f"oh {digits(minutes[1])}" if minutes[0] == "0" else cardinal(minutes)
    words = ["midnight"] if int(hour) % 24 == 0 and minutes == "00" else [cardinal(hour), rest]
    words += [f"and {cardinal(seconds)} seconds"] if int(seconds or 0) else []
    return " ".join(filter(None, [*words, am_pm and f"{am_pm.upper()}M"]))


def _years(found: Match) -> str:
    first, last = found.groups()
    last = first[: 4 - len(last)] + last
    return f"{year(first)} to {year(last)}" if last > first else found[0]


RULES = (
    rule(
        rf"{START}{_YEAR}([-/])(0[1-9]|1[0-2])\2{_DAY}(?:T(?=\d\d:)|{END})",
        lambda m: _date(int(m[3]), m[4], m[1]) + " at " * m[0].endswith("T"),
    ),
    rule(rf"{START}{_DAY}([/.-]){_DAY}\2{_YEAR}{END}", _numeric_date),
    rule(rf"\b{_MONTH} {_DAY} ?[-–] ?{_DAY}{END}", lambda m: f"{_date(_month(m[1]), m[2], None)} to {ordinal(m[3])}"),
    rule(rf"\b{_MONTH} {_DAY}(?:st|nd|rd|th)?(?:,? {_YEAR})?{END}", lambda m: _date(_month(m[1]), m[2], m[3])),
    rule(rf"(\b[Tt]he )?{START}(?<!–){_DAY}(?:st|nd|rd|th)? {_MONTH}(?:,? {_YEAR})?{END}", _day_first),
    rule(
        rf"{START}(?<![$€£]){_YEAR}(?:-(?=\d{{4}})| ?– ?)((?:1[5-9]|2[01])?\d\d){END}"
        rf"(?! ?(?:[%=]|(?:{_COUNTED})\b))",
        _years,
    ),
    rule(rf"{START}(?P<a>{_TIME}|\d\d?(?=[-–]\d\d?(?::\d\d)? ?[AaPp]\.?[Mm]\b)) ?[-–] ?(?={_TIME})", r"\g<a> to "),
    rule(rf"{START}{_SURELY_A_TIME}([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d))?{_AM_PM}?(?![\d:])", _time),
    rule(r"(?<=\d):(?=\d)", " colon "),  # a voice would drop it, and "1:20" would be 120
    rule(rf"{START}(1[0-2]|[1-9])(){{0}}(){{0}}{_AM_PM}", _time),
    rule(
        r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6} ?[-–] ?(Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:day|[a-z]{1,3}day)?\b",
        lambda m: f"{_weekday(m[1])} to {_weekday(m[2])}",
    ),
)


def _weekday(start: str) -> str:
    return next(day for day in calendar.day_name if day.startswith(start))
