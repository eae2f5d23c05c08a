"""The retrieval models: two embedders, and an extractive QA reader that scores a text as an answer to a question."""

import math
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, AutoModelForQuestionAnswering, AutoTokenizer

from backend.config.hardware import usable_cores
from backend.config.profile import EngineSpec
from backend.gate.capabilities import Capabilities
from backend.gate.jobs import RetrievalJob
from backend.hub.files import Report, fetch_checkpoint
from backend.worker.activity import Activity
from backend.worker.int8 import quantise_linears
from backend.worker.runner import Work, run_isolating_failures

# The two embedders miss different paraphrases, so a third of the cosine comes from the second.
_SECOND_EMBEDDER, _SECOND_REVISION = (
    "sentence-transformers/all-MiniLM-L12-v2",
    "a50ef00143b4d5391434df20ae11632588ac25be",
)
_SHARES = (2 / 3, 1 / 3)
_READER, _READER_REVISION = "deepset/tinyroberta-squad2", "12b287c9df677e28b07f0a023850dba68c997dbf"
_TOKENIZING = {"padding": True, "truncation": True, "return_tensors": "pt"}
_MAX_EMBEDDER_TOKENS, _MAX_READER_TOKENS = 384, 96
_MAX_TEXTS_ON_ONE_THREAD = 2


class Retriever:
    def __init__(self, spec: EngineSpec, report: Report) -> None:
        embedders = ((spec.model, spec.revision), (_SECOND_EMBEDDER, _SECOND_REVISION))
        self._embedders = [_load(AutoModel, fetch_checkpoint(name, report, revision)) for name, revision in embedders]
        self._reader = _load(AutoModelForQuestionAnswering, fetch_checkpoint(_READER, report, _READER_REVISION))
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
        # A question's matrices are so small that more threads only wait for each other, above all under load.
        torch.set_num_threads(usable_cores() if len(texts) > _MAX_TEXTS_ON_ONE_THREAD else 1)
        with self.activity.batch([len(text) for text in texts], "characters"):
            result = self._embed(texts) if query is None else self._read(query, texts)
        work.emit(result.tolist())
        work.finish()

    def _embed(self, texts: list[str]) -> torch.Tensor:
        parts = []
        for (tokenizer, model), share in zip(self._embedders, _SHARES, strict=True):
            inputs = tokenizer(texts, max_length=_MAX_EMBEDDER_TOKENS, **_TOKENIZING)
            summed = (model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(dim=1)
            parts.append(math.sqrt(share) * torch.nn.functional.normalize(summed))
        return torch.cat(parts, dim=1)

    def _read(self, query: str, texts: list[str]) -> torch.Tensor:
        """Score each text: the logits of its best answer span, minus those of "no answer" (the first token)."""
        tokenizer, model = self._reader
        inputs = tokenizer([query] * len(texts), texts, max_length=_MAX_READER_TOKENS, **_TOKENIZING)
        outside = torch.tensor([[part != 1 for part in inputs.sequence_ids(at)] for at in range(len(texts))])
        output = model(**inputs)
        ends = torch.stack([output.start_logits, output.end_logits])
        return (ends.masked_fill(outside, -100).amax(dim=2) - ends[..., 0]).sum(dim=0)


def _load(kind: Any, folder: Path) -> tuple[Any, Any]:
    model = kind.from_pretrained(folder).eval()
    quantise_linears(model.base_model.encoder)
    return AutoTokenizer.from_pretrained(folder), model
