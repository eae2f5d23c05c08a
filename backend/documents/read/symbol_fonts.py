"""Fonts that draw other signs than their letters: in Symbol, "m" is µ, and in Wingdings "ü" is a tick."""

from string import ascii_letters

from backend.documents.read.account import Account

_GREEK = "αβχδεφγηιϕκλµνοπθρστυϖωξψζΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ"
_SIGNS = {
    "symbol": dict(
        zip(ascii_letters + "£³´¸¹»¥®¬«·ÒÓÔâãäÖ¢²\xa0-@~", _GREEK + "≤≥×÷≠≈∞→←↔•®©™®©™√′″€−≅~", strict=True)
    ),
    "wingdings": dict(zip("üûþýx¨opqrlnà§èØJL", "✓✗☑☒☒☐☐☐☐☐●●→•→•☺☹", strict=True)),
    "wingdings 2": dict(zip("POÐÏÑÒÓRSTQ£*", "✓✗✗✗✗✗✗☑☒☒☒☐☐", strict=True)),
    "wingdings 3": {},
    "webdings": dict(zip("arcn=", "✓✗☐●•", strict=True)),
    "marlett": dict(zip("abr", "✓✓✗", strict=True)),
}
_SAME_IN_SYMBOL = "0123456789 !#%&()+,./:;<=>?[]_{|}°±*"


def as_drawn(text: str, font: str | None, account: Account) -> str:
    """Returns the signs that a font draws for a text. One with no meaning in words, as a telephone, is left out."""
    if (signs := _SIGNS.get((font or "").lower())) is None:
        return text
    account.excuse(text)
    same = _SAME_IN_SYMBOL if signs is _SIGNS["symbol"] else " \t\n"
    codes = (chr(ord(each) - 0xF000) if "\uf000" <= each <= "\uf0ff" else each for each in text)
    return "".join(signs.get(each, each if each in same or ord(each) > 255 else "") for each in codes)
