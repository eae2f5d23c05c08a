"""Tells what a question wants of a picture: its look, its text, all of its text, or the name of a person in it."""

import re
import tomllib
from functools import cache

from assets import ASSETS
from backend.showcase.classifier import Classifier
from backend.showcase.intents import MAX_CHARACTERS
from backend.text.phrasebook import split_examples

_SURE = 0.5
_IS_THIS_NAME = re.compile(r"\b[Ii]s (?:this|that|it|s?he|the (?:wo)?man) ((?:[A-Z][\w'’-]+ ?){1,3})\W*$")


def wanted_of_a_picture(question: str) -> str:
    """Returns a key of the questions in assets/pictures.toml. In doubt it is one that leaves the answer to the model."""
    if not question:
        return "scene"
    scores = picture_classifier().scores(question[-MAX_CHARACTERS:])
    if (named := _IS_THIS_NAME.search(question)) and picture_classifier("names").scores(named[1])["person"] > _SURE:
        return "face"
    likely = {kind: score for kind, score in scores.items() if score > _SURE or kind not in ("read", "face")}
    return max(likely, key=likely.__getitem__)


@cache
def picture_classifier(table: str = "questions") -> Classifier:
    groups = tomllib.loads((ASSETS / "pictures.toml").read_text("utf-8"))[table]
    return Classifier([(kind, text) for kind, group in groups.items() for text in split_examples(group)])
