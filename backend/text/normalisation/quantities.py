"""Rules for ranges, units and signed numbers."""

import regex

from backend.text.normalisation.numbers import NUMBER, START, Match, cardinal, rule

_BASES = {
    **{"m": "metre", "g": "gram", "W": "watt", "Wh": "watt hour", "Hz": "hertz", "V": "volt", "Ah": "amp hour"},
    **{"A": "amp", "L": "litre", "l": "litre", "J": "joule", "Pa": "pascal", "B": "byte", "bps": "bit per second"},
}
_PREFIXES = {"k": "kilo", "M": "mega", "G": "giga", "T": "tera", "m": "milli", "c": "centi", "µ": "micro", "n": "nano"}
_IN_USE = "km cm mm µm nm kg mg µg kW MW GW mW kWh MWh GWh TWh kHz MHz GHz kV mV mAh mA ml mL cl kJ kPa MPa kB MB GB TB"
_UNITS = {
    **{unit: name for unit, name in _BASES.items() if unit != "B"},
    **{unit: _PREFIXES[unit[0]] + _BASES[unit[1:]] for unit in f"{_IN_USE} kbps Mbps Gbps".split()},
    **{
        "KB": "kilobyte",
        "ms": "millisecond",
        "s": "second",
        "sec": "second",
        "min": "minute",
        "h": "hour",
        "hr": "hour",
    },
    **{"hrs": "hour", "mins": "minute", "mph": "mile per hour", "kph": "kilometre per hour", "mpg": "mile per gallon"},
    **{"rpm": "revolution per minute", "fps": "frame per second", "bpm": "beat per minute", "dB": "decibel"},
    **{"lb": "pound", "lbs": "pound", "oz": "ounce", "ft": "foot", "mi": "mile", "yd": "yard", "gal": "gallon"},
    **{"tsp": "teaspoon", "tbsp": "tablespoon", "kcal": "kilocalorie", "hp": "horsepower", "Nm": "newton metre"},
    **{"psi": "pound per square inch", "px": "pixel", "ha": "hectare", "sq ft": "square foot", "%": "percent"},
    **{
        "°C": "degree Celsius",
        "°F": "degree Fahrenheit",
        "℃": "degree Celsius",
        "℉": "degree Fahrenheit",
        "°": "degree",
    },
}
_PERIODS = {"mo": "month", "yr": "year", "wk": "week", "day": "day", "week": "week", "month": "month", "year": "year"}
_PERIODS |= {word: word for word in ("hour", "night", "person", "user", "seat")}
_ANY_UNIT = "|".join(map(regex.escape, sorted(_UNITS, key=len, reverse=True)))
_PER = "|".join(
    sorted({*_PERIODS, "h", "hr", "s", "min", "kg", "km", "l", "L", "m", "ml", "kWh"}, key=len, reverse=True)
)
# "1990s", "5m users" and "seat 12A" have no unit, so those letters count only after a space.
_UNIT = rf"(?:(?: |(?![smAlh](?![\w²³/])))({_ANY_UNIT})(²|³|\^[23])?(?:/({_PER})([²³])?)?(?![\w'’-]))"
_AMBIGUOUS = ("A", "J", "L", "h", "l", "m", "s")  # "Question 5 A", "size 2 L", "5 m people"
_COUNTED = regex.compile(
    r" (?:(?:working|business) )?(?:(?:second|minute|hour|day|night|week|month|year|time|mile|metre|meter|kilometre|"
    r"litre|liter|gram|kilo|pound|degree|cup|dollar|euro|page|user|serving)s|inches|feet|people|percent|million)\b"
)
_MONEY = {"$": "dollars", "€": "euros", "£": "pounds"}
_SCALES = {"k": " thousand", "K": " thousand", "m": " million", "M": " million", "B": " billion", "bn": " billion"}
_SCALE = r"( (?:thousand|million|billion|trillion)\b|(?:[kKmMB]|bn)\b)?"
_POWERS = {"²": "square ", "^2": "square ", "³": "cubic ", "^3": "cubic ", None: ""}
_TO = r"(?:-| ?[–—~] ?| - )"


def _plural(name: str) -> str:
    if name.endswith(("hertz", "percent", "horsepower")):
        return name
    return regex.sub(r"(?= per | [A-Z]|$)", "s", name, count=1).replace("foots", "feet")


