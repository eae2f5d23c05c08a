"""Every language has every sentence, and is told from the others."""

import re

import pytest

from backend.text.languages import likeliest_language
from backend.text.phrasebook import phrasebooks


@pytest.mark.parametrize("language", ["es", "fr", "de", "it", "pt"])
def test_a_phrasebook_has_the_english_ones_sentences_with_the_same_blanks(language):
    def blanks(book):
        return {key: set(re.findall(r"{\w+}", sentence)) for key, sentence in book.sentences.items()}

    english, book = phrasebooks()["en"], phrasebooks()[language]
    assert blanks(book) == blanks(english) and book.examples.keys() <= english.examples.keys()
    assert {likeliest_language(book.sentences[key], "en") for key in ("clock", "decline", "no_voice")} == {language}


@pytest.mark.parametrize(
    ("text", "expected", "among", "language"),
    [
        ("Hola", "en", (), "es"),
        ("eres un robot", "en", (), "es"),
        ("Wo ist der Bahnhof?", "en", (), "de"),
        ("你好吗", "en", (), "zh"),
        ("What is the capital of Peru?", "es", (), "en"),
        ("Non", "fr", (), "fr"),
        ("Continua", "es", (), "es"),
        ("Wo ist der Bahnhof, bitte?", "es", (), "de"),
        ("OK", "fr", (), "fr"),
        ("42", "it", (), "it"),
        ("Los Angeles", "en", (), "en"),
        ('What does "quiero una cerveza muy fría, por favor" mean?', "en", (), "en"),
        ("Wo ist der Bahnhof?", "es", ("es", "it"), "es"),
    ],
)
def test_a_text_keeps_the_expected_language_unless_it_is_clearly_in_another(text, expected, among, language):
    assert likeliest_language(text, expected, among, is_a_question=True) == language
