"""Tells what a question wants of a picture: its look, its text, all of its text, or the name of a person in it."""

import re
import tomllib
from functools import cache

from assets import ASSETS
from backend.answering.classifier import Classifier
from backend.answering.intents import MAX_CHARACTERS
from backend.text.phrasebook import split_examples
from backend.text.terms import WORDS

_SURE = 0.5
# The encoder cannot tell a person's name from any other, so its form decides.
_IS_THIS_NAME = re.compile(
    r"\b[Ii]s (?:this|that|it|s?he|the (?:wo)?man) (?P<name>[A-Z][\w'’-]+(?: [A-Z][\w'’-]+)+)\W*$"
)


def wanted_of_a_picture(question: str) -> str:
    """Returns a key of assets/pictures.toml. In doubt it is one that leaves the answer to the model."""
    if not question:
        return "scene"
    scores = picture_classifier().scores(question[-MAX_CHARACTERS:])
    if (named := _IS_THIS_NAME.search(question)) and not {*named["name"].lower().split()} & {*WORDS["places"].split()}:
        return "face"
    likely = {kind: score for kind, score in scores.items() if score > _SURE or kind not in ("read", "face")}
    return max(likely, key=likely.__getitem__)


@cache
def picture_classifier() -> Classifier:
    groups = tomllib.loads((ASSETS / "pictures.toml").read_text("utf-8"))
    return Classifier([(kind, text) for kind, group in groups.items() for text in split_examples(group)])
