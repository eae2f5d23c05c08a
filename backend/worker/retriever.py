"""The models that search documents: two rerankers, which read a question with a passage."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from backend.config.hardware import usable_cores
from backend.config.profile import EngineSpec
from backend.gate.capabilities import Capabilities
from backend.gate.jobs import RetrievalJob
from backend.hub.bert import Bert, BertModel
from backend.hub.files import Report
from backend.worker.activity import Activity
from backend.worker.runner import Work, run_isolating_failures

# This one is quick and goes by words, so it picks the finalists. The spec's is slow, and knows a paraphrase.
FIRST_RERANKER = BertModel("cross-encoder/ms-marco-MiniLM-L12-v2", "7b0235231ca2674cb8ca8f022859a6eba2b1c968")
_FINALISTS, _NO_FINALIST = 4, -100.0
_MAX_PIECES = 128


class Retriever:
    def __init__(self, spec: EngineSpec, report: Report) -> None:
        models = FIRST_RERANKER, BertModel(spec.model, str(spec.revision))
        self._first, self._second = (Bert(each, _MAX_PIECES, report) for each in models)
        self._threads = ThreadPoolExecutor(min(8, usable_cores()))
        self.capabilities, self.activity = Capabilities("reranker", model=spec.model), Activity()

    def prepare(self, texts: list[str], query: str) -> RetrievalJob:
        return RetrievalJob(tuple(texts), query)

    def step(self, active: list[Work[RetrievalJob]]) -> None:
        if active:
            run_isolating_failures(active[:1], self._run)

    def answer(self, job: RetrievalJob) -> list[object]:
        """Returns the two rerankers' scores for each text."""
        first = np.array(list(self._threads.map(partial(self._first.score, job.query), job.texts)))
        finalists = np.argsort(np.arange(len(first)) - first)[:_FINALISTS]  # the texts come nearest first
        texts = [job.texts[at] for at in finalists]
        logits = np.array(list(self._threads.map(partial(self._second.score, job.query), texts)))
        scores = np.full(len(first), _NO_FINALIST)
        scores[finalists] = logits
        return list(np.column_stack([first, scores]).tolist())

    def _run(self, batch: list[Work[RetrievalJob]]) -> None:
        (work,) = batch
        with self.activity.batch([len(text) for text in work.request.texts], "characters"):
            work.emit(self.answer(work.request))
        work.finish()
