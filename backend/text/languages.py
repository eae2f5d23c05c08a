"""Language names, and which language a text is written in."""

from collections.abc import Collection
from functools import cache

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from backend.errors import BadInput
from backend.text.phrasebook import known_words

# fmt: off
LANGUAGES = {
    "ar": "Arabic", "bn": "Bengali", "ca": "Catalan", "zh": "Chinese", "cs": "Czech", "da": "Danish",
    "nl": "Dutch", "en": "English", "fi": "Finnish", "fr": "French", "de": "German", "el": "Greek",
    "he": "Hebrew", "hi": "Hindi", "hu": "Hungarian", "id": "Indonesian", "it": "Italian", "ja": "Japanese",
    "ko": "Korean", "no": "Norwegian", "fa": "Persian", "pl": "Polish", "pt": "Portuguese", "ro": "Romanian",
    "ru": "Russian", "es": "Spanish", "sw": "Swahili", "sv": "Swedish", "ta": "Tamil", "th": "Thai",
    "tr": "Turkish", "uk": "Ukrainian", "ur": "Urdu", "vi": "Vietnamese",
}
OWN_NAMES = {
    "ar": "العربية", "bn": "বাংলা", "ca": "Català", "zh": "中文", "cs": "Čeština", "da": "Dansk",
    "nl": "Nederlands", "en": "English", "fi": "Suomi", "fr": "Français", "de": "Deutsch", "el": "Ελληνικά",
    "he": "עברית", "hi": "हिन्दी", "hu": "Magyar", "id": "Bahasa Indonesia", "it": "Italiano", "ja": "日本語",
    "ko": "한국어", "no": "Norsk", "fa": "فارسی", "pl": "Polski", "pt": "Português", "ro": "Română",
    "ru": "Русский", "es": "Español", "sw": "Kiswahili", "sv": "Svenska", "ta": "தமிழ்", "th": "ไทย",
    "tr": "Türkçe", "uk": "Українська", "ur": "اردو", "vi": "Tiếng Việt",
}
# fmt: on
_CODES = {name.lower(): code for code, name in LANGUAGES.items()}
# How much likelier than the expected language another must be. Foreign names alone can make one tens of times likelier.
_ODDS_TO_CHANGE, _ODDS_FOR_A_QUESTION = 80, 8
# The detector reads letters, and cannot place "Hola". Each word that a phrasebook has multiplies its language's odds.
_ODDS_OF_A_KNOWN_WORD, _MAX_KNOWN_WORDS = 12, 3
_MAX_CHARACTERS = 2000
_QUOTED = regex.compile(r'"[^"]*"|“[^”]*”|«[^»]*»|(?<!\w)\'[^\']*\'(?!\w)')
_LATIN, _OTHER_SCRIPT = regex.compile(r"\p{Latin}"), regex.compile(r"[^\P{L}\p{Latin}]")
_CAPITALISED = r"(?:[dl]['’])?\p{Lu}[\p{L}'’-]*+"
_MORE_OF_A_NAME = rf"(?: (?:(?:d[aeiou]s?|del|della|de la|van|von|van der|am|sur|y) )?{_CAPITALISED})"
# A sentence's first word has a capital anyway, so it is a name only with a second.
_NAME = regex.compile(rf"\b(?:{_CAPITALISED}{_MORE_OF_A_NAME}++|(?<=[^.!?¿¡] ){_CAPITALISED})")


def language_code(language: str | None) -> str | None:
    """Return the ISO 639 code for "fr", "fr-CA" or "French". None means automatic."""
    name = (language or "").strip().lower()
    if name in ("", "auto"):
        return None
    code = _CODES.get(name, name.replace("_", "-").partition("-")[0])
    if not (code.isascii() and code.isalpha() and len(code) in (2, 3)):
        raise BadInput(f'"{name[:40]}" is not a language. Use a code such as "en", or leave it out.', param="language")
    return code


def language_names(codes: Collection[str]) -> str:
    return ", ".join(LANGUAGES.get(code, code) for code in codes)


def likeliest_language(text: str, expected: str, among: Collection[str] = (), is_a_question: bool = False) -> str:
    """Return the expected language, unless a text is clearly in another. Names and quotations do not count.

    A typed question is short, and nothing else tells its language, so it changes more readily to one with a phrasebook.
    """
    # A visitor changes to or from English far more often than from French to Italian.
    readily = [code for code in known_words() if is_a_question and (expected in ("en", code) or code == "en")]
    known = {code: known_words()[code] for code in readily}

    def likeliest(text: str) -> str:
        def odds(code: str, chance: float) -> float:
            handicap = 1 if code == expected else _ODDS_FOR_A_QUESTION if code in known else _ODDS_TO_CHANGE
            hits = min(len(words & known.get(code, set())), _MAX_KNOWN_WORDS)
            return float(chance / handicap * _ODDS_OF_A_KNOWN_WORD**hits)

        words = _words(text)
        ranked = [each for each in identifier().rank(text) if not among or each[0] in (expected, *among)]
        code, chance = max(ranked, key=lambda each: odds(*each), default=(expected, 0))
        return str(code) if chance and regex.search(r"\p{L}", text) else expected

    text = text[:_MAX_CHARACTERS]
    if (language := likeliest(text)) == expected or len(_LATIN.findall(text)) <= len(_OTHER_SCRIPT.findall(text)):
        return language
    rest = _NAME.sub("", _OTHER_SCRIPT.sub("", _QUOTED.sub("", text)))
    if not _LATIN.search(rest):  # "Guten Tag" and "Los Angeles" both look like names
        return language if _words(text) <= known.get(language, set()) else expected
    return language if likeliest(rest) != expected else expected


def _words(text: str) -> set[str]:
    return {*regex.findall(r"\w+", text.lower())}


@cache
def identifier() -> LanguageIdentifier:
    loaded = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    loaded.set_languages(list(LANGUAGES))
    return loaded
