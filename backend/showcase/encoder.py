"""A multilingual sentence encoder, which puts sentences of like meaning near each other in any language.

It runs in the web process, as the VAD does, so that it works on every profile.
"""

from functools import cache

from backend.hub.bert import MULTILINGUAL_ENCODER, Bert, Vector


def embed_sentence(sentence: str) -> Vector:
    """Returns a unit vector. Case and the marks at either end are left out, as typing and speech differ in them."""
    return _encoder().embed(sentence.replace("’", "'").lower().strip(" .,!?¿¡"))


@cache
def _encoder() -> Bert:
    return Bert(MULTILINGUAL_ENCODER, max_pieces=64)
