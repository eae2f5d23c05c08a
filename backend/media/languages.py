"""Language names, and which language a text is written in."""

from collections.abc import Collection
from functools import cache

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


def language_code(language: str | None) -> str | None:
    """The ISO 639 code for "fr", "fr-CA" or "French". None means automatic."""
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
    """The language of a text that is clearly in none of the expected ones."""
    chances = dict(identifier().rank(text))
    if not any(code in chances for code in expected) or not any(character.isalpha() for character in text):
        return None
    best = max(chances, key=chances.__getitem__)
    best_expected = max(chances.get(code, 0) for code in expected)
    return str(best) if chances[best] > _CONVINCING_ODDS * best_expected else None


def clear_language(text: str) -> str | None:
    """The language of a text, when there is little doubt about it."""
    code, chance = identifier().classify(text)
    return str(code) if chance > 0.5 else None


@cache
def identifier() -> LanguageIdentifier:
    loaded = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    loaded.set_languages(list(LANGUAGES))
    return loaded
