"""Our own ONNX graph of BERT, against the checkpoints in transformers."""

import pytest

from backend.documents.index import ENGINE
from backend.hub.bert import MULTILINGUAL_ENCODER, Bert, BertModel
from backend.hub.files import fetch_checkpoint
from backend.worker.retriever import FIRST_RERANKER


@pytest.mark.slow
def test_embeddings_are_those_of_transformers():
    import torch
    from transformers import AutoModel, AutoTokenizer

    folder = fetch_checkpoint(MULTILINGUAL_ENCODER.name, lambda *_: None, MULTILINGUAL_ENCODER.revision)
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
    ours = Bert(MULTILINGUAL_ENCODER, 64)
    for text in ("are you a robot", "wie spät ist es in köln", "你是机器人吗", "a ꙮ b"):
        with torch.inference_mode():
            mean = model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(dim=0)
        assert ours.embed(text) @ (mean / mean.norm()).numpy() > 0.98


@pytest.mark.slow
@pytest.mark.parametrize("reranker", [FIRST_RERANKER, BertModel(ENGINE.model, ENGINE.revision)])
def test_a_rerankers_scores_are_those_of_transformers(reranker):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    folder = fetch_checkpoint(reranker.name, lambda *_: None, reranker.revision)
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForSequenceClassification.from_pretrained(folder)
    for text in ("The bike weighs 17 kg.", "The rack carries 27 kg.", "Bananas are yellow."):
        theirs = model(**tokenizer("How heavy is the bike?", text, return_tensors="pt")).logits.item()
        assert Bert(reranker, 128).score("How heavy is the bike?", text) == pytest.approx(theirs, abs=0.7)
