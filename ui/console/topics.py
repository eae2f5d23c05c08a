"""Groups the log's questions by meaning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from backend.answering.intents import MAX_CHARACTERS
from backend.console.question_log import Asked
from backend.helper.encoder import embed_sentence
from backend.hub.bert import Vector

_SAME_MEANING = 0.8  # a cosine


@dataclass(frozen=True)
class Topic:
    wordings: list[Asked]  # the commonest first

    def total(self, count: str) -> int:
        return sum(getattr(each, count) for each in self.wordings)


def by_meaning(questions: Sequence[Asked]) -> list[Topic]:
    """Each question joins the nearest of the commoner ones, if that is near enough. The commonest topic comes first."""
    topics, vectors = list[Topic](), list[Vector]()
    for asked in sorted(questions, key=lambda each: -each.times):
        vector = embed_sentence(asked.question[:MAX_CHARACTERS])
        cosines = np.einsum("td,d->t", np.array(vectors), vector) if vectors else np.zeros(1)
        if cosines.max() > _SAME_MEANING:
            topics[int(cosines.argmax())].wordings.append(asked)
        else:
            topics.append(Topic([asked]))
            vectors.append(vector)
    return sorted(topics, key=lambda each: -each.total("times"))
