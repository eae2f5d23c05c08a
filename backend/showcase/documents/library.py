"""Finds the passages that answer a question. This holds their embeddings and scores; the models run in an engine."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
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
_TEXTS_PER_REQUEST = 16  # small batches, so that questions can run between them while documents are reloaded
_MAX_QUESTION_CHARACTERS = 400
_MAX_RERANKED, _MAX_QUOTED = 2, 3
# A passage's score is its cosine plus these terms. docs/accuracy.md says on which questions they were chosen.
_READER_WEIGHT, _RARE_WORD_WEIGHT, _CONTEXT_WEIGHT = 0.01, 0.1, 0.15
_SURE_READER_SCORE = 3
_UNKNOWN_NAME_PENALTY, _UNKNOWN_CODE_PENALTY = 0.12, 0.5
_CHANCE_PENALTY, _FEW_PASSAGES = 0.008, 20
_MIN_SCORE, _STRONG_MARGIN, _TIE_MARGIN = 0.15, 0.2, 0.025
_FUNCTION_WORDS = frozenset(
    "a an the is are do does can could will would i it its my me you your we our to of in on for with what how when "
    "where who which why there have has be and or if that this at any much many".split()
)


@dataclass(frozen=True)
class Match:
    passages: tuple[Passage, ...] = ()  # none where the documents do not cover the question
    margin: float = 0  # how far the score is above the threshold

    @property
    def is_strong(self) -> bool:
        return self.margin > _STRONG_MARGIN


class Library:
    def __init__(self, engine: Engine, passages: Sequence[Passage], vectors: Vectors) -> None:
        self._engine, self.passages, self._vectors = engine, passages, vectors
        self._passages_by_term: defaultdict[str, list[int]] = defaultdict(list)
        for index, passage in enumerate(passages):
            for word in _terms(passage.key):
                self._passages_by_term[word].append(index)
        self._shapes_of_codes = {re.sub(r"\d+", "0", word) for word in self._passages_by_term}

    async def search(self, question: str, earlier: str = "") -> Match:
        """Find the passages that answer a question. For a follow-up, `earlier` is the words that it depends on."""
        question = question[-_MAX_QUESTION_CHARACTERS:]
        earlier = earlier[-_MAX_QUESTION_CHARACTERS:] if is_elliptical(question) or refers_back(question) else ""
        asked = await _embed(self._engine, list(filter(None, [question, earlier])))
        cosines, *before = np.einsum("qd,pd->qp", asked, self._vectors)  # BLAS's threads would spin beside the reader
        context = (
            _CONTEXT_WEIGHT * before[0] + _RARE_WORD_WEIGHT / 2 * self._shared_words(earlier).clip(0, 2)
            if before
            else 0 * cosines
        )
        nearness = cosines + _RARE_WORD_WEIGHT * self._shared_words(question)
        row = self._row_named(earlier, before[0]) if before else None
        if row is not None and not is_elliptical(question) and await self._is_answered_by(question, self.passages[row]):
            return Match((self.passages[row],), _TIE_MARGIN)
        candidates = np.argsort(-nearness - context)[:_MAX_QUOTED]
        ahead = (nearness + context)[candidates]
        candidates = candidates[ahead > ahead[0] - 10 * _READER_WEIGHT]  # the reader seldom closes a wider gap
        job = RetrievalJob(tuple(self.passages[index].key for index in candidates[:_MAX_RERANKED]), question)
        readings = (await _run(self._engine, job)).clip(-10, 10)
        scores = nearness[candidates] + _READER_WEIGHT * np.pad(
            readings, (0, len(candidates) - len(readings)), "minimum"
        )
        # A vague question is close to every passage, and among many passages one is close by chance.
        count = max(_FEW_PASSAGES, len(cosines))
        scores -= (
            cosines.sum() / count
            + _CHANCE_PENALTY * math.log(count / _FEW_PASSAGES)
            + self._unknown_term_penalty(question)
        )
        ranks = scores + context[candidates]
        order = np.argsort(-ranks)
        best = scores[order[0]]
        if (
            row is not None
            and is_elliptical(question)
            and (rows := self._other_rows(question, row, nearness + context))
        ):
            return Match(rows, _TIE_MARGIN)
        if best < _MIN_SCORE:
            return Match()
        tied = (self.passages[candidates[at]] for at in order if ranks[at] > ranks[order[0]] - _TIE_MARGIN)
        return Match(_short_answer(list(tied)), float(best - _MIN_SCORE))

    def after(self, answers: Sequence[str]) -> tuple[Passage, ...]:
        """Return what follows the last passage of the latest answer in its section, and has not been said yet."""
        quoted = [at for at, each in enumerate(self.passages) if answers and each.quoted in answers[-1]]
        if not quoted:
            return ()
        last = self.passages[quoted[-1]]
        section = takewhile(
            lambda each: (each.document, each.section) == (last.document, last.section), self.passages[quoted[-1] :]
        )
        return _short_answer([each for each in section if not any(each.quoted in answer for answer in answers)])

    def _shared_words(self, question: str) -> Vectors:
        """Score each passage by the IDF of the words it shares with the question. Embeddings blur "E14" and "E41"."""
        rarity, count = np.zeros(len(self.passages), np.float32), len(self.passages) + 1
        for having in filter(None, map(self._passages_by_term.get, _terms(question))):
            rarity[having] += math.log(count / len(having)) / math.log(count)
        return rarity

    def _unknown_term_penalty(self, question: str) -> float:
        """Return the score penalty for a name or a code in the question that the documents never mention."""
        words = re.findall(r"\w\w+", question)[1:]
        uses_capitals = sum(word[0].isupper() for word in words) < max(3, 0.6 * len(words))  # not Title Case
        unknown = [
            word for word in words if word.lower() not in self._passages_by_term and word.lower() not in _FUNCTION_WORDS
        ]
        codes = {re.sub(r"\d+", "0", word.lower()) for word in unknown if re.search(r"[^\W\d]\d", word)}
        if codes & self._shapes_of_codes:  # "E99" would get the meaning of "E11"
            return _UNKNOWN_CODE_PENALTY
        return _UNKNOWN_NAME_PENALTY * bool(codes or any(uses_capitals and word[0].isupper() for word in unknown))

    def _row_named(self, earlier: str, cosines: Vectors) -> int | None:
        """Return the index of the table row that a follow-up's "it" refers to, if any."""
        last = int(np.argmax(cosines + _RARE_WORD_WEIGHT * self._shared_words(earlier)))
        return None if self.passages[last].table is None else last

    async def _is_answered_by(self, question: str, row: Passage) -> bool:
        """Ask the reader whether a row answers a follow-up, with the row's name for "it". Figures embed poorly."""
        named = with_subject(question, row.text.partition(":")[0])
        return bool((await _run(self._engine, RetrievalJob((row.key,), named)))[0] > _SURE_READER_SCORE)

    def _other_rows(self, question: str, last: int, nearness: Vectors) -> tuple[Passage, ...]:
        """Answer "And the big one?" after a table row: return the row that it names, or else the nearest other rows."""
        quoted = self.passages[last]
        table = (quoted.document, quoted.table)
        rows = [at for at, row in enumerate(self.passages) if (row.document, row.table) == table and at != last]
        if not rows:
            return ()
        new_words = _words(question) - _words(quoted.key)
        named = [at for at in rows if new_words & _words(self.passages[at].text.partition(":")[0]) - {"the", "and"}]
        if not named and (self._unknown_term_penalty(question) or not means_another_row(question)):
            return ()
        nearest = sorted(named or rows, key=lambda at: -nearness[at])[: 1 if named else _MAX_QUOTED]
        return _short_answer([self.passages[at] for at in sorted(nearest)])


