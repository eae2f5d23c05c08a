"""A chat checkpoint that our decoder does not serve, which goes through transformers' own generate."""

from pathlib import Path

import pytest
import torch
import transformers

from backend.config.profile import EngineSpec, load_profile
from backend.errors import EngineFailed
from backend.hub.files import fetch_checkpoint
from backend.worker.loading import load_model
from backend.worker.padded_chat import PaddedChat
from backend.worker.requests import ChatBody
from backend.worker.runner import Work

pytestmark = pytest.mark.slow

QUESTIONS = ["Hi.", "Tell me all about the rivers of France, from their sources to the sea.", "What is a fox?"]


def tiny(folder, model_type, **settings):
    smollm = load_profile("cpu").engines["smollm"]
    source = fetch_checkpoint(smollm.model, lambda *_: None, smollm.revision)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.AutoConfig.for_model(model_type, vocab_size=len(tokenizer), **sizes, **settings)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    spec = EngineSpec(role="respond", kind="embedded", model=str(folder), device="cpu")
    return load_model(spec, Path(), lambda *_: None)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny(tmp_path_factory.mktemp("olmo2"), "olmo2", num_hidden_layers=2, initializer_range=0.5)


def work_for(model, question, results):
    body = ChatBody(messages=[{"role": "user", "content": question}], max_tokens=12)
    return Work(model.prepare(body), lambda result: isinstance(result, str | Exception) and results.append(result))


def finish(model, works):
    while active := [work for work in works if not work.over]:
        model.step(active)


def replies(model, questions):
    results = [[] for _ in questions]
    finish(model, [work_for(model, question, kept) for question, kept in zip(questions, results, strict=True)])
    return results


def test_a_newcomer_gets_words_while_another_reply_goes_on(model):
    early, late = [], []
    first = work_for(model, QUESTIONS[0], early)
    model.step([first])
    model.step([first, second := work_for(model, QUESTIONS[2], late)])
    assert (len(first.request.reply.tokens), len(second.request.reply.tokens)) == (2, 1)
    finish(model, [first, second])
    assert [early, late] == [replies(model, [question])[0] for question in QUESTIONS[::2]]


def test_a_model_that_keeps_state_in_itself_mixes_no_visitors(tmp_path):
    model = tiny(tmp_path, "recurrent_gemma", num_hidden_layers=3, w_init_variance_scale=50.0)
    early, late = [], []
    model.step([first := work_for(model, QUESTIONS[0], early)])
    model.step([first, second := work_for(model, QUESTIONS[2], late)])
    assert not second.request.reply.tokens
    finish(model, [first, second])
    assert [early, late] == [replies(model, [question])[0] for question in QUESTIONS[::2]]


def test_a_stopped_reply_frees_the_model_at_once(model):
    model.step([work := work_for(model, QUESTIONS[0], [])])
    work.over, batches = True, len(model.activity.recent)
    model.step([])
    assert (len(work.request.reply.tokens), len(model.activity.recent)) == (1, batches + 1)


def test_a_padded_batch_gives_what_each_gets_alone(model):
    together = replies(model, QUESTIONS)
    assert (type(model), len(model.activity.recent[-1].lengths)) == (PaddedChat, 3)
    assert together == [replies(model, [question])[0] for question in QUESTIONS]
    assert len({"".join(words) for words in together}) == 3


def test_one_bad_item_fails_alone(model, monkeypatch):
    expected, inputs_of = replies(model, QUESTIONS), model.model_inputs

    def fails_on_a_fox(prompts):
        if torch.is_inference_mode_enabled() and "fox" in str(prompts):
            raise RuntimeError("a fault inside the model")
        return inputs_of(prompts)

    monkeypatch.setattr(model, "model_inputs", fails_on_a_fox)
    *others, (failure,) = replies(model, QUESTIONS)
    assert (others, type(failure)) == (expected[:2], EngineFailed)


def test_a_llama_reply_may_fill_its_context_beside_new_prompts(tmp_path):
    model = tiny(tmp_path, "llama", num_hidden_layers=1, max_position_embeddings=256)
    body = ChatBody(messages=[{"role": "user", "content": "rain " * 200}], max_tokens=1)
    body = body.model_copy(update={"max_tokens": 256 - model.prepare(body).reserved + 1})
    results, works = [], []
    long = Work(model.prepare(body), results.append)
    while not long.over:
        works.append(work_for(model, f"{len(works)} " + "snow " * 60, results))
        model.step([work for work in (long, *works) if not work.over])
    assert not [each for each in results if isinstance(each, Exception)]
    assert len(long.request.token_ids) == 256
