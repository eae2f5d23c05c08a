"""Finds the passages that answer a question. The models run in an engine; this holds their vectors and weighs them."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from backend.admission.jobs import RetrievalJob
from backend.config.profile import EngineSpec
from backend.documents.files import Documents
from backend.documents.follow_ups import is_elliptical, means_another_row, refers_back
from backend.documents.passages import LONGEST_PASSAGE, Passage
from backend.engines.engine import Engine
from backend.events import drain
from backend.hub import derived, derived_folder

Vectors = NDArray[np.float32]

ENGINE = EngineSpec(
    role="retrieve",
    kind="embedded",
    model="sentence-transformers/all-mpnet-base-v2",
    revision="e8c3b32edf5434bc2275fc9bab85f82640a19130",
)
_TEXTS_A_REQUEST = 16  # few, so that questions get between them while documents are reloaded
_LONGEST_QUESTION = 400
_CANDIDATES, _MOST_QUOTED = 6, 3
# A passage's score is its cosine plus these terms. docs/accuracy.md says on which questions they were chosen.
_RERANKER, _RARE_WORDS, _CONTEXT = 0.02, 0.08, 0.15
_NEAR_EVERYTHING = 0.5  # a vague question is close to every passage, and answered by none
_UNKNOWN_NAME = 0.12
_ENOUGH, _PLENTY, _TIE = 0.15, 0.5, 0.025


@dataclass(frozen=True)
class Match:
    passages: tuple[Passage, ...] = ()  # none where the documents do not cover the question
    is_strong: bool = False


class Library:
    def __init__(self, engine: Engine, passages: Sequence[Passage], vectors: Vectors) -> None:
        self._engine, self.passages, self._vectors = engine, passages, vectors
        self._having: defaultdict[str, list[int]] = defaultdict(list)
        for index, passage in enumerate(passages):
            for word in _words(passage.key):
                self._having[word].append(index)

    async def search(self, question: str, earlier: str = "") -> Match:
        """`earlier` is the last question that could stand by itself."""
        question = question[-_LONGEST_QUESTION:]
        earlier = earlier[-_LONGEST_QUESTION:] if is_elliptical(question) or refers_back(question) else ""
        cosines, *before = await _embed(self._engine, list(filter(None, [question, earlier]))) @ self._vectors.T
        context = _CONTEXT * before[0] + _RARE_WORDS / 2 * self._shared_words(earlier) if before else 0 * cosines
        nearness = cosines + _RARE_WORDS * self._shared_words(question) + context
        candidates = np.argsort(-nearness)[:_CANDIDATES]
        job = RetrievalJob(tuple(self.passages[index].key for index in candidates), question)
        scores = cosines[candidates] + _RERANKER * await _run(self._engine, job)
        scores -= _NEAR_EVERYTHING * cosines.sum() / max(20, len(cosines)) + _UNKNOWN_NAME * self._lacks_a_name(
            question
        )
        ranks = scores + context[candidates]
        order = np.argsort(-ranks)
        best = scores[order[0]]
        if before and is_elliptical(question):
            last = int(np.argmax(before[0] + _RARE_WORDS * self._shared_words(earlier)))
            if rows := self._other_rows(question, last, nearness):
                return Match(rows)
        if best < _ENOUGH:
            return Match()
        tied = (self.passages[candidates[at]] for at in order if ranks[at] > ranks[order[0]] - _TIE)
        return Match(_sayable(list(tied)), bool(best > _PLENTY))

    def _shared_words(self, question: str) -> Vectors:
        """For each passage, the rarity of the question's words in it. Embeddings blur "E14" and "E41"."""
        rarity, count = np.zeros(len(self.passages), np.float32), len(self.passages) + 1
        for having in filter(None, map(self._having.get, _words(question))):
            rarity[having] += math.log(count / len(having)) / math.log(count)
        return rarity

    def _lacks_a_name(self, question: str) -> bool:
        """Whether the question has a name or a code that the documents never mention."""
        words = re.findall(r"\w\w+", question)[1:]
        uses_capitals = sum(word[0].isupper() for word in words) < max(3, 0.6 * len(words))  # not Title Case
        names = (word for word in words if (uses_capitals and word[0].isupper()) or re.search(r"[^\W\d]\d", word))
        return any(name.lower() not in self._having for name in names)

    def _other_rows(self, question: str, last: int, nearness: Vectors) -> tuple[Passage, ...]:
        """For "And the big one?" after a row of a table: the row that it names, or else the others."""
        quoted = self.passages[last]
        table = (quoted.document, quoted.table)
        rows = [at for at, row in enumerate(self.passages) if (row.document, row.table) == table and at != last]
        if quoted.table is None or not rows:
            return ()
        new_words = _words(question) - _words(quoted.key)
        named = [at for at in rows if new_words & _words(self.passages[at].text.partition(":")[0]) - {"the", "and"}]
        if not named and (self._lacks_a_name(question) or not means_another_row(question)):
            return ()
        nearest = sorted(named or rows, key=lambda at: -nearness[at])[: 1 if named else _MOST_QUOTED]
        return _sayable([self.passages[at] for at in sorted(nearest)])


async def index(engine: Engine, documents: Documents, report: Callable[[float], None]) -> Library:
    """Each file's vectors are cached by its passages."""
    passages = [passage for file in documents.passages for passage in file]
    vectors: list[Vectors] = []
    for file in documents.passages:
        keys = [passage.key for passage in file]
        name = "vectors-" + hashlib.sha256(ascii((engine.spec.revision, keys)).encode()).hexdigest()[:32]
        if not derived_folder(name).exists():
            order, batches = sorted(range(len(keys)), key=lambda at: len(keys[at])), []  # so that little is padding
            for start in range(0, len(keys), _TEXTS_A_REQUEST):
                report((sum(map(len, vectors)) + start) / len(passages))
                batches.append(await _embed(engine, [keys[at] for at in order[start : start + _TEXTS_A_REQUEST]]))
            derived(name, partial(_save, np.concatenate(batches)[np.argsort(order)]))
        vectors.append(np.load(derived_folder(name) / "vectors.npy"))
    return Library(engine, passages, np.concatenate(vectors))


def _save(vectors: Vectors, folder: Path) -> None:
    np.save(folder / "vectors.npy", vectors)


async def _embed(engine: Engine, texts: list[str]) -> Vectors:
    return await _run(engine, RetrievalJob(tuple(texts)))


async def _run(engine: Engine, job: RetrievalJob) -> Vectors:
    return np.array((await drain(engine.run(job, lambda client: client.retrieve(job))))[-1], np.float32)


def _sayable(passages: list[Passage]) -> tuple[Passage, ...]:
    """The first, and as many more as add something and keep the answer short."""
    kept = passages[:1]
    for passage in passages[1:]:
        repeats = any(passage.text in each.text or each.text in passage.text for each in kept)
        if not repeats and sum(len(each.text) for each in (*kept, passage)) < LONGEST_PASSAGE / 2:
            kept.append(passage)
    return tuple(kept[:_MOST_QUOTED])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
