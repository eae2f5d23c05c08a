"""Checkpoints as people save them, and the cache of what is prepared from them, on a tiny random Llama."""

import errno
import os
import shutil

import pytest
import safetensors.torch
import torch
import transformers

from backend.errors import SetupError
from backend.hub import files as hub
from backend.worker.graph import Weights
from backend.worker.llama import Llama, Span

pytestmark = pytest.mark.slow

TOKENS = [3, 1, 4, 1, 5]


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(hub, "derived_folder", folder.joinpath)
    return folder


def saved(folder, tied=False, **options):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 1}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=32, tie_word_embeddings=tied, **sizes))
    model.save_pretrained(folder, **options)
    return model


def assert_same_logits(folder, model):
    llama = Llama(Weights(folder), model.config, int8=False, slots=1, context=64)
    ours = llama.forward([Span(llama.embed(TOKENS), 0, 0)])[0]
    assert ours == pytest.approx(model(torch.tensor([TOKENS])).logits[0, -1].tolist(), abs=1e-4)


def rewrite(folder, change):
    tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    safetensors.torch.save_file(change(tensors), folder / "model.safetensors")


@pytest.mark.parametrize("shard", ["1GB", "20KB"], ids=["one file", "shards"])
def test_other_weights_in_the_folder_are_not_read(tmp_path, shard):
    model = saved(tmp_path, max_shard_size=shard)
    safetensors.torch.save_file({"lm_head.weight": torch.zeros(32, 64)}, tmp_path / "model_old.safetensors")
    assert_same_logits(tmp_path, model)


@pytest.mark.parametrize("name", ["lm_head", "model.embed_tokens"])
def test_a_tied_matrix_is_found_under_either_name(tmp_path, name):
    model = saved(tmp_path, tied=True)
    rewrite(tmp_path, lambda tensors: {key.replace("model.embed_tokens", name): each for key, each in tensors.items()})
    assert_same_logits(tmp_path, model)


def test_a_missing_head_is_named(tmp_path):
    model = saved(tmp_path)
    rewrite(tmp_path, lambda tensors: {key: each for key, each in tensors.items() if key != "lm_head.weight"})
    with pytest.raises(SetupError, match=r"lacks lm_head\.weight"):
        assert_same_logits(tmp_path, model)


@pytest.mark.parametrize("file", ["decoder.onnx", "decoder.data", "embeddings.npy"])
def test_a_damaged_cache_is_made_again(tmp_path, cache, file):
    assert_same_logits(tmp_path, model := saved(tmp_path))
    os.truncate(next(cache.rglob(file)), 100)
    assert_same_logits(tmp_path, model)


def test_a_full_disk_is_named_and_nothing_is_left(cache):
    def build(draft):
        (draft / "half").touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(SetupError, match=f"{cache}.*No space left.*HF_HOME"):
        hub.derived("model", build)
    assert not any(cache.iterdir())


def test_what_a_killed_build_left_is_removed_and_a_running_one_is_spared(cache):
    for name in (".draft-killed", ".draft-running"):
        (cache / name).mkdir()
    os.utime(cache / ".draft-killed", (0, 0))
    shutil.rmtree(hub.derived("model", lambda _: None))
    assert [each.name for each in cache.iterdir()] == [".draft-running"]