async def index(engine: Engine, documents: Documents, report: Callable[[float], None]) -> Library:
    """Embed the passages, cached for each file. An embedding is the mean of those with and without the heading."""
    passages = [passage for file in documents.passages for passage in file]
    vectors: list[Vectors] = []
    for path, file in zip(documents.files, documents.passages, strict=True):
        pairs = [(passage.key, passage.key_alone) for passage in file]
        found: dict[str, Vectors] = {}
        if not derived_folder(vectors_entry(file)).exists():
            texts = sorted({text for pair in pairs for text in pair}, key=lambda text: (len(text), text))  # pads less
            for start in range(0, len(texts), _TEXTS_PER_REQUEST):
                report((sum(map(len, vectors)) + len(file) * start / len(texts)) / len(passages))
                batch = texts[start : start + _TEXTS_PER_REQUEST]
                found |= zip(batch, await _embed(engine, batch), strict=True)
        vectors.append(np.load(cached(vectors_entry(file), path, partial(_save, pairs, found)) / "vectors.npy"))
    return Library(engine, passages, np.concatenate(vectors))


def vectors_entry(passages: Sequence[Passage]) -> str:
    """Return the name of the cache entry for one file's embeddings."""
    pairs = [(passage.key, passage.key_alone) for passage in passages]
    return "vectors-" + hashlib.sha256(ascii((ENGINE.revision, pairs)).encode()).hexdigest()[:32]


def _save(pairs: list[tuple[str, str]], found: dict[str, Vectors], folder: Path) -> None:
    np.save(folder / "vectors.npy", np.array([(found[key] + found[alone]) / 2 for key, alone in pairs]))


async def _embed(engine: Engine, texts: list[str]) -> Vectors:
    return await _run(engine, RetrievalJob(tuple(texts)))


async def _run(engine: Engine, job: RetrievalJob) -> Vectors:
    return np.array((await drain(engine.run(job, lambda client: client.retrieve(job))))[-1], np.float32)


def _short_answer(passages: list[Passage]) -> tuple[Passage, ...]:
    """Keep the first passage, and as many more as add something and keep the answer short."""
    kept = passages[:1]
    for passage in passages[1:]:
        repeats = any(passage.text in each.text or each.text in passage.text for each in kept)
        if not repeats and sum(len(each.text) for each in (*kept, passage)) < LONGEST_PASSAGE / 2:
            kept.append(passage)
    return tuple(kept[:_MAX_QUOTED])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _terms(text: str) -> set[str]:
    """Return the content words, and each word paired with the number after it: "Moor 6" is not "Moor 8"."""
    numbered = (f"{word} {number}" for word, number in re.findall(r"\b(?=(\w+)\W+(\w*\d\w*))", text.lower()))
    return (_words(text) - _FUNCTION_WORDS).union(numbered)
