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

from backend.config.profile import EngineSpec
from backend.engines.engine import Engine
from backend.events import drain
from backend.gate.jobs import RetrievalJob
from backend.hub.files import derived_folder
from backend.showcase.documents.cache import cached
from backend.showcase.documents.files import Documents
from backend.showcase.documents.follow_ups import is_elliptical, means_another_row, refers_back, with_subject
from backend.showcase.documents.passages import LONGEST_PASSAGE, Passage

Vectors = NDArray[np.float32]

ENGINE = EngineSpec(
    role="retrieve",
    kind="embedded",
    model="sentence-transformers/all-mpnet-base-v2",
    revision="e8c3b32edf5434bc2275fc9bab85f82640a19130",
)
_TEXTS_A_REQUEST = 16  # few, so that questions get between them while documents are reloaded
_LONGEST_QUESTION = 400
_MOST_READ, _MOST_QUOTED = 2, 3
# A passage's score is its cosine plus these terms. docs/accuracy.md says on which questions they were chosen.
_READER, _RARE_WORDS, _CONTEXT = 0.01, 0.1, 0.15
_SURE_READING = 3
_UNKNOWN_NAME, _UNKNOWN_CODE = 0.12, 0.5
_CHANCE, _FEW_PASSAGES = 0.008, 20
_ENOUGH, _PLENTY, _TIE = 0.15, 0.2, 0.025
_FUNCTION_WORDS = frozenset(
    "a an the is are do does can could will would i it its my me you your we our to of in on for with what how when "
    "where who which why there have has be and or if that this at any much many".split()
)


@dataclass(frozen=True)
class Match:
    passages: tuple[Passage, ...] = ()  # none where the documents do not cover the question
    margin: float = 0  # by which its score is enough

    @property
    def is_strong(self) -> bool:
        return self.margin > _PLENTY


class Library:
    def __init__(self, engine: Engine, passages: Sequence[Passage], vectors: Vectors) -> None:
        self._engine, self.passages, self._vectors = engine, passages, vectors
        self._having: defaultdict[str, list[int]] = defaultdict(list)
        for index, passage in enumerate(passages):
            for word in _terms(passage.key):
                self._having[word].append(index)
        self._shapes_of_codes = {re.sub(r"\d+", "0", word) for word in self._having}

    async def search(self, question: str, earlier: str = "") -> Match:
        """`earlier` is what it leans on, if it is a follow-up."""
        question = question[-_LONGEST_QUESTION:]
        earlier = earlier[-_LONGEST_QUESTION:] if is_elliptical(question) or refers_back(question) else ""
        asked = await _embed(self._engine, list(filter(None, [question, earlier])))
        cosines, *before = np.einsum("qd,pd->qp", asked, self._vectors)  # BLAS's threads would spin beside the reader
        context = (
            _CONTEXT * before[0] + _RARE_WORDS / 2 * self._shared_words(earlier).clip(0, 2) if before else 0 * cosines
        )
        nearness = cosines + _RARE_WORDS * self._shared_words(question)
        row = self._row_named(earlier, before[0]) if before else None
        if row is not None and not is_elliptical(question) and await self._is_answered_by(question, self.passages[row]):
            return Match((self.passages[row],), _TIE)
        candidates = np.argsort(-nearness - context)[:_MOST_QUOTED]
        ahead = (nearness + context)[candidates]
        candidates = candidates[ahead > ahead[0] - 10 * _READER]  # the reader seldom closes a wider gap
        job = RetrievalJob(tuple(self.passages[index].key for index in candidates[:_MOST_READ]), question)
        readings = (await _run(self._engine, job)).clip(-10, 10)
        scores = nearness[candidates] + _READER * np.pad(readings, (0, len(candidates) - len(readings)), "minimum")
        # A vague question is close to every passage, and among many passages one is close by chance.
        count = max(_FEW_PASSAGES, len(cosines))
        scores -= cosines.sum() / count + _CHANCE * math.log(count / _FEW_PASSAGES) + self._strangeness(question)
        ranks = scores + context[candidates]
        order = np.argsort(-ranks)
        best = scores[order[0]]
        if (
            row is not None
            and is_elliptical(question)
            and (rows := self._other_rows(question, row, nearness + context))
        ):
            return Match(rows, _TIE)
        if best < _ENOUGH:
            return Match()
        tied = (self.passages[candidates[at]] for at in order if ranks[at] > ranks[order[0]] - _TIE)
        return Match(_sayable(list(tied)), float(best - _ENOUGH))

    def _shared_words(self, question: str) -> Vectors:
        """For each passage, the rarity of the question's words in it. Embeddings blur "E14" and "E41"."""
        rarity, count = np.zeros(len(self.passages), np.float32), len(self.passages) + 1
        for having in filter(None, map(self._having.get, _terms(question))):
            rarity[having] += math.log(count / len(having)) / math.log(count)
        return rarity

    def _strangeness(self, question: str) -> float:
        """What it costs that the question has a name or a code that the documents never mention."""
        words = re.findall(r"\w\w+", question)[1:]
        uses_capitals = sum(word[0].isupper() for word in words) < max(3, 0.6 * len(words))  # not Title Case
        unknown = [word for word in words if word.lower() not in self._having and word.lower() not in _FUNCTION_WORDS]
        codes = {re.sub(r"\d+", "0", word.lower()) for word in unknown if re.search(r"[^\W\d]\d", word)}
        if codes & self._shapes_of_codes:  # "E99" would get the meaning of "E11"
            return _UNKNOWN_CODE
        return _UNKNOWN_NAME * bool(codes or any(uses_capitals and word[0].isupper() for word in unknown))

    def _row_named(self, earlier: str, cosines: Vectors) -> int | None:
        """The row of a table that a follow-up's "it" stands for."""
        last = int(np.argmax(cosines + _RARE_WORDS * self._shared_words(earlier)))
        return None if self.passages[last].table is None else last

    async def _is_answered_by(self, question: str, row: Passage) -> bool:
        """The reader is asked with the row's name for "it", because a row's figures embed poorly."""
        named = with_subject(question, row.text.partition(":")[0])
        return bool((await _run(self._engine, RetrievalJob((row.key,), named)))[0] > _SURE_READING)

    def _other_rows(self, question: str, last: int, nearness: Vectors) -> tuple[Passage, ...]:
        """For "And the big one?" after a row of a table: the row that it names, or else the others."""
        quoted = self.passages[last]
        table = (quoted.document, quoted.table)
        rows = [at for at, row in enumerate(self.passages) if (row.document, row.table) == table and at != last]
        if not rows:
            return ()
        new_words = _words(question) - _words(quoted.key)
        named = [at for at in rows if new_words & _words(self.passages[at].text.partition(":")[0]) - {"the", "and"}]
        if not named and (self._strangeness(question) or not means_another_row(question)):
            return ()
        nearest = sorted(named or rows, key=lambda at: -nearness[at])[: 1 if named else _MOST_QUOTED]
        return _sayable([self.passages[at] for at in sorted(nearest)])


