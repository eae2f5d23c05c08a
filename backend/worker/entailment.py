"""The entailment model: whether a claim follows from a text, in many languages and across them."""

import numpy as np

from backend.config.hardware import usable_cores
from backend.config.profile import EngineSpec
from backend.gate.capabilities import Capabilities
from backend.gate.jobs import RetrievalJob
from backend.hub.bert import Bert, BertModel
from backend.hub.files import Report
from backend.worker.activity import Activity
from backend.worker.runner import Work, run_isolating_failures

_MAX_PIECES, _MAX_THREADS = 128, 4


class Entailment:
    def __init__(self, spec: EngineSpec, report: Report) -> None:
        model = BertModel(spec.model, str(spec.revision))
        self._model = Bert(model, _MAX_PIECES, report, min(_MAX_THREADS, usable_cores()))
        self.capabilities, self.activity = Capabilities("entailment", model=spec.model), Activity()

    def prepare(self, premises: list[str], claim: str) -> RetrievalJob:
        return RetrievalJob(tuple(premises), claim)

    def step(self, active: list[Work[RetrievalJob]]) -> None:
        if active:
            run_isolating_failures(active[:1], self._run)

    def probabilities(self, premise: str, claim: str) -> list[float]:
        """Returns how likely it is that the claim follows, that it is unrelated, and that it is contradicted."""
        odds = np.exp(self._model.logits(premise, claim))
        return list((odds / odds.sum()).tolist())

    def _run(self, batch: list[Work[RetrievalJob]]) -> None:
        (work,) = batch
        with self.activity.batch([len(text) for text in work.request.texts], "characters"):
            work.emit([self.probabilities(premise, work.request.query or "") for premise in work.request.texts])
        work.finish()
