"""Finds the intent of each of a visitor's sentences. docs/accuracy.md measures it on what people wrote."""

import re
from dataclasses import dataclass
from functools import cache

from backend.answering.classifier import Classifier
from backend.text.phrasebook import phrasebooks, split_examples

CANNOT_KNOW = ("clock", "weather", "news")
ABOUT_ITSELF = ("name", "ai", "maker", "abilities", "privacy", *CANNOT_KNOW)
MOVES = ("repeat", "go_on", "stop")
SMALL_TALK = ("greeting", "wellbeing", "thanks", "goodbye", "assent")

# People type with no capitals, and join two questions with "and".
_BETWEEN_QUESTIONS = re.compile(r"(?<=[.!?])\s+(?![.!?])|,? and (?=(?:wh\w+|how|are|is|do|can)\b)")
_YES = re.compile(r"(?i)(?:\W*(?:yes|yeah|yep|sure|ok|okay|please|s[ií]|oui|ja|sim|bitte|por favor))+\W*")
_THRESHOLD = 0.4  # under this score the booth leaves a sentence to the model
SURE = 0.75  # an intent with this score stands, whatever the documents have
_SUSPECTED, _LIKELY_WRITING = 0.2, 0.3
# Longer input is a text to work on, and is classified as a whole, by its start.
MAX_CHARACTERS, _MAX_SENTENCES = 400, 12


@dataclass(frozen=True)
class Sentence:
    text: str
    intent: str = "other"  # a key of the examples in assets/languages/en.toml
    score: float = 0
    suspected: frozenset[str] = frozenset()  # what else it may mean

    @property
    def is_writing(self) -> bool:
        """Whether it asks for a draft or a translation, whose "I" and "you" are other people."""
        return self.intent == "writing" and self.score > _LIKELY_WRITING

    @property
    def asks_nothing(self) -> bool:
        return self.intent in (*SMALL_TALK, "remark")


def understand(words: str, has_picture: bool = False) -> list[Sentence]:
    """Classifies each sentence. Only with a picture in the conversation can one be about a picture."""
    texts, sentences = _BETWEEN_QUESTIONS.split(words), list[Sentence]()
    is_long = len(words) > MAX_CHARACTERS or len(texts) > _MAX_SENTENCES
    for text in [words] if is_long else filter(None, texts):
        scores = intent_classifier().scores(text[:MAX_CHARACTERS], has_picture)
        suspected = frozenset(intent for intent, score in scores.items() if score > _SUSPECTED)
        for intent in (*ABOUT_ITSELF, *MOVES, *SMALL_TALK, "recall"):
            if is_long or scores[intent] < _THRESHOLD:
                del scores[intent]
        best = max(scores, key=scores.__getitem__)
        is_its_text = any(each.is_writing and each.score > _THRESHOLD for each in sentences)  # "Translate this. Stop."
        is_its_subject = has_picture and "picture" in suspected and best in (*CANNOT_KNOW, "ai", "name", "maker")
        intent = "writing" if is_its_text else "picture" if is_its_subject else best
        sentences.append(Sentence(text, intent, scores[best], suspected))
    return sentences


def is_a_yes(words: str) -> bool:
    return len(words) < 40 and bool(_YES.fullmatch(words))


@cache
def intent_classifier() -> Classifier:
    groups = [group for book in phrasebooks().values() for group in book.examples.items()]
    return Classifier([(intent, text) for intent, group in groups for text in split_examples(group)], "picture")
