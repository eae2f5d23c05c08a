"""Finds the answer to a question in the documents. Embeddings and rare words propose passages; a reranker decides."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from backend.documents.follow_ups import follows_up, wants_a_fact
from backend.documents.lookup import Lookup
from backend.documents.passages import NEEDS_A_SUBJECT, Passage
from backend.gate.jobs import RetrievalJob
from backend.gate.text import estimate_tokens
from backend.helper.encoder import embed_passages
from backend.text.terms import terms_of

Vectors = NDArray[np.float32]
Retrieve = Callable[[RetrievalJob], Awaitable[Vectors]]

# docs/accuracy.md says on which questions these were chosen.
THRESHOLD = -1.3  # of a passage's score: the reranker's, and small terms for what that overlooks
_FIRST_RERANKER, _COSINE, _HEADING_COSINE, _TERMS_FOUND = 0.2, 2, 4.5, 2.5
_CHANCE, _FEW_PASSAGES = 1.1, 300  # among many passages, one scores well by chance
_UNRELATED = 0.15  # a heading's cosine counts from here
_CLOSE, _STRONG, _TIE = THRESHOLD + 1, THRESHOLD + 4, 1.5
_FOREIGN_THRESHOLD = 0.42  # of the cosine alone, because the rerankers read only English
_NEIGHBOURS, _OPENING = 5, 200  # passages
_CANDIDATES, _MAX_QUESTION_CHARACTERS = 10, 400
_RARE_WORD, _SAME_SECTION = 0.1, 1.5
WORDS_AT_A_TIME = 80


@dataclass(frozen=True)
class Match:
    passages: tuple[Passage, ...] = ()  # the whole answer; none where the documents do not cover the question
    further: tuple[Passage, ...] = ()  # what "Tell me more" goes on with
    is_strong: bool = False  # they answer it squarely
    is_close: bool = False  # to being declined
    runner_up: Passage | None = None  # the best passage that is not in the answer


class Library:
    def __init__(
        self,
        retrieve: Retrieve,
        passages: Sequence[Passage],
        vectors: Mapping[str, Vectors],
        languages: Mapping[str, str],
    ) -> None:
        """`vectors` has those of `texts_to_embed`, and `languages` that of each document."""
        self._retrieve, self.passages = retrieve, passages
        self._vectors = np.array([vectors[each.key] for each in passages])
        self._headings = {each.heading: vectors[each.heading] for each in passages if each.heading}
        self._is_english = np.array([languages.get(each.document, "en") == "en" for each in passages])
        distinct = len({re.sub(r"\d+", "0", each.own) for each in passages})  # data sheets repeat each other
        self._by_chance = _CHANCE * math.log(max(1, distinct / _FEW_PASSAGES))
        self.lookup, self._places = Lookup(passages), {each: at for at, each in enumerate(passages)}

    def vectors_of(self, passages: Sequence[Passage]) -> dict[str, Vectors]:
        """Returns those of their `texts_to_embed`, or none unless it has all of these passages."""
        if not all(each in self._places for each in passages):
            return {}
        headings = {each.heading: self._headings[each.heading] for each in passages if each.heading}
        return headings | {each.key: self._vectors[self._places[each]] for each in passages}

    async def search(self, question: str, last_said: Sequence[Passage] = (), language: str | None = None) -> Match:
        """`last_said` are the sources of the answer before, on which a follow-up leans."""
        question = question[-_MAX_QUESTION_CHARACTERS:]
        if self.lookup.has_an_unknown_code(question):
            return Match()
        if rows := await asyncio.to_thread(self.lookup.tables.find, question, last_said):
            return Match(rows, is_strong=True)
        ranked = await self._ranked(question, last_said if follows_up(question) else (), language)
        return await asyncio.to_thread(self._match, question, ranked)

    async def to_read(self, question: str, last_said: Sequence[Passage], tokens: int) -> list[Passage]:
        """Returns the likeliest passages that fit so many tokens, with their neighbours, in the documents' order."""
        question = question[-_MAX_QUESTION_CHARACTERS:]
        rows = await asyncio.to_thread(self.lookup.tables.find, question, last_said)
        ranked = [at for at, _ in await self._ranked(question, last_said if follows_up(question) else (), None)]

        def fill() -> list[Passage]:
            nearby = (
                near
                for best in ranked[:3]
                for near in sorted(self._around(best, "section"), key=lambda at: abs(at - best))[:_NEIGHBOURS]
            )
            wanted = [
                *rows[:_CANDIDATES],
                *last_said[:2],
                *(self.passages[at] for at in (*ranked[:4], *nearby, *ranked)),
            ]
            chosen, left = set(), tokens
            for passage in dict.fromkeys(wanted):
                if passage in self._places and (cost := estimate_tokens(passage.text)) <= left:
                    chosen.add(self._places[passage])
                    left -= cost
            return [self.passages[at] for at in sorted(chosen)]

        return await asyncio.to_thread(fill)

    def _match(self, question: str, ranked: list[tuple[int, float]]) -> Match:
        (best, score), *others = ranked
        if score < THRESHOLD:
            return Match(runner_up=self.passages[best])
        answer, further = [best], tuple[Passage, ...]()
        if self.passages[best].is_a_row:
            if self.lookup.lacks_what_is_asked(question):
                return Match(runner_up=self.passages[best])
            said = self.lookup.tables.around(self.passages[best], question)
        else:
            answer = self._extent(best, question)
            further = tuple(self.passages[at] for at in self._around(best, "section") if at > answer[-1])
            if others and others[0][1] > max(THRESHOLD - 0.5, score - _TIE):
                second = [
                    at for at in self._sentence(others[0][0]) if at not in answer and not self.passages[at].is_a_row
                ]
                answer += second if self._words([*answer, *second]) <= WORDS_AT_A_TIME else []
            said = tuple({self.passages[at].text: self.passages[at] for at in answer}.values())
        runner_up = next((self.passages[at] for at, _ in ranked if at not in answer), None)
        return Match(said, further, score > _STRONG, score < _CLOSE, runner_up)

    def vector_of(self, passage: Passage) -> Vectors | None:
        return self._vectors[self._places[passage]] if passage in self._places else None

    def opening(self) -> Match:
        """Returns the first paragraph of the first document, and what follows it."""
        first = list(takewhile(lambda each: each.document == self.passages[0].document, self.passages[:_OPENING]))
        prose = (each for each in first[:10] if not (each.is_a_row or each.is_a_step or each.section.endswith("?")))
        start = next((each for each in prose if len(each.own.split()) > 5), first[0])
        paragraph = tuple(each for each in first if each.run == start.run)
        return Match(paragraph, tuple(each for each in first if each.run > start.run), is_strong=True)

    async def _ranked(
        self, question: str, last_said: Sequence[Passage], language: str | None
    ) -> list[tuple[int, float]]:
        """Returns the likeliest passages with their scores. A follow-up leans to the section of the last answer."""
        (asked,) = await embed_passages([question])
        cosines, nearness, leaning = await asyncio.to_thread(self._nearness, question, asked, last_said)
        candidates = np.argsort(-nearness - _RARE_WORD * leaning)[:_CANDIDATES]
        if (language or "en") == "en" and self._is_english[candidates[0]]:
            keys, terms = tuple(self.passages[at].key for at in candidates), terms_of(question)
            first, second = (await self._retrieve(RetrievalJob(keys, question))).T
            scores = second + _FIRST_RERANKER * first + _COSINE * cosines[candidates]
            headings = [(asked * self._headings.get(self.passages[at].heading, 0)).sum() for at in candidates]
            scores += _HEADING_COSINE * np.maximum(0, np.array(headings) - _UNRELATED)
            scores -= self._by_chance
            scores += _TERMS_FOUND * np.array([len(terms & terms_of(key)) / max(1, len(terms)) for key in keys]) ** 2
        else:
            scores = THRESHOLD + 10 * (nearness[candidates] - _FOREIGN_THRESHOLD)
        order = np.argsort(-scores - leaning[candidates] * (scores > THRESHOLD))
        return [(int(candidates[at]), float(scores[at])) for at in order]

    def _nearness(
        self, question: str, asked: Vectors, last_said: Sequence[Passage]
    ) -> tuple[Vectors, Vectors, Vectors]:
        cosines = np.einsum("d,pd->p", asked, self._vectors)  # BLAS's threads would spin beside the reranker
        leaning = np.zeros(len(cosines), np.float32)
        if last_said and last_said[0] in self._places:
            leaning[self._around(self._places[last_said[0]], "section")] = _SAME_SECTION
        return cosines, cosines + _RARE_WORD * self.lookup.scores(terms_of(question)), leaning

    def _extent(self, best: int, question: str) -> list[int]:
        """Returns the passages that make the whole answer: a sentence, its paragraph, or its section."""
        passage, run = self.passages[best], self._around(best, "run")
        section = self._around(best, "section")
        asked, heading = terms_of(question), terms_of(passage.heading)
        is_about_the_heading = heading and len(asked & heading) >= max(len(heading), len(asked)) / 2
        is_an_faq = passage.section.endswith("?") and section[0] in run
        if is_an_faq or (
            is_about_the_heading and not wants_a_fact(question) and not asked & terms_of(passage.own) - heading
        ):
            is_far_in = self._words([at for at in section if at < best]) > WORDS_AT_A_TIME / 2 and not passage.is_a_step
            return section[section.index(best) :] if is_far_in and heading - asked and not is_an_faq else section
        if wants_a_fact(question) and not passage.is_a_step:
            return self._sentence(best)
        if passage.is_a_step or self._words([at for at in run if at < best]) <= WORDS_AT_A_TIME / 2:
            return [*run, *takewhile(lambda at: self.passages[at].is_a_step, (at for at in section if at > run[-1]))]
        return [at for at in run if at >= self._sentence(best)[0]]

    def _sentence(self, best: int) -> list[int]:
        """Returns a sentence with the one that it depends on, and the one that depends on it."""
        run = self._around(best, "run")
        depends = [at in run[1:] and NEEDS_A_SUBJECT.match(self.passages[at].own) for at in (best, best + 1)]
        return list(range(best - bool(depends[0]), best + 1 + bool(depends[1])))

    def _around(self, at: int, field: str) -> list[int]:
        def is_alike(other: int) -> bool:
            return all(
                getattr(self.passages[other], each) == getattr(self.passages[at], each) for each in (field, "document")
            )

        before = list(takewhile(is_alike, range(at - 1, -1, -1)))
        return [*before[::-1], *takewhile(is_alike, range(at, len(self.passages)))]

    def _words(self, indices: Sequence[int]) -> int:
        return sum(len(self.passages[at].own.split()) for at in indices)


def texts_to_embed(passages: Sequence[Passage]) -> list[str]:
    return list(dict.fromkeys(text for each in passages for text in (each.key, each.heading) if text))
