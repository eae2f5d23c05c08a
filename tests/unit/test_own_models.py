"""What --listen, --respond and --speak make of a model, before any of it is loaded."""

import json
import tomllib

import pytest

import app
from backend.commands import own_models, space
from backend.commands.own_models import memory_note, with_own_models
from backend.config.profile import load_profile
from backend.config.settings import Settings
from backend.errors import SetupError

TEMPLATE = {"chat_template": "{{ messages }}"}


def saved(folder, config=None, tokenizer=TEMPLATE, gigabytes=1e-6):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config or {"model_type": "qwen3"}))
    if tokenizer is not None:
        (folder / "tokenizer.json").write_text("{}")
        (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    with (folder / "model.safetensors").open("wb") as file:
        file.truncate(int(gigabytes * 2**30))
    return str(folder)


def adapter_for(folder, base):
    folder.mkdir()
    (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": base}))
    (folder / "adapter_model.safetensors").write_text("weights")
    return str(folder)


def planned(profile="cpu", card=lambda _: "no NVIDIA GPU was found", **flags):
    return with_own_models(load_profile(profile), Settings(**flags), card)


def responders(profile):
    return {name: spec.kind for name, spec in profile.engines.items() if spec.role == "respond"}


def test_flags_repeat_on_both_sides_of_a_subcommand_and_variables_take_commas(monkeypatch):
    assert app._parse_flags(["--respond", "a", "doctor", "--respond", "b"])["respond"] == ["a", "b"]
    monkeypatch.setenv("OMNIBOOTH_LISTEN", "a=my model, b")
    assert Settings().listen == ("a=my model", "b")


def test_a_picture_model_stays_unless_one_of_the_owners_sees(tmp_path):
    text = saved(tmp_path / "lr=3e-4" / "My model")
    assert responders(planned(respond=[text, text])) == dict.fromkeys(["My-model", "My-model-2", "smolvlm"], "embedded")
    eyes = saved(tmp_path / "eyes", {"model_type": "llava", "vision_config": {}})
    assert list(responders(planned(respond=[f"words={text}", eyes]))) == ["words", "eyes"]


def test_a_card_is_used_where_it_holds_the_model_and_the_picture_model_makes_room(tmp_path):
    def card(profile):
        return (
            "it is full" if sum(each.memory_gb for each in profile.engines.values() if each.runs_on_vllm) > 25 else None
        )

    def on_gpu(gigabytes):
        return planned("gpu", card, respond=[saved(tmp_path / "mine", gigabytes=gigabytes)])

    assert responders(on_gpu(0.5)) == {"mine": "vllm", "gemma": "vllm"}
    assert on_gpu(0.5).engines["gemma"].only_pictures  # or it would take the spoken questions
    assert responders(on_gpu(8)) == {"mine": "vllm", "gemma": "embedded"}
    assert (responders(on_gpu(30))["mine"], "because it is full" in on_gpu(30).notes[0]) == ("embedded", True)


def test_gguf_goes_to_llama_cpp_and_a_url_to_its_server(tmp_path, monkeypatch):
    (tmp_path / "mine.Q4_0.gguf").touch()
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setenv("OURS_API_KEY", "secret")
    urls = ["ours=https://example.com/v1#big/model", "https://example.org/v1?a=b#ours"]
    profile = planned(respond=[str(tmp_path / "mine.Q4_0.gguf"), *urls])
    assert list(responders(profile).values())[:3] == ["llama.cpp", "remote", "remote"]
    ours, other = profile.engines["ours"], profile.engines["ours-2"]
    assert (ours.model, ours.api_key_env, other.api_key_env) == ("big/model", "OURS_API_KEY", None)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda at: {"respond": [saved(at / "final")[:-1]]}, "no file or folder .*fina. .* has: final"),
        (lambda at: {"respond": [saved(at / "runs/final") and "runs/fnal"]}, "no file or folder"),
        (lambda at: {"respond": [saved(at / "base", tokenizer={})]}, "no chat template"),
        (lambda at: {"respond": [saved(at / "bare", tokenizer=None)]}, "no tokenizer.*--base-model"),
        (lambda at: {"respond": [adapter_for(at / "lora", "/scratch/base")]}, '"/scratch/base".*--base-model'),
        (lambda at: {"respond": [adapter_for(at / "lora", None)]}, "names no base model"),
        (lambda at: {"respond": [str(at)]}, "no config.json"),
        (lambda at: {"respond": [saved(at / "x", {"model_type": "ours", "auto_map": {}})]}, "--trust-remote-code"),
        (lambda at: {"respond": [saved(at / "x", {"model_type": "whisper"})]}, 'for the role "listen"'),
        (lambda at: {"speak": [saved(at / "x", {"model_type": "qwen3_tts"})]}, "only on a GPU"),
        (lambda at: {"respond": [f"a={saved(at / 'x')}"] * 2}, "Two models"),
        (lambda at: {"respond": [saved(at / "x")], "base_model": ["y=gpt2"]}, '--base-model is for "y"'),
        (lambda at: {"respond": ["https://huggingface.co/acme/model"]}, "OWNER/NAME"),
    ],
)
def test_a_mistake_is_named_before_anything_is_loaded(tmp_path, monkeypatch, make, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SetupError, match=cause):
        planned(**make(tmp_path))