def _with_unit(found: Match) -> str:
    number, unit, power, per, per_power = found.groups()
    is_a_lone_letter = unit in _AMBIGUOUS and not (power or per or ("." in number and unit != "A"))
    if is_a_lone_letter or (unit == "%" and not per):
        return found[0]
    name = _POWERS[power] + (_UNITS[unit] if number == "1" else _plural(_UNITS[unit]))
    if per == "s" and per_power:
        return f"{cardinal(number)} {name} per second squared"
    return f"{cardinal(number)} {name}" + (f" per {_POWERS[per_power]}{(_UNITS | _PERIODS)[per]}" if per else "")


def _money_range(found: Match) -> str:
    sign, first, first_scale, last, scale = (each or "" for each in found.groups())
    if "." in first + last and not scale:
        return f"{sign}{first} to {sign}{last}"
    first_scale, scale = _SCALES.get(first_scale, first_scale), _SCALES.get(scale, scale)
    return f"{cardinal(first)}{first_scale * (first_scale != scale)} to {cardinal(last)}{scale} {_MONEY[sign]}"


def _range(found: Match) -> str:
    """Spell out a range. With a hyphen and nothing counted after it, it may be a score, a code or a sum, and stays."""
    first, unit, dash, last = found.groups()
    rest = found.string[found.end() :]
    has_unit, rises = regex.match(_UNIT, rest), float(first.replace(",", "")) < float(last.replace(",", ""))
    is_counted = has_unit or _COUNTED.match(rest)
    if not (rises and (dash in ("–", "~") or (is_counted and (dash == "-" or unit)))):
        return found[0]
    return f"{first}{unit} to {last}" if unit else f"{cardinal(first)} to {last if has_unit else cardinal(last)}"


def _european(found: Match) -> str:
    """Writes "1.240,50" as English does, with a currency's sign before it."""
    sign = found["before"] or {"EUR": "€"}.get(found["after"], found["after"]) or ""
    whole = regex.sub(r"\D", "", found["whole"])
    fraction = (found["fraction"] or "").strip("-–")
    fraction = "" if sign and not fraction.strip("0") else fraction.ljust(2 if sign else 0, "0")
    return f"{sign}{int(whole):,}" + (f".{fraction}" if fraction else "")


_GROUPED = r"[1-9]\d{0,2}(?:[.\xa0\u202f']\d{3}){1,4}"
_SIGN_AFTER = r"(?:\s?(?P<after>[€£$]|EUR\b)(?!\s?\d))"
_SIGN_BEFORE = r"(?<![\w.,])(?:(?P<before>[€£$])\s?)?"
_WHOLE = rf"(?P<whole>{_GROUPED}|\d{{1,3}}(?: \d{{3}})+(?=\S{{3}}\s?€)|\d{{1,12}})"
_NO_FRACTION = rf"(?P<whole>{_GROUPED})(?P<fraction>)"
_NOT_PER_UNIT = r"(?![.,]?\d|\s?(?:[mb]n?|[mb]illion|per)\b|\s?/)"  # fuel costs €1.759 per litre
# English has no comma before one or two last digits. Without one, only a euro sign tells.
EUROPEAN = (
    rule(rf"{_SIGN_BEFORE}{_WHOLE},(?P<fraction>\d\d?|[-–])(?![.,]?\d|[)\]]){_SIGN_AFTER}?", _european),
    rule(rf"{_SIGN_BEFORE}{_NO_FRACTION}(?=\s?(?:€|EUR\b)){_SIGN_AFTER}{_NOT_PER_UNIT}", _european),
    rule(rf"(?<![\w.,])(?P<before>€)\s?{_NO_FRACTION}(?P<after>){_NOT_PER_UNIT}", _european),
    rule(r"(?<![\w.,])0,(\d{3})(?![.,]?\d)", r"0.\1"),
)

RULES = (
    rule(r"(?<!\w ?)[~≈] ?(?=[$€£]?\d)|(?<=[a-z] )~(?=[$€£]?\d)", "about "),
    rule(rf"([$€£])({NUMBER}){_SCALE}{_TO}[$€£]?({NUMBER}){_SCALE}(?![\w.,]?\d)", _money_range),
    rule(rf"{START}(?<![$€£])({NUMBER})(%|°[CF]?| ?k[gm]| ?[cm]m)?({_TO})({NUMBER})(?![-/\d]|[.,:]\d)", _range),
    rule(r"(?<![\w)%°]|[\d)] )[-−](?=[$€£]?\d)", "minus "),
    rule(rf"(?<=[$€£]{NUMBER}) ?/ ?({_PER})\b", lambda m: f" per {(_UNITS | _PERIODS)[m[1]]}"),
    rule(r"""\b(\d)(?: ?ft |['′] ?)(\d\d?)(?: ?in\b|["″])""", r"\1 foot \2"),
    rule(rf"{START}(?<![$€£])({NUMBER}){_UNIT}", _with_unit),
)
