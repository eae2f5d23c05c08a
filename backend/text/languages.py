"""Language names, and which language a text is written in."""

from collections.abc import Collection
from functools import cache

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from backend.errors import BadInput

# fmt: off
LANGUAGES = {
    "ar": "Arabic", "bn": "Bengali", "ca": "Catalan", "zh": "Chinese", "cs": "Czech", "da": "Danish",
    "nl": "Dutch", "en": "English", "fi": "Finnish", "fr": "French", "de": "German", "el": "Greek",
    "he": "Hebrew", "hi": "Hindi", "hu": "Hungarian", "id": "Indonesian", "it": "Italian", "ja": "Japanese",
    "ko": "Korean", "no": "Norwegian", "fa": "Persian", "pl": "Polish", "pt": "Portuguese", "ro": "Romanian",
    "ru": "Russian", "es": "Spanish", "sw": "Swahili", "sv": "Swedish", "ta": "Tamil", "th": "Thai",
    "tr": "Turkish", "uk": "Ukrainian", "ur": "Urdu", "vi": "Vietnamese",
}
# fmt: on
_CODES = {name.lower(): code for code, name in LANGUAGES.items()}
# A list of foreign names can make a language some tens of times likelier; a real sentence, far more.
_CONVINCING_ODDS = 80
_LATIN, _OTHER_SCRIPT = regex.compile(r"\p{Latin}"), regex.compile(r"[^\P{L}\p{Latin}]")
_CAPITALISED = r"(?:[dl]['’])?\p{Lu}[\p{L}'’-]*+"
_MORE_OF_A_NAME = rf"(?: (?:(?:d[aeiou]s?|del|della|de la|van|von|van der|am|sur|y) )?{_CAPITALISED})"
# A sentence's first word has a capital anyway, so it is a name only with a second.
_NAME = regex.compile(rf"\b(?:{_CAPITALISED}{_MORE_OF_A_NAME}++|(?<=[^.!?¿¡] ){_CAPITALISED})")
_ENGLISH_WORD = regex.compile(r"(?i)\b(?:the|is|are|and|of|to|from|with|at|by|for|this|that|it|you|we|next|welcome)\b")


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


def foreign_language(text: str, expected: Collection[str]) -> str | None:
    """Return a text's language if it is clearly none of the expected ones. Proper names are ignored."""
    language = _convincingly_other(text, expected)
    if language and len(_LATIN.findall(text)) > len(_OTHER_SCRIPT.findall(text)):
        rest = _NAME.sub("", _OTHER_SCRIPT.sub("", text) if _ENGLISH_WORD.search(text) else text)
        if "en" in expected and len(_ENGLISH_WORD.findall(rest)) * 3 >= len(rest.split()):
            return None
        return language if _convincingly_other(rest, expected) else None
    return language


def _convincingly_other(text: str, expected: Collection[str]) -> str | None:
    chances = dict(identifier().rank(text))
    if not any(code in chances for code in expected) or not any(character.isalpha() for character in text):
        return None
    best = max(chances, key=chances.__getitem__)
    best_expected = max(chances.get(code, 0) for code in expected)
    return str(best) if chances[best] > _CONVINCING_ODDS * best_expected else None


def clear_language(text: str) -> str | None:
    """Return a text's language, or None if the detector is unsure."""
    code, chance = identifier().classify(text)
    return str(code) if chance > 0.5 else None


@cache
def identifier() -> LanguageIdentifier:
    loaded = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    loaded.set_languages(list(LANGUAGES))
    return loaded
