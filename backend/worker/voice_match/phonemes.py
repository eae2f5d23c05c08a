"""Converts text to Kokoro's phonemes, in phrases short enough for a low latency."""

import re
from functools import cache
from unicodedata import category

from piper.phonemize_espeak import EspeakPhonemizer

from backend.worker.phrasing import split_phonemes
from backend.worker.pronounce import say_in_english

# Kokoro has its own phoneme set for American English: one symbol for each diphthong and affricate, no length marks.
_RESPELLINGS = {
    **{"eɪ": "A", "aɪ": "I", "oʊ": "O", "aʊ": "W", "ɔɪ": "Y", "tʃ": "ʧ", "dʒ": "ʤ"},
    **{"ɜːɹ": "ɜɹ", "ɜː": "ɜɹ", "ɚɹ": "əɹ", "ɚ": "əɹ", "o": "ɔ", "r": "ɹ", "x": "k", "ɾ": "T", "ː": ""},
    **{"ʔˌn\u0329": "tᵊn", "ʔn\u0329": "tᵊn"},
}
_IN_OTHER_LANGUAGES = {"eɪ": "A", "aɪ": "I", "oʊ": "O", "aʊ": "W", "tʃ": "ʧ", "dʒ": "ʤ", "ts": "ʦ", "dz": "ʣ", "-": ""}
_ESPEAK_VOICES = {"en": "en-us", "pt": "pt-br"}


@cache
def _espeak() -> EspeakPhonemizer:
    return EspeakPhonemizer()


def phrases_of(text: str, longest: int, language: str = "en") -> list[str]:
    if all(category(character)[0] in "PZC" for character in text):
        return []  # espeak-ng would say the name of a lone mark
    text, table = (say_in_english(text), _RESPELLINGS) if language == "en" else (text, _IN_OTHER_LANGUAGES)
    # espeak-ng reads C strings, and would stop at a NUL.
    sentences = _espeak().phonemize(_ESPEAK_VOICES.get(language, language), text.replace("\0", " "))
    pattern = "|".join(sorted(table, key=len, reverse=True))
    respelt = (re.sub(pattern, lambda found: table[found[0]], "".join(sentence)) for sentence in sentences)
    phrases = (phrase for sentence in respelt for phrase in split_phonemes(sentence.strip(), longest))
    return [phrase for phrase in phrases if any(map(str.isalpha, phrase))]
