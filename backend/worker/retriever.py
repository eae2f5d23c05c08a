"""The models that search documents: one embeds texts, and one scores how well a text answers a question."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from backend.admission.capabilities import Capabilities
from backend.admission.jobs import RetrievalJob
from backend.config.hardware import usable_cores
from backend.config.profile import EngineSpec
from backend.hub import Report, fetch_checkpoint
from backend.worker.activity import Activity
from backend.worker.int8 import int8_available, quantise_linears
from backend.worker.runner import Work, run_isolating_failures

_RERANKER, _RERANKER_REVISION = "cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a"
_TOKENIZING = {"padding": True, "truncation": True, "max_length": 384, "return_tensors": "pt"}


class Retriever:
    def __init__(self, spec: EngineSpec, report: Report) -> None:
        torch.set_num_threads(usable_cores())
        self._embedder = _load(AutoModel, fetch_checkpoint(spec.model, report, spec.revision))
        reranker = fetch_checkpoint(_RERANKER, report, _RERANKER_REVISION)
        self._reranker = _load(AutoModelForSequenceClassification, reranker)
        self.capabilities = Capabilities("sentence-transformers", model=spec.model, languages=("en",))
        self.activity = Activity()

    def prepare(self, texts: list[str], query: str | None = None) -> RetrievalJob:
        return RetrievalJob(tuple(texts), query)

    def step(self, active: list[Work[RetrievalJob]]) -> None:
        if active:
            run_isolating_failures(active[:1], self._run)

    @torch.inference_mode()
    def _run(self, batch: list[Work[RetrievalJob]]) -> None:
        (work,) = batch
        texts, query = list(work.request.texts), work.request.query
        with self.activity.batch([len(text) for text in texts], "characters"):
            if query is None:
                tokenizer, model = self._embedder
                inputs = tokenizer(texts, **_TOKENIZING)
                summed = (model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(dim=1)
                result = torch.nn.functional.normalize(summed)
            else:
                tokenizer, model = self._reranker
                result = model(**tokenizer([query] * len(texts), texts, **_TOKENIZING)).logits[:, 0]
        work.emit(result.tolist())
        work.finish()


def _load(kind: Any, folder: Path) -> tuple[Any, Any]:
    model = kind.from_pretrained(folder).eval()
    if int8_available(torch.device("cpu")):
        quantise_linears(model.base_model.encoder)
    return AutoTokenizer.from_pretrained(folder), model
