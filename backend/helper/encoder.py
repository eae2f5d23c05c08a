"""A multilingual sentence encoder, which puts sentences of like meaning near each other in any language."""

import threading
from collections.abc import Sequence
from functools import cache

import numpy as np

from backend.helper.client import helper
from backend.hub.bert import MULTILINGUAL_ENCODER, Bert, Vector
from backend.scheduling.tasks import all_of

_PIECES_OF_A_SENTENCE, _PIECES_OF_A_PASSAGE = 64, 128
_LOADING = threading.Lock()


def embed_sentence(sentence: str) -> Vector:
    """Returns a unit vector. Case and the marks at either end are left out, as typing and speech differ in them."""
    return helper.call(_embed, sentence.replace("’", "'").lower().strip(" .,!?¿¡"), _PIECES_OF_A_SENTENCE)


async def embed_passages(texts: Sequence[str]) -> Vector:
    """Returns a unit vector for each text, as it is written. They are embedded side by side, so give a few."""
    return np.array(await all_of([helper.run(_embed, text, _PIECES_OF_A_PASSAGE) for text in texts]))


def _embed(text: str, max_pieces: int) -> Vector:
    with _LOADING:
        encoder = _encoder()
    return encoder.embed(text, max_pieces)


@cache
def _encoder() -> Bert:
    return Bert(MULTILINGUAL_ENCODER, _PIECES_OF_A_PASSAGE)
