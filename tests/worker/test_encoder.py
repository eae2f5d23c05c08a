"""The web process's own graph of the sentence encoder, against the checkpoint in transformers."""

import pytest

from backend.hub.files import fetch_checkpoint
from backend.showcase.encoder import MODEL, REVISION, sentence_encoder


@pytest.mark.slow
def test_embeddings_are_those_of_transformers():
    import torch
    from transformers import AutoModel, AutoTokenizer

    folder = fetch_checkpoint(MODEL, lambda *_: None, REVISION)
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
    for text in ("are you a robot", "wie spät ist es in köln", "你是机器人吗", "a ꙮ b"):
        with torch.inference_mode():
            mean = model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(dim=0)
        assert sentence_encoder().embed(text) @ (mean / mean.norm()).numpy() > 0.98