async def index(engine: Engine, documents: Documents, report: Callable[[float], None]) -> Library:
    """A passage's vector is the mean of those with and without its heading. Each file's are cached by its passages."""
    passages = [passage for file in documents.passages for passage in file]
    vectors: list[Vectors] = []
    for path, file in zip(documents.files, documents.passages, strict=True):
        pairs = [(passage.key, passage.key_alone) for passage in file]
        found: dict[str, Vectors] = {}
        if not derived_folder(vectors_entry(file)).exists():
            texts = sorted({text for pair in pairs for text in pair}, key=lambda text: (len(text), text))  # pads less
            for start in range(0, len(texts), _TEXTS_A_REQUEST):
                report((sum(map(len, vectors)) + len(file) * start / len(texts)) / len(passages))
                batch = texts[start : start + _TEXTS_A_REQUEST]
                found |= zip(batch, await _embed(engine, batch), strict=True)
        vectors.append(np.load(cached(vectors_entry(file), path, partial(_save, pairs, found)) / "vectors.npy"))
    return Library(engine, passages, np.concatenate(vectors))


def vectors_entry(passages: Sequence[Passage]) -> str:
    """The name in the cache of one file's vectors."""
    pairs = [(passage.key, passage.key_alone) for passage in passages]
    return "vectors-" + hashlib.sha256(ascii((ENGINE.revision, pairs)).encode()).hexdigest()[:32]


def _save(pairs: list[tuple[str, str]], found: dict[str, Vectors], folder: Path) -> None:
    np.save(folder / "vectors.npy", np.array([(found[key] + found[alone]) / 2 for key, alone in pairs]))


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


def _terms(text: str) -> set[str]:
    """The telling words, and each with the number after it: "Moor 6" is neither "Moor 8" nor "Dale 6"."""
    numbered = (f"{word} {number}" for word, number in re.findall(r"\b(?=(\w+)\W+(\w*\d\w*))", text.lower()))
    return (_words(text) - _FUNCTION_WORDS).union(numbered)