def test_code_of_its_own_needs_trust_only_where_transformers_lacks_the_model(tmp_path):
    planned(respond=[saved(tmp_path / "phi", {"model_type": "phi3", "auto_map": {}})])
    own = saved(tmp_path / "own", {"model_type": "ours", "auto_map": {}})
    assert planned(respond=[own], trust_remote_code=True).engines["own"].trust_remote_code


def test_it_says_whether_the_models_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(own_models, "memory_gb", lambda: 16)

    def note(gigabytes):
        return memory_note(planned(respond=[saved(tmp_path / "mine", gigabytes=gigabytes)]))

    assert ("they fit" in note(5), "may not fit" in note(20)) == (True, True)
    with pytest.raises(SetupError, match=r"mine 43\.6.*has 16"):
        note(70)


class TestSpace:
    @staticmethod
    def publish(tmp_path, flags, **options):
        options = {"gpu": False, "private": False, "dry_run": tmp_path / "space"} | options
        space.space(Settings(data_dir=tmp_path / "data", profile="cpu", **flags), "acme/booth", **options)

    def test_local_weights_travel_only_on_the_owners_word_and_without_the_trainers_state(self, tmp_path, capsys):
        flags = {"respond": [adapter_for(tmp_path / "lora", saved(tmp_path / "base"))]}
        (tmp_path / "lora" / "training_args.bin").touch()
        with pytest.raises(SetupError, match=r"--private.*--publish-weights"):
            self.publish(tmp_path, flags)
        assert not (tmp_path / "space").exists()
        self.publish(tmp_path, flags, publish_weights=True)
        assert f"the weights in: {tmp_path / 'base'}; {tmp_path / 'lora'}" in capsys.readouterr().out
        engine = tomllib.loads((tmp_path / "space" / "profile.toml").read_text())["engines"]["lora"]
        carried = {each.name for each in (tmp_path / "space" / engine["model"]).iterdir()}
        assert carried == {"adapter_config.json", "adapter_model.safetensors"}
        assert (tmp_path / "space" / engine["base"] / "model.safetensors").exists()

    def test_what_a_space_cannot_hold_or_reach_is_refused(self, tmp_path):
        with pytest.raises(SetupError, match="hf upload"):
            self.publish(tmp_path, {"respond": [saved(tmp_path / "big", gigabytes=3)]}, private=True)
        with pytest.raises(SetupError, match="cannot reach 127"):
            self.publish(tmp_path, {"respond": ["http://127.0.0.1:8000/v1"]})
