"""A chat checkpoint that is not Llama-shaped, which goes through transformers' own generate."""

from pathlib import Path

import pytest
import torch
import transformers

from backend.config.profile import EngineSpec, load_profile
from backend.errors import EngineFailed
from backend.hub import fetch_checkpoint
from backend.worker.loading import load_model
from backend.worker.padded_chat import PaddedChat
from backend.worker.requests import ChatBody
from backend.worker.runner import Work

QUESTIONS = ["Hi.", "Tell me all about the rivers of France, from their sources to the sea.", "What is a fox?"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("qwen2")
    smollm = fetch_checkpoint(load_profile("cpu").engines["smollm"].model, lambda *_: None)
    tokenizer = transformers.AutoTokenizer.from_pretrained(smollm)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.Qwen2Config(vocab_size=len(tokenizer), num_hidden_layers=2, initializer_range=0.5, **sizes)
    transformers.Qwen2ForCausalLM(config).save_pretrained(folder)
    return load_model(EngineSpec(role="respond", kind="embedded", model=str(folder)), Path(), lambda *_: None)


def one_step(model, questions):
    results = [[] for _ in questions]
    bodies = [ChatBody(messages=[{"role": "user", "content": question}], max_tokens=12) for question in questions]
    model.step([Work(model.prepare(body), kept.append) for body, kept in zip(bodies, results, strict=True)])
    return [[result for result in kept if isinstance(result, str | Exception)] for kept in results]


def test_a_padded_batch_gives_what_each_gets_alone(model):
    together = one_step(model, QUESTIONS)
    assert (type(model), len(model.activity.recent[-1].lengths)) == (PaddedChat, 3)
    assert together == [one_step(model, [question])[0] for question in QUESTIONS]
    assert len({"".join(words) for words in together}) == 3


def test_one_bad_item_fails_alone(model, monkeypatch):
    expected, inputs_of = one_step(model, QUESTIONS), model.model_inputs

    def fails_on_a_fox(prompts):
        if torch.is_inference_mode_enabled() and "fox" in str(prompts):
            raise RuntimeError("a fault inside the model")
        return inputs_of(prompts)

    monkeypatch.setattr(model, "model_inputs", fails_on_a_fox)
    *others, (failure,) = one_step(model, QUESTIONS)
    assert (others, type(failure)) == (expected[:2], EngineFailed)
